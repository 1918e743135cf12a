"""Large writes, cut into transactions so short that other writers hardly notice them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from django.db import connection

from chatapp.db.transactions import writing

T = TypeVar("T")

MOST_ROWS = 50
MOST_CHARACTERS = 200_000


def batches(rows: Iterable[T], size_of: Callable[[T], int] = lambda row: 0) -> Iterator[list[T]]:
    batch: list[T] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += size_of(row)
        if len(batch) >= MOST_ROWS or size >= MOST_CHARACTERS:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


@contextmanager
def short_transaction() -> Iterator[None]:
    """For work that can wait. On SQLite it leaves the write lock to others for most of the time."""
    with writing(rest=2):
        if connection.vendor == "sqlite":
            # The search index may have been replaced meanwhile. A plain read makes SQLite notice that,
            # while a statement that opens the index would fail with "no such table".
            connection.cursor().execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall()
        yield
