"""CSV and XLSX files that hold values as they are, and in which a spreadsheet runs nothing."""

import contextlib
import csv
import gzip
import io
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import chain, islice

from chatapp.files import amounts, table_rows
from chatapp.files.table_rows import NUMBER
from tools.tables import Cell, Number, text_of

BOM = "\ufeff"  # Without it, Excel misreads UTF-8.
LONGEST_CELL = 32_000  # Excel takes 32,767 characters, and spills the rest into new cells.
EXACT_DIGITS = 15
_FORMULA_SIGNS = tuple("=+-@＝＋－＠")
_DASHES_OR_PHONE = re.compile(r"-+|[=+@]|\+[0-9 ]+")
# An Excel that expects semicolons starts a new cell after one, and after a line break even within quotes.
_INNER_FORMULA = re.compile(r"[;\r\n](?=\"?(?:[=@]|[-+]\S))(?![-+]+[0-9.,% ]*(?:[;\r\n]|$))")
# From March 1900 on. Spreadsheets have no earlier dates, or disagree about them.
_DATE = re.compile(r"(?!0|1[0-8]|1900-0[12])\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d{1,6})?)?", re.ASCII)


@dataclass(frozen=True)
class TableFile:
    """Which file to make of a stored table."""

    columns: tuple[str, ...]
    order: table_rows.Order | None
    suffix: str  # csv or xlsx
    is_gzipped: bool = False


def write(file: TableFile, stored: bytes) -> bytes:
    offsets = None
    if file.order:
        offsets = table_rows.offsets_in_order(stored, *file.order)
    rows = table_rows.read(stored, len(file.columns), offsets)
    if file.suffix == "xlsx":
        return as_xlsx(file.columns, rows)
    data = as_csv(file.columns, rows)
    if file.is_gzipped:
        return gzip.compress(data, 6)
    return data


def as_text(value: object) -> str:
    """A cell of a CSV file. An apostrophe goes before a formula, and before nothing else."""
    text = _INNER_FORMULA.sub(r"\g<0>'", _fitted("" if value is None else str(value)))
    return f"'{text}" if _is_formula(text.strip()) else text


def as_csv(columns: Sequence[str], rows: Iterable[list[Cell]]) -> bytes:
    data = io.BytesIO()
    file = io.TextIOWrapper(data, "utf-8-sig", newline="")
    writer = csv.writer(file)
    writer.writerow(map(as_text, columns))
    for row in rows:
        writer.writerow([cell if type(cell) is Number else as_text(text_of(cell)) for cell in row])
    file.flush()
    return data.getvalue()


def as_xlsx(columns: Sequence[str], rows: Iterable[list[Cell]]) -> bytes:
    from xlsxwriter import Workbook  # Here, because loading it would slow the start of every command.

    data = io.BytesIO()
    book = Workbook(data, {"constant_memory": True})
    sheet = book.add_worksheet("Sheet")
    bold = book.add_format({"bold": True})
    whole = book.add_format({"num_format": "0"})
    formats: dict[type, object] = {
        date: book.add_format({"num_format": "yyyy-mm-dd"}),
        datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
    }
    rows = iter(rows)
    first = list(islice(rows, 100))
    for column, cells in enumerate(zip(columns, *first, strict=True)):  # In a narrow one a date is ####.
        widest = max(len(text_of(cell)) for cell in cells)
        sheet.set_column(column, column, min(max(widest + 2, 12), 60))
        sheet.write_string(0, column, _fitted(columns[column]), bold)
    sheet.freeze_panes(1, 0)
    for number, row in enumerate(chain(first, rows), 1):
        for column, value in enumerate(map(_typed, row)):
            if isinstance(value, str):  # write() would take some for formulas or links.
                sheet.write_string(number, column, value)
            elif isinstance(value, int) and abs(value) >= 10**11:  # It would be shown as 1.23457E+11.
                sheet.write_number(number, column, value, whole)
            else:
                sheet.write(number, column, value, formats.get(type(value)))
    book.close()
    return data.getvalue()


def _is_formula(text: str) -> bool:
    if not text.startswith(_FORMULA_SIGNS):
        return False
    return not (
        _DASHES_OR_PHONE.fullmatch(text) or NUMBER.fullmatch(text) or amounts.value_of(text) is not None
    )


def _fitted(text: str) -> str:
    """A cell that is too long is cut, and says so."""
    if len(text) <= LONGEST_CELL // 2:
        return text
    data = text.encode("utf-16-le")  # Excel counts in units of UTF-16, of which an emoji takes two.
    if len(data) <= 2 * LONGEST_CELL:
        return text
    return data[: 2 * LONGEST_CELL].decode("utf-16-le", "ignore") + "… [truncated]"


def _typed(cell: Cell) -> str | float | date | None:
    """A table stores a date as its ISO text, so such text is taken for one."""
    if not isinstance(cell, str):
        return cell
    if isinstance(cell, Number):
        return _number(cell)
    if found := _DATE.fullmatch(cell):
        with contextlib.suppress(ValueError):
            if found[1]:
                return datetime.fromisoformat(cell)
            return date.fromisoformat(cell)
    return _fitted(cell)


def _number(text: str) -> str | float:
    """A spreadsheet keeps 15 digits. That does for an average, but it would change a long id."""
    whole = text.partition(".")[0]
    if len(whole.removeprefix("-")) > EXACT_DIGITS or not math.isfinite(float(text)):
        return _fitted(text)
    return int(text) if text.removeprefix("-").isdigit() else float(text)
