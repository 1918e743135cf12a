import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import chatapp.models.fields
import chatapp.models.people


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Invitation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "token",
                    models.CharField(
                        default=chatapp.models.people.new_token, editable=False, max_length=64, unique=True
                    ),
                ),
                ("note", models.CharField(blank=True, max_length=200, verbose_name="who it is for")),
                (
                    "email",
                    models.EmailField(
                        blank=True,
                        help_text="With single sign-on, this address needs no link.",
                        max_length=254,
                        verbose_name="email address",
                    ),
                ),
                (
                    "expires_at",
                    models.DateTimeField(default=chatapp.models.people.in_a_week, verbose_name="expires"),
                ),
                (
                    "used_by",
                    models.CharField(blank=True, editable=False, max_length=150, verbose_name="used by"),
                ),
            ],
            options={
                "verbose_name": "invitation",
                "verbose_name_plural": "invitations",
                "default_permissions": ("add", "view", "delete"),
            },
        ),
        migrations.CreateModel(
            name="McpServer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField(unique=True, verbose_name="name")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("connecting", "connecting"),
                            ("connected", "connected"),
                            ("slow", "slow"),
                            ("down", "down"),
                        ],
                        default="connecting",
                        max_length=16,
                        verbose_name="state",
                    ),
                ),
                ("error", models.TextField(blank=True, verbose_name="error")),
                ("changed_at", models.DateTimeField(auto_now=True, verbose_name="since")),
            ],
            options={
                "verbose_name": "MCP server",
                "verbose_name_plural": "MCP servers",
                "default_permissions": ("view",),
            },
        ),
        migrations.CreateModel(
            name="Prompt",
            fields=[
                ("hash", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("system", models.TextField()),
                ("tools", chatapp.models.fields.JSONTextField(default=list)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Reading",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "at",
                    models.DateTimeField(
                        db_index=True, default=django.utils.timezone.now, verbose_name="time"
                    ),
                ),
                ("reader", models.CharField(max_length=150, verbose_name="reader")),
                ("owner", models.CharField(blank=True, max_length=150, verbose_name="owner")),
                ("conversation_id", models.UUIDField(null=True, verbose_name="conversation")),
                ("address", models.TextField(verbose_name="address")),
            ],
            options={
                "verbose_name": "access record",
                "verbose_name_plural": "access records",
                "default_permissions": ("view",),
            },
        ),
        migrations.CreateModel(
            name="Allowance",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "dollars",
                    models.DecimalField(
                        blank=True,
                        decimal_places=2,
                        max_digits=9,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                        verbose_name="US dollars a day",
                    ),
                ),
                (
                    "tokens",
                    models.PositiveBigIntegerField(
                        blank=True,
                        help_text="For models with no known price.",
                        null=True,
                        verbose_name="tokens a day",
                    ),
                ),
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "daily limit",
                "verbose_name_plural": "daily limits",
            },
        ),
        migrations.CreateModel(
            name="CatalogTool",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=128, unique=True, verbose_name="name")),
                (
                    "source",
                    models.CharField(
                        choices=[("python", "Python"), ("mcp", "MCP"), ("anthropic", "run by Anthropic")],
                        max_length=16,
                        verbose_name="source",
                    ),
                ),
                ("origin", models.TextField()),
                ("definition", chatapp.models.fields.JSONTextField(default=dict)),
                ("is_present", models.BooleanField(default=True)),
                ("problem", models.TextField(blank=True)),
                (
                    "default_policy",
                    models.CharField(
                        choices=[("allow", "allow"), ("ask", "ask"), ("off", "off")],
                        max_length=8,
                        verbose_name="default policy",
                    ),
                ),
                (
                    "policy",
                    models.CharField(
                        blank=True,
                        choices=[("allow", "allow"), ("ask", "ask"), ("off", "off")],
                        help_text="Leave it blank for the default.",
                        max_length=8,
                        verbose_name="policy",
                    ),
                ),
                (
                    "read_only",
                    models.BooleanField(
                        default=False,
                        help_text="If so, a call runs again after a crash.",
                        verbose_name="changes nothing",
                    ),
                ),
                (
                    "for_everyone",
                    models.BooleanField(
                        default=True, help_text="Choosing groups turns this off.", verbose_name="for everyone"
                    ),
                ),
                (
                    "groups",
                    models.ManyToManyField(blank=True, to="auth.group", verbose_name="only for these groups"),
                ),
                (
                    "server",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="tools",
                        to="chatapp.mcpserver",
                    ),
                ),
            ],
            options={
                "verbose_name": "tool",
                "verbose_name_plural": "tools",
                "ordering": ("name",),
                "default_permissions": ("view", "change"),
            },
        ),
        migrations.CreateModel(
            name="Assistant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True, verbose_name="name")),
                ("is_active", models.BooleanField(default=True, verbose_name="offered to users")),
                (
                    "is_default",
                    models.BooleanField(
                        default=False,
                        help_text="It replaces the built-in default, which has every tool.",
                        verbose_name="default",
                    ),
                ),
                (
                    "system",
                    models.TextField(
                        blank=True,
                        help_text="Leave it blank for the built-in one.",
                        verbose_name="system prompt",
                    ),
                ),
                (
                    "model",
                    models.CharField(
                        blank=True,
                        help_text="A model's id. Users may choose another.",
                        max_length=200,
                        verbose_name="model",
                    ),
                ),
                (
                    "effort",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("low", "low"),
                            ("medium", "medium"),
                            ("high", "high"),
                            ("xhigh", "xhigh"),
                            ("max", "max"),
                        ],
                        max_length=8,
                        verbose_name="effort",
                    ),
                ),
                (
                    "has_all_tools",
                    models.BooleanField(
                        default=True, help_text="Choosing tools turns this off.", verbose_name="all tools"
                    ),
                ),
                (
                    "starters",
                    models.TextField(
                        blank=True, help_text="One prompt on each line.", verbose_name="starters"
                    ),
                ),
                (
                    "shows_details",
                    models.BooleanField(
                        default=True,
                        help_text="Otherwise only tools' names and states. Claude's answer may still quote a result.",
                        verbose_name="users see the whole trace",
                    ),
                ),
                (
                    "tools",
                    models.ManyToManyField(
                        blank=True, to="chatapp.catalogtool", verbose_name="only these tools"
                    ),
                ),
            ],
            options={
                "verbose_name": "assistant",
                "verbose_name_plural": "assistants",
                "ordering": ("-is_default", "name"),
            },
        ),
        migrations.CreateModel(
            name="Conversation",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                ("title", models.CharField(max_length=200, verbose_name="title")),
                ("is_renamed", models.BooleanField(default=False)),
                ("is_pinned", models.BooleanField(default=False)),
                ("revision", models.BigIntegerField(default=0)),
                ("branched_at_revision", models.BigIntegerField(default=0)),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="created"),
                ),
                (
                    "updated_at",
                    models.DateTimeField(
                        db_index=True, default=django.utils.timezone.now, verbose_name="last message"
                    ),
                ),
                ("imported_at", models.DateTimeField(null=True, verbose_name="imported")),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tooltrail_conversations",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="owner",
                    ),
                ),
            ],
            options={
                "verbose_name": "conversation",
                "verbose_name_plural": "conversations",
                "default_permissions": ("view", "delete"),
            },
        ),
        migrations.CreateModel(
            name="AssistantUse",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "assistant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="uses",
                        to="chatapp.assistant",
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="assistant_uses",
                        to="chatapp.conversation",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("depth", models.IntegerField(default=0)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("user", "User"),
                            ("assistant", "Assistant"),
                            ("results", "Results"),
                            ("summary", "Summary"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("returned", "Returned"),
                            ("open", "Open"),
                            ("done", "Done"),
                            ("discarded", "Discarded"),
                        ],
                        default="done",
                        max_length=16,
                    ),
                ),
                ("revision", models.BigIntegerField(default=0)),
                ("client_id", models.UUIDField(null=True)),
                (
                    "created_at",
                    models.DateTimeField(db_index=True, default=django.utils.timezone.now, null=True),
                ),
                ("model", models.CharField(blank=True, max_length=200)),
                ("options", chatapp.models.fields.JSONTextField(default=dict)),
                ("withheld", chatapp.models.fields.JSONTextField(default=list)),
                ("blocks", chatapp.models.fields.JSONTextField(default=list)),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="chatapp.conversation",
                    ),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="children",
                        to="chatapp.message",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="conversation",
            name="leaf",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="chatapp.message",
            ),
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("running", "running"),
                            ("waiting", "waiting for approval"),
                            ("done", "done"),
                            ("stopped", "stopped"),
                            ("failed", "failed"),
                            ("paused", "at the step limit"),
                        ],
                        db_index=True,
                        default="running",
                        max_length=16,
                        verbose_name="state",
                    ),
                ),
                ("options", chatapp.models.fields.JSONTextField(default=dict)),
                ("steps", models.IntegerField(default=0)),
                ("stop_requested", models.BooleanField(default=False)),
                ("reason", models.CharField(blank=True, max_length=40)),
                ("detail", models.TextField(blank=True)),
                ("retries", models.IntegerField(default=0)),
                ("retry_at", models.DateTimeField(null=True)),
                ("epoch", models.IntegerField(default=0)),
                ("writes", models.IntegerField(default=0)),
                ("lease_until", models.DateTimeField(null=True)),
                ("crashes", models.IntegerField(default=0)),
                (
                    "started_at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="started"),
                ),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="chatapp.conversation",
                    ),
                ),
                (
                    "last_message",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="ended_runs",
                        to="chatapp.message",
                    ),
                ),
            ],
            options={
                "verbose_name": "run",
                "verbose_name_plural": "runs",
                "permissions": [("stop_run", "Can stop anyone's run")],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ModelCall",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("provider", models.CharField(default="anthropic", max_length=40)),
                ("model", models.CharField(max_length=200)),
                ("parameters", chatapp.models.fields.JSONTextField(default=dict)),
                ("omissions", chatapp.models.fields.JSONTextField(default=dict)),
                ("body_hash", models.CharField(max_length=64)),
                ("request_id", models.CharField(blank=True, db_index=True, max_length=200)),
                ("usage", chatapp.models.fields.JSONTextField(default=dict)),
                ("input_tokens", models.IntegerField(default=0)),
                ("cached_tokens", models.IntegerField(default=0)),
                ("output_tokens", models.IntegerField(default=0)),
                ("cost", models.DecimalField(decimal_places=9, default=0, max_digits=15, null=True)),
                ("stop_reason", models.CharField(blank=True, max_length=100)),
                ("details", chatapp.models.fields.JSONTextField(default=dict)),
                ("failure", models.CharField(blank=True, max_length=40)),
                ("error", models.TextField(blank=True)),
                ("blamed_depth", models.IntegerField(null=True)),
                ("started_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("first_token_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="model_calls",
                        to="chatapp.conversation",
                    ),
                ),
                (
                    "leaf",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="requests",
                        to="chatapp.message",
                    ),
                ),
                (
                    "response",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="model_call",
                        to="chatapp.message",
                    ),
                ),
                (
                    "prompt",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="model_calls",
                        to="chatapp.prompt",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="model_calls",
                        to="chatapp.run",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Overview",
            fields=[],
            options={
                "verbose_name": "overview",
                "verbose_name_plural": "overview",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("chatapp.run",),
        ),
        migrations.CreateModel(
            name="Share",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "token",
                    models.CharField(default=chatapp.models.people.new_token, max_length=64, unique=True),
                ),
                ("title", models.CharField(max_length=200)),
                ("is_public", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="shares",
                        to="chatapp.conversation",
                    ),
                ),
                (
                    "leaf",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="chatapp.message"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Spending",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField()),
                ("dollars", models.DecimalField(decimal_places=9, default=0, max_digits=15)),
                ("unpriced_tokens", models.BigIntegerField(default=0)),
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
            name="ToolCall",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("index", models.IntegerField()),
                ("tool_use_id", models.CharField(db_index=True, max_length=255, verbose_name="toolUseId")),
                ("name", models.CharField(db_index=True, max_length=128, verbose_name="tool")),
                (
                    "state",
                    models.CharField(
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
                        db_index=True,
                        default="queued",
                        max_length=20,
                        verbose_name="state",
                    ),
                ),
                ("by_server", models.BooleanField(default=False, verbose_name="run by Anthropic")),
                ("read_only", models.BooleanField(default=False)),
                (
                    "origin",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("rerun", "run again by a person"),
                            ("edited", "input edited by a person"),
                            ("replaced", "result written by a person"),
                        ],
                        max_length=16,
                        verbose_name="changed",
                    ),
                ),
                ("decided_by", models.CharField(blank=True, max_length=150, verbose_name="decided by")),
                ("decided_at", models.DateTimeField(null=True, verbose_name="decided")),
                (
                    "created_at",
                    models.DateTimeField(
                        db_index=True, default=django.utils.timezone.now, null=True, verbose_name="requested"
                    ),
                ),
                ("started_at", models.DateTimeField(null=True, verbose_name="started")),
                ("ended_at", models.DateTimeField(null=True, verbose_name="ended")),
                ("seconds", models.FloatField(db_index=True, null=True, verbose_name="duration")),
                ("progress", models.CharField(blank=True, max_length=200)),
                ("result_size", models.IntegerField(default=0)),
                ("sent_size", models.IntegerField(null=True)),
                ("images", chatapp.models.fields.JSONTextField(default=list)),
                ("input", models.TextField(verbose_name="input")),
                ("traceback", models.TextField(blank=True, verbose_name="traceback")),
                ("result", models.TextField(blank=True, verbose_name="result")),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tool_calls",
                        to="chatapp.conversation",
                        verbose_name="conversation",
                    ),
                ),
                (
                    "message",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tool_calls",
                        to="chatapp.message",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tool_calls",
                        to="chatapp.run",
                    ),
                ),
            ],
            options={
                "verbose_name": "tool call",
                "verbose_name_plural": "tool calls",
                "default_permissions": ("view",),
            },
        ),
        migrations.CreateModel(
            name="SearchEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("words", models.TextField()),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="chatapp.conversation",
                    ),
                ),
                (
                    "message",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="chatapp.message"
                    ),
                ),
                (
                    "call",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="chatapp.toolcall",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="message",
            name="results",
            field=models.ManyToManyField(related_name="result_messages", to="chatapp.toolcall"),
        ),
        migrations.AddConstraint(
            model_name="assistant",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_default", True)),
                fields=("is_default",),
                name="one_default_assistant",
                violation_error_message="Another assistant is the default already.",
            ),
        ),
        migrations.AddConstraint(
            model_name="assistantuse",
            constraint=models.UniqueConstraint(fields=("conversation", "assistant"), name="used_once"),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(
                fields=["owner", "-is_pinned", "-updated_at"], name="chatapp_con_owner_i_9e312d_idx"
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state__in", ["running", "waiting"])),
                fields=("conversation",),
                name="one_unfinished_run",
            ),
        ),
        migrations.AddConstraint(
            model_name="spending",
            constraint=models.UniqueConstraint(fields=("user", "day"), name="one_row_a_day"),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(fields=["conversation", "revision"], name="chatapp_mes_convers_1b8c05_idx"),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(fields=["conversation", "state"], name="chatapp_mes_convers_8a0354_idx"),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(fields=("conversation", "client_id"), name="sent_once"),
        ),
    ]
