"""Drop the tools that MCP servers listed for users who have since disconnected."""

from typing import Any

from django.db import migrations
from django.db.models import Exists, OuterRef

from chatapp.db.data_migrations import OnDefault


def drop_listings(apps: Any, schema_editor: Any) -> None:
    tokens = apps.get_model("chatapp", "OAuthRecord").objects.filter(
        user=OuterRef("user"), server=OuterRef("server")
    )
    apps.get_model("chatapp", "Listing").objects.using(schema_editor.connection.alias).filter(
        ~Exists(tokens)
    ).delete()


class Migration(migrations.Migration):
    dependencies = [("chatapp", "0020_whole_search")]
    operations = [OnDefault(drop_listings, migrations.RunPython.noop)]
