import pytest

from chatapp.exchange import spreadsheets


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("a long enough note;=1+1;", "a long enough note;'=1+1;"),
        ("a\n@SUM(1)", '"a\n\'@SUM(1)"'),
        ("a; - b\n- c", '"a; - b\n- c"'),
    ],
)
def test_no_formula_starts_where_an_excel_that_expects_semicolons_starts_a_cell(text, cell):
    assert spreadsheets.table(["h"], [[text]]).decode("utf-8-sig") == f"h\r\n{cell}\r\n"
