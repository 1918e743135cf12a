import io
from datetime import date, datetime

import pytest
from openpyxl import load_workbook

from chatapp.files import spreadsheets
from tools.tables import Number


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("a long enough note;=1+1;", "a long enough note;'=1+1;"),
        ("a\n@SUM(1)", '"a\n\'@SUM(1)"'),
        ("a; - b\n- c", '"a; - b\n- c"'),
    ],
)
def test_no_formula_starts_where_an_excel_that_expects_semicolons_starts_a_cell(text, cell):
    assert spreadsheets.as_csv(["h"], [[text]]).decode("utf-8-sig") == f"h\r\n{cell}\r\n"


@pytest.mark.parametrize(
    "text",
    [
        *("007", "1/2", "3-1", "12E3", "SEPT2", "123456789012", "-", "--", "+", "\tIndented", "1;-2;-"),
        *("-5", "+84123", "+84 24 3825 1234", "-3%", "-$1,200.00", "-1.200,50 €", "-1e-7"),
    ],
)
def test_what_is_no_formula_stays_as_it_is(text):
    assert spreadsheets.as_text(text) == text


@pytest.mark.parametrize(
    "text", ["=A1", "\t=A1", "＝A1", "@SUM(1)", "+A1", "-A1", "--A1", "-2+3", "-1-1", "-$A$1"]
)
def test_a_formula_is_defused(text):
    assert spreadsheets.as_text(text) == f"'{text}"


def test_a_workbooks_cells_have_types_and_none_is_a_formula():
    texts = ["007", "1/2", "-", "=1+1", "#N/A", "2026-02-30", "1850-01-01", "2026-03-01 09:30:00+07:00"]
    texts += ["{=A1}", "<r>a & b</r>", "https://example.com", " padded ", "1900-01-01 10:00:00"]
    cases = [
        *((text, text, "s") for text in texts),
        (Number("-12"), -12, "n"),
        (Number("123456789012"), 123456789012, "n"),
        (Number("19.90"), 19.9, "n"),
        *((Number(text), text, "s") for text in (str(2**63), "1E+400")),
        (Number("3.33333333333333333333"), pytest.approx(10 / 3), "n"),
        (True, True, "b"),
        (None, None, "n"),
        ("2026-03-01", datetime.combine(date(2026, 3, 1), datetime.min.time()), "d"),
        ("2026-03-01 09:30:00", datetime.fromisoformat("2026-03-01 09:30"), "d"),
        ("bell\a", "bell_x0007_", "s"),
        ("x" * 40_000, "x" * 32_000 + "… [truncated]", "s"),
    ]
    data = spreadsheets.as_xlsx(["=h"], [[cell] for cell, _value, _type in cases])
    found = [(cell.value, cell.data_type) for cell in load_workbook(io.BytesIO(data)).active["A"]]
    assert found == [("=h", "s"), *((value, type_) for _cell, value, type_ in cases)]


@pytest.mark.parametrize("columns", [[], ["a", ""]])
def test_an_empty_table_is_a_workbook_too(columns):
    assert load_workbook(io.BytesIO(spreadsheets.as_xlsx(columns, []))).active.max_row == 1
