"""What SQLite and PostgreSQL need to be told differently."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from django.db import connection, transaction
from django.db.models import QuerySet

Rows = TypeVar("Rows", bound=QuerySet[Any])

# The first key of our advisory locks. A site's own are unlikely to have these.
LOCK_OF_A_USER = 0x7447_0001
LOCK_OF_THE_CATALOGUE = 0x7447_0002

# For a transaction that takes a lock which other nodes' runs need. A node that freezes can't then keep it.
LIMIT_IDLE_TIME = "SELECT set_config('idle_in_transaction_session_timeout', '8s', true)"

LONGEST_REST_SECONDS = 0.2

_thread = threading.local()


def on_postgresql(statement: str, parameters: list[Any] | None = None) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(statement, parameters)


def locked(rows: Rows, **options: Any) -> Rows:
    """`select_for_update`, for rows that other nodes need too."""
    on_postgresql(LIMIT_IDLE_TIME)
    return rows.select_for_update(**options)


@contextmanager
def writing(rest: float = 0.25) -> Iterator[None]:
    """`atomic()`, which on SQLite takes the write lock as it begins, whatever the site has configured.

    Otherwise a transaction that reads and then writes fails at once with "locked", and doesn't wait.
    `rest` is how long this thread then stays away from that lock, as a multiple of the transaction's length.
    """
    with _leaving_room(rest), _beginning("IMMEDIATE"):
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
def _leaving_room(rest: float) -> Iterator[None]:
    """SQLite has no queue for its write lock: whoever waits tries again, up to 0.1 s apart.

    If a thread took the lock again the moment that it gave it up, a tool or a page of the site would never
    find it free, and would fail as "locked".
    """
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        yield
        return
    pause = getattr(_thread, "may_write_at", 0) - time.monotonic()
    if pause > 0:
        time.sleep(pause)
    began = time.monotonic()
    try:
        yield
    finally:
        ended = time.monotonic()
        _thread.may_write_at = ended + min((ended - began) * rest, LONGEST_REST_SECONDS)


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
