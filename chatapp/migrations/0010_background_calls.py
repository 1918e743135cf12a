"""A call can go on in the background, while its run sleeps or takes further turns."""

from django.db import migrations, models

import chatapp.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("chatapp", "0009_early_start"),
    ]

    operations = [
        migrations.AddField(
            model_name="catalogtool",
            name="background",
            field=models.BooleanField(
                default=False,
                help_text="If so, Claude and the user go on while a slow call runs, for up to an hour.",
                verbose_name="runs in the background",
            ),
        ),
        migrations.AddField(
            model_name="message",
            name="notice",
            field=chatapp.models.fields.JSONTextField(default=dict),
        ),
        migrations.AddField(
            model_name="run",
            name="open_calls",
            field=chatapp.models.fields.JSONTextField(default=list),
        ),
        migrations.AddField(
            model_name="run",
            name="sleeps_as",
            field=models.CharField(
                blank=True,
                choices=[
                    ("running", "running"),
                    ("waiting", "waiting for approval"),
                    ("done", "done"),
                    ("stopped", "stopped"),
                    ("failed", "failed"),
                    ("paused", "at the step limit"),
                ],
                max_length=16,
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="slept_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="background_at",
            field=models.DateTimeField(null=True, verbose_name="went to the background"),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="cancel_requested",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="is_async",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="is_cancellable",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="message",
            name="kind",
            field=models.CharField(
                choices=[
                    ("user", "User"),
                    ("assistant", "Assistant"),
                    ("results", "Results"),
                    ("late", "Late"),
                    ("summary", "Summary"),
                ],
                max_length=16,
            ),
        ),
    ]
