"""A call can end after Stop. And since no tool can kill the server, no call counts its crashes."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("chatapp", "0023_deleted_ids_and_chosen_models")]

    operations = [
        migrations.RemoveField("toolcall", "crashes"),
        migrations.AddField("toolcall", "ended_late", models.BooleanField(default=False)),
    ]
