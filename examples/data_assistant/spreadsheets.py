"""Writing a workbook, and reading the user's."""

import csv
import io
from collections.abc import Iterable
from typing import Any

import openpyxl

from tools.context import Attachment

from .queries import Row


def workbook_of(sheets: Iterable[tuple[str, list[Row]]]) -> bytes:
    workbook = openpyxl.Workbook()
    saved = io.BytesIO()
    workbook.remove(workbook.active)
    for title, rows in sheets:
        sheet = workbook.create_sheet(title)
        sheet.freeze_panes = "A2"
        for values in [list(rows[0]), *(list(row.values()) for row in rows)]:
            sheet.append(values)
        for column in sheet.columns:
            sheet.column_dimensions[column[0].column_letter].width = 22
            for cell in column:
                if cell.data_type == "f":  # Text that starts with "=" must not run in Excel.
                    cell.data_type = "s"
    workbook.save(saved)
    return saved.getvalue()


def column_of(file: Attachment, heading: str) -> list[str]:
    """The filled cells under a heading in the first row of a CSV file, or of a workbook's first sheet."""
    rows: list[Any]
    if file.media_type.endswith("spreadsheetml.sheet"):
        workbook = openpyxl.load_workbook(io.BytesIO(file.read()), read_only=True, data_only=True)
        rows = list(workbook.worksheets[0].values)
    else:
        text = file.text()  # Decoded by Tooltrail, whichever encoding Excel saved it in.
        delimiter = max(",;\t", key=text.partition("\n")[0].count)
        rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))
    headings, *body = [["" if cell is None else str(cell).strip() for cell in row] for row in rows or [[]]]
    if heading not in headings:
        raise ValueError(f"{file.name} has no column {heading!r}. Its first row is {headings}.")
    index = headings.index(heading)
    return [row[index] for row in body if index < len(row) and row[index]]
