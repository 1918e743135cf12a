"""A call's waits get rows of their own, a turn's ending goes on its last message, and a run can sleep."""

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import chatapp.models.fields

STATES = [
    ("running", "running"),
    ("sleeping", "waiting for background calls"),
    ("waiting", "waiting for approval"),
    ("done", "done"),
    ("stopped", "stopped"),
    ("failed", "failed"),
    ("paused", "at the step limit"),
]


class Migration(migrations.Migration):
    dependencies = [
        ("chatapp", "0024_late_results"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Wait",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=40)),
                ("request", chatapp.models.fields.JSONTextField(default=dict)),
                ("response", chatapp.models.fields.JSONTextField(default=dict)),
                ("settled_at", models.DateTimeField(null=True)),
                (
                    "asked_of",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "call",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="waits",
                        to="chatapp.toolcall",
                    ),
                ),
            ],
            options={"default_permissions": ()},
        ),
        # Every question has waited, so the column is right for those. The next migration sets it for the rest.
        migrations.RenameField("toolcall", "is_question", "has_waited"),
        migrations.RenameField("message", "notice", "ending"),
        migrations.AddField("run", "returns_to", models.BigIntegerField(null=True)),
        migrations.RemoveConstraint("run", "one_unfinished_run"),
        migrations.AlterField(
            "run",
            "state",
            models.CharField(
                choices=STATES, db_index=True, default="running", max_length=16, verbose_name="state"
            ),
        ),
        migrations.AlterField("runending", "state", models.CharField(choices=STATES, max_length=16)),
        migrations.AddConstraint(
            "run",
            models.UniqueConstraint(
                condition=models.Q(("state__in", ["running", "sleeping", "waiting"])),
                fields=("conversation",),
                name="one_unfinished_run",
            ),
        ),
    ]
