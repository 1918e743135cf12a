"""A stored table: its record, what Claude is told of it, and its rows in any order."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from uuid import UUID

from chatapp.claude.blocks import Json
from chatapp.files import table_rows
from chatapp.files.table_rows import LONGEST_SHOWN, Order
from chatapp.models import stored_files
from tools import Table
from tools.pacing import paced
from tools.tables import Cell, Number, cells_in, text_of
from tools.text import shorten

ROWS_FOR_CLAUDE = 100


def page_size(width: int, is_long: bool) -> int:
    """Ten rows or a hundred, and fewer of a very wide table."""
    rows, cells = (100, 5_000) if is_long else (10, 1_000)
    return max(1, min(rows, cells // max(width, 1)))


def record(table: Table, hash: str) -> Json:
    """It holds the first page, so that showing a conversation reads no file."""
    content = table.read()
    width = len(content.columns)
    sample = [cells_in(line, width) for line in paced(content.lines[: page_size(width, is_long=True)])]
    kinds = [{type(row[at]) for row in sample} - {type(None)} for at in range(width)]
    return {
        "type": "table",
        "hash": hash,
        "title": table.title,
        "count": len(content.lines),
        "columns": [
            {"name": name, "is_number": kind == {Number}}
            for name, kind in zip(content.columns, kinds, strict=True)
        ],
        "first_page": [as_shown(row) for row in sample[: page_size(width, is_long=False)]],
    }


def as_shown(row: Sequence[Cell]) -> list[str]:
    return [shorten(text_of(cell), LONGEST_SHOWN) for cell in row]


def for_claude(table: Table, room: int) -> str:
    """The columns, the count, and as many whole rows of the first hundred as fit in `room` characters."""
    content, title = table.read(), json.dumps(table.title, ensure_ascii=False)
    count, columns = len(content.lines), json.dumps(content.columns, ensure_ascii=False)
    head = f"[The user sees {f'the table {title}' if table.title else 'a table'}, and can download it."
    rows, room = [], room - len(head) - len(columns) - 100
    for line in content.lines[:ROWS_FOR_CLAUDE]:
        text = line.decode().rstrip()
        if (room := room - len(text) - 1) < 0:
            break
        rows.append(text)
    if len(rows) == count:
        extent = "All are below." if count else ""
    else:
        extent = f"Only the first {len(rows)} are below." if rows else "None fits in this result."
    return "\n".join([f"{head} Rows: {count:,}. {extent}".strip() + "]", f"Columns: {columns}", *rows])


def rows(
    conversation_id: UUID, table: Json, order: Order | None = None, start: int = 0, stop: int | None = None
) -> Iterator[list[Cell]]:
    """Raises FileNotFoundError at once if the storage has lost them."""
    stored = stored_files.read(conversation_id, table["hash"])
    offsets = _offsets(conversation_id, table["hash"], *order) if order else None
    return table_rows.read(stored, len(table["columns"]), offsets, start, stop)


@lru_cache(maxsize=16)
def _offsets(conversation_id: UUID, hash: str, column: int, descends: bool) -> Sequence[int]:
    return table_rows.offsets_in_order(stored_files.read(conversation_id, hash), column, descends)
