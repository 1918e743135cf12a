"""Migrating safely: one node at a time, whole even if killed, and outside the server's own process."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import filelock
from django.db import OperationalError, connection, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations import Migration
from django.db.migrations.executor import MigrationExecutor

from chatapp import environment
from chatapp.conf import config
from chatapp.db.transactions import on_postgresql


def apply_pending_in_a_child() -> None:
    """Migrations build every model many times over, and Python would never give that memory back."""
    with one_node_at_a_time():
        executor = MigrationExecutor(connection)
        pending = executor.migration_plan(executor.loader.graph.leaf_nodes())
    if not pending:
        return
    # The child reads the `.env` files itself, since a path in one is relative to that file.
    from_files = [*environment.set_by_files(), environment.SET_BY_FILES]
    variables = {name: value for name, value in os.environ.items() if name not in from_files}
    variables["PYTHONPATH"] = os.pathsep.join(map(str, sys.path))
    tooltrail = [sys.executable, "-P", "-c", "from chatapp.cli import manage; manage()"]
    child = subprocess.run([*tooltrail, "migrate", "--no-input", "--skip-checks", "-v0"], env=variables)
    if child.returncode != 0:
        sys.exit("The database wasn't migrated, so the server can't start.")


@contextmanager
def one_node_at_a_time() -> Iterator[None]:
    try:
        with filelock.FileLock(config().home / "migrate.lock", mode=0o600):
            on_postgresql("SELECT pg_advisory_lock(3, 0)")
            yield
            on_postgresql("SELECT pg_advisory_unlock(3, 0)")
    except OperationalError as error:
        sys.exit(f"The database can't be opened or migrated: {error}")


@contextmanager
def in_transactions(database: BaseDatabaseWrapper) -> Iterator[Callable[..., None]]:
    """Gives a progress callback for Django's executor. With nothing to migrate, no lock is taken.

    Left alone, Django commits a migration that makes an index, and only then records it. If it is killed
    between the two, the next start applies the migration again.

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
