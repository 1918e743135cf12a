"""An invitation can be for many people. Users have personal instructions. Demos can be hidden."""

from typing import Any

import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

from chatapp.db.data_migrations import OnDefault


def count_uses(apps: Any, schema_editor: object) -> None:
    apps.get_model("chatapp", "Invitation").objects.exclude(used_by="").update(uses=1)


class Migration(migrations.Migration):
    dependencies = [
        ("chatapp", "0012_assistant_changes_and_tokens"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="assistant",
            name="offers_demos",
            field=models.BooleanField(
                default=True,
                help_text="Below the starters of a new chat.",
                verbose_name="offer the scripted demos",
            ),
        ),
        migrations.AddField(
            model_name="invitation",
            name="places",
            field=models.PositiveIntegerField(
                default=1,
                help_text="For a class, the link makes up to this many accounts.",
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(1000),
                ],
                verbose_name="number of people",
            ),
        ),
        migrations.AddField(
            model_name="invitation",
            name="uses",
            field=models.PositiveIntegerField(default=0, editable=False, verbose_name="accounts made"),
        ),
        migrations.AlterField(
            model_name="invitation",
            name="used_by",
            field=models.TextField(blank=True, editable=False, verbose_name="used by"),
        ),
        migrations.CreateModel(
            name="Profile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "instructions",
                    models.TextField(
                        blank=True,
                        help_text="Claude reads them in each of your chats. Admins who read logs can see them.",
                        max_length=4000,
                        verbose_name="Personal instructions",
                    ),
                ),
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tooltrail_profile",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        OnDefault(count_uses, migrations.RunPython.noop),
    ]
