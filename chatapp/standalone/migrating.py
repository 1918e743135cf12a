"""Migrating so that a killed process leaves no change without its record.

Django commits a migration that makes an index, and only then records it. The next start would apply it again.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from django.db import transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations import Migration


@contextmanager
def in_transactions(database: BaseDatabaseWrapper) -> Iterator[Callable[..., None]]:
    """Gives a progress callback for Django's executor. With nothing to migrate, no lock is taken.

    SQLite gets one transaction for all. PostgreSQL gets one for each migration, because it can't alter a
    table whose rows the same transaction has changed.
    """
    with ExitStack() as under_way:

        def on_progress(action: str, migration: Migration | None = None, fake: bool = False) -> None:
            if migration is None or not database.features.can_rollback_ddl:  # As an author's MySQL.
                return
            if action.endswith("_success"):
                if database.vendor != "sqlite":
                    under_way.close()
            elif not migration.atomic:
                under_way.close()
            elif not database.in_atomic_block:
                # SQLite's schema editor needs the checks off, and can't switch them within a transaction.
                # It checks every foreign key itself after each migration.
                under_way.enter_context(database.constraint_checks_disabled())
                under_way.enter_context(transaction.atomic(database.alias))

        yield on_progress
