"""CSV that a spreadsheet opens without running or changing anything in it."""

import csv
import io
import re
from collections.abc import Iterable

from chatapp.conversations.tables import NUMBER
from tools.tables import Cell, Number, text_of

BOM = "\ufeff"  # Without it, Excel misreads UTF-8.
LONGEST_CELL = 32_000  # Excel takes 32,767 characters, and spills the rest into new cells.
EXACT_DIGITS = 15
_FORMULA_SIGNS = tuple("=+-@＝＋－＠")
_GROUPED = re.compile(r"-\d{1,3}(,\d{3}){1,4}(\.\d+)?", re.ASCII)  # A negative amount, such as -1,234.50.
# An Excel that expects semicolons starts a new cell after one, and after a line break even within quotes.
_INNER_FORMULA = re.compile(r"[;\r\n](?=\"?(?:[=@]|[-+]\S))")
# Text that Excel would take for a number or a date, and show as something else.
_MISREAD = re.compile(
    r"""
      -?0\d+(\.\d*)?                  # 007
    | \d{12,}                         # An id, shown as 1.23457E+11
    | \d+e\d+                         # A code, such as 12E3
    | \d\d?[-/]\d\d?                  # A range or a score
    | (jan|feb|mar|march|apr|may|jun|jul|aug|sep|sept|oct|nov|dec)-?\d\d?
    """,
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)


def as_text(value: object) -> str:
    """A cell that is never a formula. One that is too long is cut, and says so."""
    text = "" if value is None else str(value)
    if len(text) > LONGEST_CELL // 2 and len(data := text.encode("utf-16-le")) > 2 * LONGEST_CELL:
        text = data[: 2 * LONGEST_CELL].decode("utf-16-le", "ignore") + "… [truncated]"  # In Excel's units.
    is_formula = text.lstrip().startswith(_FORMULA_SIGNS) or text.startswith(("\t", "\r", "\n"))
    text = _INNER_FORMULA.sub(r"\g<0>'", text)
    return f"'{text}" if is_formula else text


def table(columns: Iterable[str], rows: Iterable[list[Cell]]) -> bytes:
    file = io.TextIOWrapper(data := io.BytesIO(), "utf-8-sig", newline="")
    writer = csv.writer(file)
    writer.writerow(map(_cell, columns))
    writer.writerows(map(_cell, row) for row in rows)
    file.flush()
    return data.getvalue()


def _cell(cell: Cell) -> str:
    """An apostrophe goes before whatever must stay text."""
    if type(cell) is Number and len(cell) <= EXACT_DIGITS:  # Most cells are settled here, or just below.
        return cell
    text = text_of(cell)
    if 12 < len(text) < 5_000 and text[0].isalpha() and not _INNER_FORMULA.search(text):
        return text
    if len(text) > 5_000:
        return as_text(text)
    if not isinstance(cell, Number) and _MISREAD.fullmatch(text.strip()):
        return f"'{text}"
    if _GROUPED.fullmatch(text):
        return text
    if not NUMBER.fullmatch(text) or text.startswith("+"):
        return as_text(text)
    return f"'{text}" if len(text.lstrip("-").partition(".")[0]) > EXACT_DIGITS else text
