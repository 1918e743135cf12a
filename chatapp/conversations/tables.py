"""A stored table: its record, what Claude is told of it, and its rows in any order."""

import heapq
import io
import json
import re
import unicodedata
from array import array
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from operator import itemgetter
from uuid import UUID

from chatapp.claude.blocks import Json
from chatapp.conversations import amounts
from chatapp.models import files
from tools import Table
from tools.pacing import paced
from tools.tables import Cell, Number, cells_in, text_of
from tools.text import shorten

ROWS_FOR_CLAUDE = 100
LONGEST_SHOWN = 300  # Characters of a cell on the page.
NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,4})?", re.ASCII)
_SORTED_AT_ONCE = 2_000  # list.sort() keeps the interpreter until it is done.
_DURATION = re.compile(r"(-?)(\d{1,12}):(\d\d):(\d\d(?:\.\d+)?)", re.ASCII)
_ACCENTS = re.compile("[\u0300-\u036f]")

Order = tuple[int, bool]  # A column's index, and whether it descends.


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
    file, width = io.BytesIO(files.read(conversation_id, table["hash"])), len(table["columns"])

    def line_at(offset: int) -> bytes:
        file.seek(offset)
        return file.readline()

    lines: Iterator[bytes] = islice(file, start, stop)
    if order:
        lines = map(line_at, _offsets(conversation_id, table["hash"], *order)[start:stop])
    return (cells_in(line, width) for line in paced(lines))


@lru_cache(maxsize=16)
def _offsets(conversation_id: UUID, hash: str, column: int, descends: bool) -> Sequence[int]:
    """Where each row starts in the file, in order. Equal rows keep their order, and empty cells come last."""
    texts, offsets, empty, offset = [], array("L"), array("L"), 0
    for line in paced(io.BytesIO(files.read(conversation_id, hash))):
        cell = cells_in(line, column + 1)[column]
        if text := text_of(cell).strip():
            texts.append(cell if isinstance(cell, Number) else text)
            offsets.append(offset)
        else:
            empty.append(offset)
        offset += len(line)
    mark, by_key = amounts.decimal_mark(paced(texts)), itemgetter(0)
    keyed = [(_sort_key(text, mark), offset) for text, offset in paced(zip(texts, offsets, strict=True))]
    runs = [keyed[start : start + _SORTED_AT_ONCE] for start in range(0, len(keyed), _SORTED_AT_ONCE)]
    for run in paced(runs):
        run.sort(key=by_key, reverse=descends)
    merged = heapq.merge(*runs, key=by_key, reverse=descends)
    return array("L", (offset for _key, offset in paced(merged))) + empty


def _sort_key(text: str, decimal_mark: str) -> tuple[bool, Decimal | str]:
    """Numbers, those held as text too, come before words. Words sort without case or accents."""
    if not isinstance(text, Number) and (amount := amounts.value_of(text, decimal_mark)) is not None:
        return False, amount
    if len(text) < 5_000 and NUMBER.fullmatch(text):
        return False, Decimal(text)
    if text in ("Infinity", "-Infinity"):
        return False, Decimal(text)
    if span := _DURATION.fullmatch(text):
        return False, Decimal("".join(span.groups()))  # 9:30:00 is 93000, and so comes before 10:00:00.
    folded = unicodedata.normalize("NFKD", text[:LONGEST_SHOWN].casefold())
    return True, _ACCENTS.sub("", folded).replace("đ", "d")
