"""A stored table: its record, what Claude is told of it, and its rows in any order."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from uuid import UUID

from chatapp.claude.blocks import Json
from chatapp.files import child_process, table_rows
from chatapp.files.table_rows import LONGEST_SHOWN, Order
from chatapp.models import stored_files
from tools import Table
from tools.tables import Cell, Number, cells_in, text_of
from tools.text import shorten

ROWS_FOR_CLAUDE = 100
LARGEST_SORTED_HERE = 100_000  # Bytes. A larger table is worth the start of a process.
CHILD_SECONDS = 600  # For sorting a table, or writing its file.


def page_size(width: int, is_long: bool) -> int:
    """Ten rows or a hundred, and fewer of a very wide table."""
    width = max(width, 1)
    if is_long:
        return max(1, min(100, 5_000 // width))
    return max(1, min(10, 1_000 // width))


def record(table: Table, hash: str) -> Json:
    """It holds the first page, so that showing a conversation reads no file."""
    content = table.read()
    width = len(content.columns)
    sample = [cells_in(line, width) for line in content.lines[: page_size(width, is_long=True)]]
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
    content = table.read()
    count = len(content.lines)
    columns = json.dumps(content.columns, ensure_ascii=False)
    name = "a table"
    if table.title:
        name = f"the table {json.dumps(table.title, ensure_ascii=False)}"
    head = f"[The user sees {name}, and can download it."
    room -= len(head) + len(columns) + 100
    rows = []
    for line in content.lines[:ROWS_FOR_CLAUDE]:
        text = line.decode().rstrip()
        room -= len(text) + 1
        if room < 0:
            break
        rows.append(text)
    head += f" Rows: {count:,}."
    if rows and len(rows) == count:
        head += " All are below."
    elif rows:
        head += f" Only the first {len(rows)} are below."
    elif count:
        head += " None fits in this result."
    return "\n".join([f"{head}]", f"Columns: {columns}", *rows])


def rows(
    conversation_id: UUID, table: Json, order: Order | None = None, start: int = 0, stop: int | None = None
) -> Iterator[list[Cell]]:
    """Raises FileNotFoundError at once if the storage has lost them."""
    stored = stored_files.read(conversation_id, table["hash"])
    offsets = _offsets(conversation_id, table["hash"], *order) if order else None
    return table_rows.read(stored, len(table["columns"]), offsets, start, stop)


@lru_cache(maxsize=16)
def _offsets(conversation_id: UUID, hash: str, column: int, descends: bool) -> Sequence[int]:
    stored = stored_files.read(conversation_id, hash)
    if len(stored) <= LARGEST_SORTED_HERE:
        return table_rows.offsets_in_order(stored, column, descends)
    offsets: Sequence[int] = child_process.call(
        "chatapp.files.table_rows:offsets_in_order", stored, column, descends, timeout=CHILD_SECONDS
    )
    return offsets
