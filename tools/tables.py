"""A table that a tool hands to the user. Its rows are kept as JSON Lines: an array of cells for each."""

import asyncio
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from tools import rows as reading
from tools.encoding import ForTheUser
from tools.text import clean, shorten

MOST_ROWS = 500_000
MOST_COLUMNS = 1_000
LARGEST_TABLE = 50_000_000  # Bytes, as stored.


class Number(str):
    """A stored number, with its digits as they were written."""

    __slots__ = ()


Cell = str | bool | None

_DECODER = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=str)


@dataclass(frozen=True)
class Content:
    columns: list[str]
    lines: list[bytes]  # A row that came before a column's first value lacks that cell.


class Table(ForTheUser):
    """Rows for the user to sort, page through and download. A tool may return one, alone or in a list.

    `rows` is a DataFrame, a cursor, a QuerySet of values, or any iterable of dicts, records or lists.
    """

    def __init__(self, rows: Any, title: str = "") -> None:
        self.title = shorten(" ".join(clean(str(title or "")).split()), 200)
        self._given = rows
        self._content: Content | None = None
        # An event loop must not wait for the rows, but a cursor may be closed once the tool has returned.
        if isinstance(rows, Iterator) or hasattr(type(rows), "execute") or not _is_on_an_event_loop():
            self.read()

    def __repr__(self) -> str:
        return f"<Table {self.title}>"

    def plain(self) -> "Table":
        """A copy that is no subclass."""
        table = Table.__new__(Table)
        table.title = self.title
        table._given = None
        table._content = self.read()
        return table

    @property
    def columns(self) -> list[str]:
        return self.read().columns

    @property
    def rows(self) -> list[list[Any]]:
        """As JSON values, for a tool's tests."""
        rows = map(json.loads, self.read().lines)
        return [row + [None] * (len(self.columns) - len(row)) for row in rows]

    def read(self) -> Content:
        """Raises ValueError past a limit, and `Unwritable` for what a table can't hold."""
        if self._content is None:
            self._content = _content_of(self._given)
            self._given = None
        return self._content


def cells_in(line: bytes, width: int) -> list[Cell]:
    cells: list[Cell] = _DECODER.decode(line.decode())
    return cells + [None] * (width - len(cells))


def text_of(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell.replace("\0", "\ufffd")
    return "" if cell is None else json.dumps(cell)


def _content_of(given: Any) -> Content:
    if reading.is_query(given):
        given = given.all()[: MOST_ROWS + 1]  # Iterating it would load it whole.
    elif hasattr(type(given), "__len__") and not isinstance(given, str | bytes):
        _require_at_most(len(given), MOST_ROWS, "rows")
    reader = reading.Reader(given)
    lines = []
    size = 0
    for line in _encoded(reader.lines()):
        lines.append(line)
        size += len(line)
        _require_at_most(len(lines), MOST_ROWS, "rows")
        _require_at_most(len(reader.columns), MOST_COLUMNS, "columns")
        _require_at_most(size, LARGEST_TABLE, "bytes")
    _require_at_most(len(reader.columns), MOST_COLUMNS, "columns")  # A table with no rows has them too.
    return Content([shorten(clean(name), 1_000) for name in reader.columns], lines)


def _encoded(lines: Iterable[str]) -> Iterator[bytes]:
    for line in lines:
        try:
            yield f"{line}\n".encode()
        except UnicodeEncodeError:
            yield clean(f"{line}\n").encode()


def _require_at_most(count: int, most: int, unit: str) -> None:
    if count > most:
        raise ValueError(f"The table is over the limit of {most:,} {unit}. Return less of it.")


def _is_on_an_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
