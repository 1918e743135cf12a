"""A migration's step that changes rows."""

from typing import Any

from django.db import DEFAULT_DB_ALIAS, migrations


class OnDefault(migrations.RunPython):
    """Tooltrail's rows are all in the default database. A site's others get only empty tables."""

    def database_forwards(self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any) -> None:
        if schema_editor.connection.alias == DEFAULT_DB_ALIAS:
            super().database_forwards(app_label, schema_editor, from_state, to_state)
