import asyncio
import base64
import io
import itertools
import sqlite3
from collections import namedtuple
from contextlib import closing
from datetime import datetime
from decimal import Decimal

import pandas as pd
import pytest
from mcp.types import CallToolResult

from tools import File, Table, files, tables
from tools.encoding import Unwritable
from tools.mcp import content
from tools.results import returned

Point = namedtuple("Point", "x y")
SALES = pd.DataFrame({"city": ["A", "B"], "year": [1, 2], "sum": [5, 6]})


@pytest.mark.parametrize(
    ("given", "columns", "rows"),
    [
        ([{"a": 1}, {"b": 2, "a": 3}], ["a", "b"], [[1, None], [3, 2]]),
        ([Point(1, 2)], ["x", "y"], [[1, 2]]),
        ([[1], [2, 3]], ["1", "2"], [[1, None], [2, 3]]),
        ({"a": [1, 2], "b": [3]}, ["a", "b"], [[1, 3], [2, None]]),
        ({"a": 1}, ["key", "value"], [["a", 1]]),
        (["a"], ["value"], [["a"]]),
        ([], [], []),
        (SALES.city.value_counts(), ["city", "count"], [["A", 1], ["B", 1]]),
        (pd.Series([pd.Timedelta("36h"), pd.Interval(0, 2)]), ["value"], [["36:00:00"], ["(0, 2]"]]),
        (SALES[:0], ["city", "year", "sum"], []),
        (
            SALES.pivot_table(["sum"], "city", "year"),
            ["city", "sum / 1", "sum / 2"],
            [["A", 5, None], ["B", None, 6]],
        ),
        (
            [
                [
                    Decimal("1.50"),
                    float("nan"),
                    pd.NaT,
                    datetime.fromisoformat("2026-01-02T03:04"),
                    [1],
                    "\ud83d",
                ]
            ],
            list("123456"),
            [[1.5, None, None, "2026-01-02 03:04:00", "[1]", "\ufffd"]],
        ),
    ],
)
def test_what_a_table_takes(given, columns, rows):
    table = Table(given)
    assert (table.columns, table.rows) == (columns, rows)


@pytest.mark.parametrize("factory", [None, sqlite3.Row])
def test_a_cursor_is_read_before_it_closes_and_keeps_repeated_names(factory):
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = factory
        full, empty = (Table(database.execute(f"select 1 id, 2 id where {n}")) for n in (1, 0))
    assert (full.columns, full.rows, empty.columns) == (["id", "id"], [[1, 2]], ["id", "id"])


def test_a_queryset_from_an_async_tool_is_read_off_the_event_loop(owner, django_user_model):
    async def people():
        return Table(django_user_model.objects.values_list("username", "is_staff"))

    (table,) = returned(asyncio.run(people())).outputs
    assert (table.columns, table.rows) == (["username", "is_staff"], [["owner", False]])


def test_a_table_past_a_limit_is_refused_without_reading_on(monkeypatch):
    with pytest.raises(ValueError, match="500,000 rows"):
        Table(range(10**12))
    with pytest.raises(ValueError, match="1,000 columns"):
        Table([range(1001)])
    with pytest.raises(ValueError, match="1,000 columns"):
        Table(pd.DataFrame(columns=range(1001)))
    monkeypatch.setattr(tables, "LARGEST_TABLE", 1000)
    with pytest.raises(ValueError, match="1,000 bytes"):
        Table(itertools.count())


def test_what_is_no_table_is_named():
    with pytest.raises(Unwritable, match="not a str"):
        Table("a,b")
    with pytest.raises(Unwritable, match='Row 2 of the column "photo"'):
        Table([{"photo": None}, {"photo": b"\xff"}])
    assert "File inside another value" in returned({"file": File("a", name="a.txt")}).text


def test_what_a_file_takes(tmp_path):
    (path := tmp_path / "é.txt").write_bytes("é".encode())
    (written := io.BytesIO()).write("é".encode())
    with path.open("rb") as opened:
        given = [File(path), File(opened), File(written, name="é.txt"), File("é", name=path)]
    assert {(each.name, each.media_type, each.data) for each in given} == {
        ("é.txt", "text/plain", b"\xc3\xa9")
    }
    with pytest.raises(TypeError, match="needs a name"):
        File(b"a")
    with pytest.raises(TypeError, match="not a DataFrame"):
        File(SALES, name="a.xlsx")
    with pytest.raises(ValueError, match="limit of 50 MB"):
        File(bytes(50_000_001), name="big")


@pytest.mark.parametrize(
    ("name", "safe"),
    [
        ("../../etc/passwd", "passwd"),
        ("C:\\Users\\a\\b.csv", "b.csv"),
        ("Q1/Q2.csv", "Q1_Q2.csv"),
        ("a\r\nSet-Cookie: b", "a__Set-Cookie: b"),
        ("a\u202efdp.exe", "a_fdp.exe"),
        ("..", "file"),
        ("x" * 300 + ".csv", "x" * 179 + "…" + "x" * 16 + ".csv"),
    ],
)
def test_a_files_name_is_only_a_name(name, safe):
    assert File(b"", name=name).name == safe


def test_mcps_embedded_files_become_files(monkeypatch):
    def blob(uri, media_type, data):
        resource = {"uri": uri, "mimeType": media_type, "blob": base64.b64encode(data).decode()}
        return {"type": "resource", "resource": resource}

    monkeypatch.setattr(files, "LARGEST_FILE", 9)
    blocks = [
        blob("file:///out/b%C3%A1o.pdf?v=1", "application/pdf", b"%PDF"),
        blob("crm://reports/7", "text/csv; charset=latin-1", b"\xe9"),
        blob("crm://big", None, bytes(10)),
        {"type": "audio", "mimeType": "audio/wav", "data": "AAAA"},
    ]
    outcome = content.outcome(CallToolResult.model_validate({"content": blocks}), str)
    assert [(each.name, each.data) for each in outcome.outputs] == [
        ("báo.pdf", b"%PDF"),
        ("7.csv", b"\xe9"),
        ("audio.wav", bytes(3)),
    ]
    assert "big is over the limit" in outcome.text
