"""CSV and XLSX files that hold values as they are, and in which a spreadsheet runs nothing."""

import contextlib
import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from itertools import chain, islice
from typing import Any

from chatapp.conversations import amounts
from chatapp.conversations.table_rows import NUMBER
from tools.tables import Cell, Number, text_of

BOM = "\ufeff"  # Without it, Excel misreads UTF-8.
LONGEST_CELL = 32_000  # Excel takes 32,767 characters, and spills the rest into new cells.
EXACT_DIGITS = 15
_FORMULA_SIGNS = tuple("=+-@＝＋－＠")
_DASHES_OR_PHONE = re.compile(r"-+|[=+@]|\+[0-9 ]+")
# An Excel that expects semicolons starts a new cell after one, and after a line break even within quotes.
_INNER_FORMULA = re.compile(r"[;\r\n](?=\"?(?:[=@]|[-+]\S))(?![-+]+[0-9.,% ]*(?:[;\r\n]|$))")
_DATE = re.compile(r"(?!0|1[0-8])\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d{1,6})?)?", re.ASCII)  # From 1900.
# What XML can't hold is written as _x001B_, and so is an underscore that would be read as such an escape.
_NEEDS_ESCAPE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def as_text(value: object) -> str:
    """A cell of a CSV file. An apostrophe goes before a formula, and before nothing else."""
    text = _INNER_FORMULA.sub(r"\g<0>'", _fitted("" if value is None else str(value)))
    return f"'{text}" if _is_formula(text.strip()) else text


def as_csv(columns: Sequence[str], rows: Iterable[list[Cell]]) -> bytes:
    file = io.TextIOWrapper(data := io.BytesIO(), "utf-8-sig", newline="")
    writer = csv.writer(file)
    writer.writerow(map(as_text, columns))
    for row in rows:
        writer.writerow([cell if type(cell) is Number else as_text(text_of(cell)) for cell in row])
    file.flush()
    return data.getvalue()


def as_xlsx(columns: Sequence[str], rows: Iterable[list[Cell]]) -> bytes:
    from openpyxl import Workbook  # Here, because loading it would slow the start of every command.
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def typed(cell: Cell) -> Any:
        value = _typed(cell)
        if isinstance(value, str) and value.startswith(("=", "#")):  # It would be a formula, or an error.
            written = WriteOnlyCell(sheet, value)
            written.data_type = "s"
            return written
        if isinstance(value, int) and abs(value) >= 10**11:  # It would be shown as 1.23457E+11.
            written = WriteOnlyCell(sheet, value)
            written.number_format = "0"
            return written
        return value

    rows = iter(rows)
    first = list(islice(rows, 100))
    for number, cells in enumerate(zip(columns, *first, strict=True), 1):  # In a narrow one a date is ####.
        widest = max(len(text_of(cell)) for cell in cells)
        sheet.column_dimensions[get_column_letter(number)].width = min(max(widest + 2, 12), 60)
    sheet.freeze_panes = "A2"
    headings = [WriteOnlyCell(sheet, _escaped(name)) for name in columns]
    for heading in headings:
        heading.data_type, heading.font = "s", Font(name="Calibri", size=11, bold=True)
    sheet.append(headings)
    for row in chain(first, rows):
        sheet.append([typed(cell) for cell in row])
    book.save(data := io.BytesIO())
    return data.getvalue()


def _is_formula(text: str) -> bool:
    if not text.startswith(_FORMULA_SIGNS):
        return False
    return not (
        _DASHES_OR_PHONE.fullmatch(text) or NUMBER.fullmatch(text) or amounts.value_of(text) is not None
    )


def _fitted(text: str) -> str:
    """A cell that is too long is cut, and says so."""
    if len(text) > LONGEST_CELL // 2 and len(data := text.encode("utf-16-le")) > 2 * LONGEST_CELL:
        return data[: 2 * LONGEST_CELL].decode("utf-16-le", "ignore") + "… [truncated]"  # In Excel's units.
    return text


def _escaped(text: str) -> str:
    return _fitted(_NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text))


def _typed(cell: Cell) -> str | float | date | None:
    """A table stores a date as its ISO text, so such text is taken for one."""
    if not isinstance(cell, str):
        return cell
    if isinstance(cell, Number):
        return _number(cell)
    if found := _DATE.fullmatch(cell):
        with contextlib.suppress(ValueError):
            return datetime.fromisoformat(cell) if found[1] else date.fromisoformat(cell)
    return _escaped(cell)


def _number(text: str) -> str | float:
    """A spreadsheet keeps 15 digits. That does for an average, but it would change a long id."""
    whole = text.partition(".")[0]
    if len(whole.removeprefix("-")) > EXACT_DIGITS or not math.isfinite(float(text)):
        return _fitted(text)
    return int(text) if text.removeprefix("-").isdigit() else float(text)
