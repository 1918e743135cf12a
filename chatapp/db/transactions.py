"""What SQLite and PostgreSQL need to be told differently."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection, transaction

# The first key of our advisory locks. A site's own are unlikely to have these.
LOCK_OF_A_USER = 0x7447_0001
LOCK_OF_THE_CATALOGUE = 0x7447_0002


def on_postgresql(statement: str, parameters: list[Any] | None = None) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(statement, parameters)


@contextmanager
def writing() -> Iterator[None]:
    """`atomic()`, which on SQLite takes the write lock as it begins, whatever the site has configured.

    Otherwise a transaction that reads and then writes fails at once with "locked", and doesn't wait.
    """
    with _beginning("IMMEDIATE"):
        if connection.vendor == "sqlite":
            connection.connection.execute("PRAGMA secure_delete = ON")  # See chatapp.db.scrubbing.
        yield


@contextmanager
def snapshot() -> Iterator[None]:
    """Make several queries see one moment, without taking the write lock."""
    if connection.in_atomic_block:
        yield
        return
    with _beginning("DEFERRED"):
        on_postgresql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield


@contextmanager
def _beginning(mode: str) -> Iterator[None]:
    """Django has only an option for all of a connection's transactions, so this sets its attribute."""
    database: Any = transaction.get_connection()
    database.ensure_connection()
    usual = getattr(database, "transaction_mode", None)
    database.transaction_mode = mode
    try:
        with transaction.atomic():
            yield
    finally:
        database.transaction_mode = usual
