"""The model gets the name that the admin gives it. Whoever could view its rows still can."""

from typing import Any

from django.db import migrations

from chatapp.db.data_migrations import OnDefault


def rename_permission(apps: Any, schema_editor: Any) -> None:
    permissions = apps.get_model("auth", "Permission").objects.filter(content_type__app_label="chatapp")
    permissions.filter(codename="view_reading").update(codename="view_accessrecord")


class Migration(migrations.Migration):
    dependencies = [
        ("chatapp", "0004_refusals_and_estimates"),
        ("auth", "0012_alter_user_first_name_max_length"),
    ]
    operations = [migrations.RenameModel("Reading", "AccessRecord"), OnDefault(rename_permission)]
