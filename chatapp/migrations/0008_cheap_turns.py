"""A conversation keeps its own totals, and a run knows what is left to look up when it ends."""

from typing import Any

from django.conf import settings
from django.db import migrations, models

import chatapp.models.fields
from chatapp.db.data_migrations import OnDefault


def fill_in(apps: Any, schema_editor: Any) -> None:
    conversations, calls, runs = (
        apps.get_model("chatapp", name)._base_manager for name in ("Conversation", "ModelCall", "Run")
    )
    sums = calls.values("conversation").annotate(
        input=models.Sum("input_tokens"),
        cached=models.Sum("cached_tokens"),
        output=models.Sum("output_tokens"),
        unpriced=models.Count("pk", filter=models.Q(cost=None)),
        estimated=models.Count("pk", filter=models.Q(is_estimated=True)),
        dollars=models.Sum("cost", default=0),
    )
    for usage in sums:
        conversations.filter(pk=usage.pop("conversation")).update(
            usage=usage | {"dollars": str(usage["dollars"])}
        )
    leaving_out = calls.exclude(omissions__contains='"refused":[]').values("conversation")
    conversations.filter(pk__in=leaving_out, branched_at_revision=0).update(branched_at_revision=1)
    unfinished = runs.filter(state__in=["running", "waiting"])
    unfinished.update(has_server_calls=True)
    unfinished.filter(conversation__messages__state="pending").update(has_pending=True)


class Migration(migrations.Migration):
    dependencies = [("chatapp", "0007_erasures")]
    operations = [
        migrations.AddField("conversation", "usage", chatapp.models.fields.JSONTextField(default=dict)),
        migrations.AddField("run", "has_pending", models.BooleanField(default=False)),
        migrations.AddField("run", "has_server_calls", models.BooleanField(default=False)),
        migrations.AlterField(
            "allowance",
            "user",
            models.OneToOneField(
                settings.AUTH_USER_MODEL, models.CASCADE, related_name="tooltrail_allowance"
            ),
        ),
        OnDefault(fill_in),
    ]
