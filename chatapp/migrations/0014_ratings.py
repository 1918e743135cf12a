"""Thumbs up or down on an answer."""

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("chatapp", "0013_classes_and_instructions"),
    ]

    operations = [
        migrations.CreateModel(
            name="Rating",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "is_good",
                    models.BooleanField(choices=[(True, "good"), (False, "bad")], verbose_name="rating"),
                ),
                ("comment", models.TextField(blank=True, verbose_name="comment")),
                (
                    "rated_at",
                    models.DateTimeField(
                        db_index=True, default=django.utils.timezone.now, verbose_name="rated"
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="ratings",
                        to="chatapp.conversation",
                        verbose_name="conversation",
                    ),
                ),
                (
                    "message",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rating",
                        to="chatapp.message",
                    ),
                ),
            ],
            options={
                "verbose_name": "rating",
                "verbose_name_plural": "ratings",
                "default_permissions": (),
            },
        ),
    ]
