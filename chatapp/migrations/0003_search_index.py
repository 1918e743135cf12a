"""Each database's own full-text index on SearchEntry.words.

On SQLite, a later migration that rebuilds chatapp_searchentry must create these triggers again.
"""

from typing import Any

from django.db import migrations

STATEMENTS = {
    "sqlite": [
        "CREATE VIRTUAL TABLE chatapp_search_index USING fts5(words, content=chatapp_searchentry, content_rowid=id)",
        """CREATE TRIGGER chatapp_search_added AFTER INSERT ON chatapp_searchentry BEGIN
            INSERT INTO chatapp_search_index (rowid, words) VALUES (new.id, new.words);
        END""",
        """CREATE TRIGGER chatapp_search_deleted AFTER DELETE ON chatapp_searchentry BEGIN
            INSERT INTO chatapp_search_index (chatapp_search_index, rowid, words) VALUES ('delete', old.id, old.words);
        END""",
    ],
    "postgresql": [
        "CREATE INDEX chatapp_search_index ON chatapp_searchentry USING gin (to_tsvector('simple', words))"
    ],
}


def create_index(apps: Any, schema_editor: Any) -> None:
    for statement in STATEMENTS[schema_editor.connection.vendor]:
        schema_editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("chatapp", "0002_cache_table")]
    operations = [migrations.RunPython(create_index)]
