"""The rows in a stored table's bytes, in any order. No Django, since a child process reads them too."""

import io
import re
import unicodedata
from array import array
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice

from chatapp.files import amounts
from tools.tables import Cell, Number, cells_in, text_of

LONGEST_SHOWN = 300  # Characters of a cell on the page.
NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,4})?", re.ASCII)
_DURATION = re.compile(r"(-?)(\d{1,12}):(\d\d):(\d\d(?:\.\d+)?)", re.ASCII)
_ACCENTS = re.compile("[\u0300-\u036f]")

Order = tuple[int, bool]  # A column's index, and whether it descends.


def read(
    stored: bytes, width: int, offsets: Sequence[int] | None, start: int = 0, stop: int | None = None
) -> Iterator[list[Cell]]:
    """With no `offsets`, in the order in which they were stored."""
    file = io.BytesIO(stored)

    def line_at(offset: int) -> bytes:
        file.seek(offset)
        return file.readline()

    lines: Iterator[bytes] = islice(file, start, stop)
    if offsets is not None:
        lines = map(line_at, offsets[start:stop])
    return (cells_in(line, width) for line in lines)


def offsets_in_order(stored: bytes, column: int, descends: bool) -> Sequence[int]:
    """Where each row starts in the file, in order. Equal rows keep their order, and empty cells come last."""
    filled: list[tuple[str, int]] = []
    empty = array("L")
    offset = 0
    for line in io.BytesIO(stored):
        cell = cells_in(line, column + 1)[column]
        text = text_of(cell).strip()
        if isinstance(cell, Number):
            filled.append((cell, offset))
        elif text:
            filled.append((text, offset))
        else:
            empty.append(offset)
        offset += len(line)
    mark = amounts.decimal_mark(text for text, _offset in filled)
    filled.sort(key=lambda row: _sort_key(row[0], mark), reverse=descends)
    return array("L", (offset for _text, offset in filled)) + empty


def _sort_key(text: str, decimal_mark: str) -> tuple[bool, Decimal | str]:
    """Numbers, those held as text too, come before words. Words sort without case or accents."""
    if not isinstance(text, Number):
        amount = amounts.value_of(text, decimal_mark)
        if amount is not None:
            return False, amount
    if len(text) < 5_000 and NUMBER.fullmatch(text):
        return False, Decimal(text)
    if text in ("Infinity", "-Infinity"):
        return False, Decimal(text)
    if span := _DURATION.fullmatch(text):
        return False, Decimal("".join(span.groups()))  # 9:30:00 is 93000, and so comes before 10:00:00.
    folded = unicodedata.normalize("NFKD", text[:LONGEST_SHOWN].casefold())
    return True, _ACCENTS.sub("", folded).replace("đ", "d")
