"""The ids of deleted conversations, and which runs had a model of their user's choice."""

from typing import Any

from django.db import migrations, models

from chatapp.conf import config
from chatapp.db.data_migrations import OnDefault


def mark_chosen_models(apps: Any, schema_editor: Any) -> None:
    """A model that its assistant never had can only have been chosen."""
    assistants = apps.get_model("chatapp", "Assistant").objects.values_list("pk", "model")
    earlier = apps.get_model("chatapp", "EarlierPrompt").objects.values_list("assistant", "model")
    defaults = {(pk, model or config().model) for pk, model in [(None, ""), *assistants, *earlier]}
    runs = apps.get_model("chatapp", "Run").objects
    for pk, options in list(runs.values_list("pk", "options")):
        model = options.get("model", "demo")
        if model != "demo" and (options.get("assistant"), model) not in defaults:
            runs.filter(pk=pk).update(options=options | {"chosen_model": model})


class Migration(migrations.Migration):
    dependencies = [("chatapp", "0022_shared_comparisons")]

    operations = [
        migrations.CreateModel(
            name="DeletedConversation",
            fields=[("id", models.UUIDField(primary_key=True, serialize=False))],
            options={"abstract": False, "default_permissions": ()},
        ),
        OnDefault(mark_chosen_models, migrations.RunPython.noop),
    ]
