"""A run keeps its own place in the conversation, and a call counts the crashes that it was in."""

from typing import Any

import django.db.models.deletion
from django.db import migrations, models

from chatapp.db.data_migrations import OnDefault


def place_unfinished_runs(apps: Any, schema_editor: Any) -> None:
    for run in apps.get_model("chatapp", "Run").objects.filter(state__in=["running", "waiting"]):
        run.head_id = run.conversation.leaf_id
        run.save(update_fields=["head"])


class Migration(migrations.Migration):
    dependencies = [("chatapp", "0005_access_records")]
    operations = [
        migrations.RenameField("run", "last_message", "head"),
        migrations.AlterField(
            "run",
            "head",
            models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="chatapp.message",
            ),
        ),
        migrations.AddField("toolcall", "crashes", models.IntegerField(default=0)),
        OnDefault(place_unfinished_runs),
    ]
