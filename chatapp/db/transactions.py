"""What SQLite and PostgreSQL need to be told differently."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection, transaction


def on_postgresql(statement: str, parameters: list[Any] | None = None) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(statement, parameters)


@contextmanager
def snapshot() -> Iterator[None]:
    """Make several queries see one moment, without taking the write lock."""
    if connection.in_atomic_block:
        yield
        return
    database: Any = transaction.get_connection()
    database.ensure_connection()
    mode = getattr(database, "transaction_mode", None)
    database.transaction_mode = "DEFERRED"
    try:
        with transaction.atomic():
            on_postgresql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield
    finally:
        database.transaction_mode = mode
