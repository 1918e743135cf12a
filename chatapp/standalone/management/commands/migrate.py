from typing import Any

from django.core.management.commands import migrate
from django.db import connections

from chatapp.standalone import migrating


class Command(migrate.Command):
    """Django's, but safe to kill, and to run on several nodes at once."""

    def handle(self, *args: Any, **options: Any) -> None:
        database = connections[options["database"]]
        with migrating.one_node_at_a_time(), migrating.in_transactions(database) as self._on_progress:
            super().handle(*args, **options)

    def migration_progress_callback(self, action: str, migration: Any = None, fake: bool = False) -> None:
        self._on_progress(action, migration, fake)
        super().migration_progress_callback(action, migration, fake)
