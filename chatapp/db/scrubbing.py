"""Removing from SQLite's files what it keeps of deleted rows. `secure_delete` zeroes their pages.

The full-text index only marks a word as deleted, so a new index is built beside it and takes its place.
FTS5's own ways won't do: `rebuild` and `optimize` hold the write lock throughout, `merge` can keep the
marks, and `secure-delete` needs SQLite 3.42.
"""

from typing import Any

from django.db import connection

from chatapp.db.batches import MOST_CHARACTERS, MOST_ROWS, batches, short_transaction

_INDEX = "chatapp_search_index"
_NEW = "chatapp_search_new"
_OLD = "chatapp_search_old"
_SMALL_INDEX_PAGES = 250  # About 1 MB.


def is_quick() -> bool:
    return (
        connection.vendor != "sqlite"
        or _run(f"SELECT count(*) FROM {_INDEX}_data")[0][0] < _SMALL_INDEX_PAGES
    )


def renew_search_index() -> None:
    """One caller at a time. Search works throughout."""
    if connection.vendor != "sqlite":
        return
    for left_by_a_kill in _NEW, _OLD:
        _drop(left_by_a_kill)
    _run(f"CREATE VIRTUAL TABLE {_NEW} USING fts5(words, content=chatapp_searchentry, content_rowid=id)")
    copied: int | None = 0
    while copied is not None:
        with short_transaction():
            copied = _copy_after(copied)
            if copied is None:
                _swap()
    _drop(_OLD)


def empty_log() -> None:
    """The write-ahead log holds old versions of pages. While a reader needs them, this does nothing."""
    if connection.vendor != "sqlite":
        return
    ((usual,),) = _run("PRAGMA busy_timeout")
    _run("PRAGMA busy_timeout = 50")  # Truncating keeps writers out while it waits for readers.
    try:
        _is_busy, pages, moved = _run("PRAGMA wal_checkpoint(PASSIVE)")[0]
        if pages == moved:
            _run("PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        _run(f"PRAGMA busy_timeout = {usual}")


def _copy_after(last: int) -> int | None:
    """Returns the last id copied, or None if no entry is left."""
    entries = "FROM chatapp_searchentry WHERE id > %s"
    sizes = _run(f"SELECT id, length(words) {entries} ORDER BY id LIMIT {MOST_ROWS}", last)
    if not sizes:
        return None
    end: int = next(batches(sizes, lambda row: row[1]))[-1][0]
    _run(f"INSERT INTO {_NEW} (rowid, words) SELECT id, words {entries} AND id <= %s", last, end)
    return end


def _swap() -> None:
    _run("PRAGMA legacy_alter_table = ON")  # The triggers must keep the name, not follow the table.
    try:
        _run(f"ALTER TABLE {_INDEX} RENAME TO {_OLD}")
        _run(f"ALTER TABLE {_NEW} RENAME TO {_INDEX}")
    finally:
        _run("PRAGMA legacy_alter_table = OFF")


def _drop(index: str) -> None:
    if not _run("SELECT 1 FROM sqlite_master WHERE name = %s", index):
        return
    # FTS5 needs the rows up to 10 to open the table. Each of the others is a page of words, of 4 kB.
    pages = f"SELECT id FROM {index}_data WHERE id > 10 LIMIT {MOST_CHARACTERS // 4000}"
    while _run(pages):
        with short_transaction():
            _run(f"DELETE FROM {index}_data WHERE id IN ({pages})")
    _run(f"DROP TABLE {index}")


def _run(statement: str, *values: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(statement, values)
        return list(cursor.fetchall())
