"""Checks, trials, and an assistant's earlier prompts."""

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import chatapp.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("chatapp", "0015_run_endings"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Check",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("saved_at", models.DateTimeField(auto_now=True, verbose_name="saved")),
                (
                    "assistant",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="checks",
                        to="chatapp.assistant",
                        verbose_name="assistant",
                    ),
                ),
                (
                    "conversation",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="saved_check",
                        to="chatapp.conversation",
                        verbose_name="conversation",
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
                "verbose_name": "check",
                "verbose_name_plural": "checks",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="EarlierPrompt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("system", models.TextField(blank=True)),
                ("model", models.CharField(blank=True, max_length=200)),
                ("effort", models.CharField(blank=True, max_length=8)),
                ("replaced_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("replaced_by", models.CharField(max_length=150)),
                (
                    "assistant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="earlier_prompts",
                        to="chatapp.assistant",
                    ),
                ),
            ],
            options={
                "ordering": ("-pk",),
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Trial",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("draft", chatapp.models.fields.JSONTextField(default=dict)),
                ("saved", chatapp.models.fields.JSONTextField(default=dict)),
                ("likely_cost", models.DecimalField(decimal_places=9, max_digits=15, null=True)),
                ("likely_tokens", models.BigIntegerField(default=0)),
                ("cost", models.DecimalField(decimal_places=9, default=0, max_digits=15, null=True)),
                ("tokens", models.BigIntegerField(default=0)),
                ("started_at", models.DateTimeField(null=True, verbose_name="started")),
                ("running_until", models.DateTimeField(null=True)),
                (
                    "assistant",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="trials",
                        to="chatapp.assistant",
                        verbose_name="assistant",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
            ],
            options={
                "verbose_name": "trial",
                "verbose_name_plural": "trials",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="TrialTurn",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.IntegerField()),
                ("verdict", models.CharField(blank=True, max_length=16)),
                ("comparison", chatapp.models.fields.JSONTextField(default=dict)),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="chatapp.conversation",
                    ),
                ),
                (
                    "leaf",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="chatapp.message"
                    ),
                ),
                (
                    "trial",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="turns", to="chatapp.trial"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
    ]
