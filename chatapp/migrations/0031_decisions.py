import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import chatapp.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("chatapp", "0030_mounting"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="catalogtool",
            name="approving_group",
            field=models.ForeignKey(
                blank=True,
                help_text="Each call waits until one of its members approves. Nobody approves their own.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="auth.group",
                verbose_name="approving group",
            ),
        ),
        migrations.AddField(
            model_name="conversation",
            name="allowed_tools",
            field=chatapp.models.fields.JSONTextField(default=list),
        ),
        migrations.AddField(
            model_name="profile",
            name="mails_approvals",
            field=models.BooleanField(default=True, verbose_name="Mail me when a call waits for my approval"),
        ),
        migrations.AddField(
            model_name="profile",
            name="mails_runs",
            field=models.BooleanField(
                default=True,
                verbose_name="Mail me when a chat that I'm not looking at needs me, fails, or ends after a long run",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="waits_for_others",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="is_judged",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="ruling",
            field=chatapp.models.fields.JSONTextField(default=dict),
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("approval", "Approval"),
                            ("needs_you", "Needs You"),
                            ("failed", "Failed"),
                            ("paused", "Paused"),
                            ("ended", "Ended"),
                        ],
                        max_length=16,
                    ),
                ),
                ("conversation_id", models.UUIDField()),
                ("decision_id", models.BigIntegerField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("due_at", models.DateTimeField(db_index=True)),
                ("is_claimed", models.BooleanField(default=False)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("conversation_id", models.UUIDField(db_index=True, null=True, verbose_name="conversation")),
                ("tool_use_id", models.CharField(max_length=255, verbose_name="toolUseId")),
                ("tool", models.CharField(db_index=True, max_length=128, verbose_name="tool")),
                ("summary", models.TextField(blank=True, verbose_name="summary")),
                ("about_name", models.TextField(blank=True, verbose_name="about")),
                ("requester_name", models.CharField(max_length=150, verbose_name="requester")),
                ("is_for_others", models.BooleanField(default=False)),
                ("group_name", models.TextField(blank=True, verbose_name="approving group")),
                ("permission", models.TextField(blank=True, verbose_name="approving permission")),
                ("approver_name", models.CharField(blank=True, max_length=150, verbose_name="decided by")),
                (
                    "verdict",
                    models.CharField(
                        choices=[
                            ("waiting", "waiting"),
                            ("allowed", "allowed by its rule"),
                            ("approved", "approved"),
                            ("denied", "denied"),
                            ("withdrawn", "withdrawn"),
                            ("expired", "expired"),
                            ("error", "could not be asked"),
                        ],
                        default="waiting",
                        max_length=16,
                        verbose_name="verdict",
                    ),
                ),
                ("reason", models.TextField(blank=True, verbose_name="reason")),
                (
                    "call_state",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("queued", "queued"),
                            ("awaiting_approval", "needs you"),
                            ("running", "running"),
                            ("success", "success"),
                            ("error", "error"),
                            ("denied", "denied"),
                            ("cancelled", "cancelled"),
                            ("interrupted", "interrupted"),
                        ],
                        max_length=20,
                        verbose_name="how the call ended",
                    ),
                ),
                (
                    "asked_at",
                    models.DateTimeField(
                        db_index=True, default=django.utils.timezone.now, verbose_name="asked"
                    ),
                ),
                ("expires_at", models.DateTimeField(null=True, verbose_name="expires")),
                ("decided_at", models.DateTimeField(null=True, verbose_name="decided")),
                ("ended_at", models.DateTimeField(null=True, verbose_name="ended")),
                ("input", models.TextField(verbose_name="input")),
                (
                    "approver",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "call",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="decisions",
                        to="chatapp.toolcall",
                    ),
                ),
                (
                    "group",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="auth.group",
                    ),
                ),
                (
                    "message",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="chatapp.message",
                    ),
                ),
                (
                    "requester",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "decision",
                "verbose_name_plural": "decisions",
                "default_permissions": ("view",),
                "indexes": [
                    models.Index(fields=["verdict", "expires_at"], name="chatapp_dec_verdict_4c874a_idx")
                ],
            },
        ),
    ]
