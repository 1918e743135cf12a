"""The tools as plain functions: no server, no Django and no model."""

import io
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import openpyxl
import pytest
from PIL import Image

from tools import File, Table, ToolContext
from tools.context import Attachment

from . import assistant, queries, sample_data
from .spreadsheets import workbook_of

FOREVER = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"


@pytest.fixture(autouse=True)
def small_database(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    monkeypatch.setattr(sample_data, "ORDERS", 300)
    monkeypatch.setattr(assistant, "PATH", tmp_path / "orders.sqlite3")
    monkeypatch.chdir(tmp_path)
    with closing(sample_data.open_database(assistant.PATH)) as database:
        monkeypatch.setattr(assistant, "database", database)
        yield


def rows_of(sql: str) -> list[list[Any]]:
    table = assistant.run_sql(sql, "Title")
    assert isinstance(table, Table)
    return table.rows


def test_a_query_gives_a_table() -> None:
    assert "days_late INTEGER" in assistant.describe_database()
    assert rows_of("SELECT count(*), min(ordered_on), 'Huế' FROM orders") == [[300, "2026-01-01", "Huế"]]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("DELETE FROM orders", "not authorized"),
        ("WITH x AS (SELECT 1) UPDATE orders SET dollars = 0 RETURNING id", "not authorized"),
        ("SELECT 1; DROP TABLE orders", "one statement"),
        ("ATTACH 'copy.db' AS other", "not authorized"),
        ("VACUUM INTO 'copy.db'", "authoriz"),
        ("PRAGMA hard_heap_limit = 0", "not authorized"),
        ("SELECT nothing_here FROM orders", "no such column"),
        ("SELECT id, id FROM orders", "a name of its own"),
        ("SELECT length(randomblob(900000000))", "too much memory"),
        (f"{FOREVER} SELECT hex(zeroblob(50000)) FROM n", "too large"),
    ],
)
def test_other_sql_is_refused_with_the_cause(sql: str, message: str) -> None:
    with pytest.raises(ValueError, match=message):
        assistant.run_sql(sql, "Title")
    assert assistant.fetch("SELECT count(*) AS kept FROM orders WHERE dollars > 0") == [{"kept": 300}]
    assert not Path("copy.db").exists()


@pytest.mark.parametrize(
    "sql", [f"{FOREVER} SELECT count(*) FROM n", "SELECT instr(hex(zeroblob(9e6)), hex(zeroblob(4e6)) || 1)"]
)
def test_an_endless_query_is_stopped(sql: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(queries, "SECONDS", 0.2)
    with pytest.raises(ValueError, match="took too long"):
        assistant.run_sql(sql, "Title")


def test_a_workbook_keeps_numbers_as_numbers_and_formulas_as_text() -> None:
    file = assistant.export_workbook("SELECT 2.5 AS a, '=1+1' AS b", "sums")
    assert isinstance(file, File)
    cells = openpyxl.load_workbook(io.BytesIO(file.data)).active[2]
    assert [(cell.value, cell.data_type) for cell in cells] == [(2.5, "n"), ("=1+1", "s")]


def test_a_chart_has_bars_in_proportion() -> None:
    picture = Image.open(io.BytesIO(assistant.draw_chart("VALUES ('a', 4), ('b', 1)", "Title").data))
    blue = (0x5B, 0x7F, 0xC7)
    bars = [sum(picture.getpixel((x, y)) == blue for x in range(picture.width)) for y in (128, 184)]
    assert bars[0] / bars[1] == pytest.approx(4, abs=0.1)
    with pytest.raises(ValueError, match="a label and then a number"):
        assistant.draw_chart("VALUES ('a', 'b')", "Title")


@pytest.mark.parametrize(
    "file",
    [
        Attachment(b"Note;Order\r\nWet, torn;1001\r\n\r\n;7\r\n", name="claims.csv"),
        Attachment(workbook_of([("Claims", [{"Order": 1001}, {"Order": 7}])]), name="claims.xlsx"),
    ],
    ids=["csv", "xlsx"],
)
def test_attached_orders_are_looked_up(file: Attachment) -> None:
    context = ToolContext(files=[file])
    summary, table = assistant.look_up_orders(file.name, "Order", context)
    assert isinstance(table, Table)
    assert summary == "Found 1 of 2 orders."
    assert [row[2] for row in table.rows] == [rows_of("SELECT carrier FROM orders LIMIT 1")[0][0], None]
    with pytest.raises(ValueError, match="no column 'Id'"):
        assistant.look_up_orders(file.name, "Id", context)


def test_one_call_credits_once() -> None:
    context = ToolContext(user=SimpleNamespace(username="admin"), tool_use_id="toolu_1")
    for _ in range(2):
        assistant.credit_customer("Foxmere Cycles", 50, "Late", context)
    assert rows_of("SELECT dollars, approved_by FROM credits") == [[50, "admin"]]


def test_statements_hold_every_order_and_report_progress() -> None:
    shown: list[str] = []
    file = assistant.build_statements(ToolContext(on_progress=shown.append))
    assert sum(sheet.max_row - 1 for sheet in openpyxl.load_workbook(io.BytesIO(file.data))) == 300
    assert shown[-2:] == ["29 of 30 customers", "Saving the workbook"]
