"""A message knows which assistant answered last. A day's spending counts the tokens of priced models too."""

from collections import defaultdict
from typing import Any

from django.db import migrations, models

from chatapp.db.data_migrations import OnDefault

BATCH = 500


def note_assistants(apps: Any, schema_editor: object) -> None:
    """On the last message of each run, which is where a conversation goes on from."""
    runs = apps.get_model("chatapp", "Run").objects.exclude(head=None)
    heads: dict[int, list[int]] = defaultdict(list)
    for head, options in runs.values_list("head", "options").iterator():
        heads[options.get("assistant") or 0].append(head)
    messages = apps.get_model("chatapp", "Message").objects
    for assistant, ids in heads.items():
        for start in range(0, len(ids), BATCH):
            messages.filter(pk__in=ids[start : start + BATCH]).update(assistant=assistant)


class Migration(migrations.Migration):
    dependencies = [("chatapp", "0011_outputs_and_questions")]
    operations = [
        migrations.AddField("message", "assistant", models.BigIntegerField(null=True)),
        migrations.AddField("message", "new_assistant", models.CharField(max_length=100, blank=True)),
        migrations.AddField("spending", "priced_tokens", models.BigIntegerField(default=0)),
        migrations.AlterField(
            "allowance",
            "tokens",
            models.PositiveBigIntegerField(
                "tokens a day",
                null=True,
                blank=True,
                help_text="Beside a limit in dollars, it counts only models with no known price.",
            ),
        ),
        OnDefault(note_assistants, migrations.RunPython.noop),
    ]
