"""Figures outlive their conversations, and a call holds what the Overview groups it by."""

from typing import Any

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

from chatapp.db.data_migrations import OnDefault


def fill_in(apps: Any, schema_editor: Any) -> None:
    conversations, requests, executions, runs = (
        apps.get_model("chatapp", name)._base_manager
        for name in ("Conversation", "ModelCall", "ToolCall", "Run")
    )
    if schema_editor.connection.vendor == "postgresql":  # It makes no index while checks are pending.
        schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")
    requests.update(owner=conversations.filter(pk=models.OuterRef("conversation")).values("owner"))
    for pk, options in list(runs.values_list("pk", "options")):
        if options.get("assistant"):
            requests.filter(run=pk).update(assistant=options["assistant"])
    for pk, at in list(conversations.exclude(imported_at=None).values_list("pk", "imported_at")):
        requests.filter(conversation=pk, started_at__lte=at).update(is_imported=True)
        executions.filter(conversation=pk).exclude(created_at__gt=at).update(is_imported=True)
    # Stopping a run left its conversation's title in the admin's history.
    history = apps.get_model("admin", "LogEntry").objects.filter(content_type__app_label="chatapp")
    history.filter(content_type__model="conversation").update(object_repr=models.F("object_id"))


class Migration(migrations.Migration):
    dependencies = [
        ("chatapp", "0016_checks"),
        ("admin", "0003_logentry_add_action_flag_choices"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="DeletedModelCall",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("assistant", models.BigIntegerField()),
                ("model", models.CharField(max_length=200)),
                ("input_tokens", models.IntegerField()),
                ("cached_tokens", models.IntegerField()),
                ("output_tokens", models.IntegerField()),
                ("cost", models.DecimalField(decimal_places=9, max_digits=15, null=True)),
                ("is_estimated", models.BooleanField()),
                ("failure", models.CharField(blank=True, max_length=40)),
                ("started_at", models.DateTimeField(db_index=True)),
                ("ended_at", models.DateTimeField(null=True)),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="DeletedRating",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("is_good", models.BooleanField()),
                ("rated_at", models.DateTimeField(db_index=True)),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="DeletedToolCall",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=128)),
                ("state", models.CharField(max_length=20)),
                ("created_at", models.DateTimeField(db_index=True, null=True)),
                ("seconds", models.FloatField(null=True)),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
            },
        ),
        migrations.AlterModelOptions(
            name="modelcall",
            options={
                "default_permissions": (),
                "verbose_name": "model call",
                "verbose_name_plural": "model calls",
            },
        ),
        migrations.AddField(
            model_name="modelcall",
            name="assistant",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="modelcall",
            name="is_imported",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="modelcall",
            name="owner",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
                verbose_name="user",
            ),
        ),
        migrations.AddField(
            model_name="toolcall",
            name="is_imported",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="modelcall",
            name="conversation",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="model_calls",
                to="chatapp.conversation",
            ),
        ),
        migrations.AlterField(
            model_name="modelcall",
            name="model",
            field=models.CharField(max_length=200, verbose_name="model"),
        ),
        migrations.AlterField(
            model_name="modelcall",
            name="started_at",
            field=models.DateTimeField(default=django.utils.timezone.now, verbose_name="started"),
        ),
        migrations.AlterField(
            model_name="toolcall",
            name="created_at",
            field=models.DateTimeField(
                default=django.utils.timezone.now, null=True, verbose_name="requested"
            ),
        ),
        migrations.AddIndex(
            model_name="modelcall",
            index=models.Index(
                fields=[
                    "started_at",
                    "ended_at",
                    "failure",
                    "input_tokens",
                    "cached_tokens",
                    "output_tokens",
                    "cost",
                    "is_estimated",
                    "is_imported",
                ],
                name="model_calls_by_time",
            ),
        ),
        migrations.AddIndex(
            model_name="modelcall",
            index=models.Index(
                fields=[
                    "owner",
                    "assistant",
                    "model",
                    "started_at",
                    "input_tokens",
                    "cached_tokens",
                    "output_tokens",
                    "cost",
                    "is_estimated",
                    "is_imported",
                ],
                name="model_calls_by_owner",
            ),
        ),
        migrations.AddIndex(
            model_name="modelcall",
            index=models.Index(
                fields=["conversation", "started_at", "cost", "is_imported"],
                name="model_calls_by_conversation",
            ),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(
                fields=["created_at", "seconds", "state", "origin", "is_imported"], name="tool_calls_by_time"
            ),
        ),
        migrations.AddIndex(
            model_name="toolcall",
            index=models.Index(
                fields=["name", "seconds", "created_at", "state", "origin", "is_imported"],
                name="tool_calls_by_name",
            ),
        ),
        migrations.AddField(
            model_name="deletedmodelcall",
            name="owner",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddIndex(
            model_name="deletedtoolcall",
            index=models.Index(
                fields=["name", "seconds", "created_at", "state"], name="deleted_calls_by_name"
            ),
        ),
        migrations.AddIndex(
            model_name="deletedmodelcall",
            index=models.Index(
                fields=[
                    "owner",
                    "assistant",
                    "model",
                    "started_at",
                    "input_tokens",
                    "cached_tokens",
                    "output_tokens",
                    "cost",
                    "is_estimated",
                ],
                name="deleted_calls_by_owner",
            ),
        ),
        OnDefault(fill_in),
    ]
