import asyncio
import email
import io
import ipaddress
import itertools
import json
import sqlite3
from collections import namedtuple
from decimal import Decimal
from pathlib import PurePosixPath
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pydantic
import pytest
from django.contrib.auth.models import Group
from django.utils.datastructures import MultiValueDict
from django.utils.translation import gettext_lazy

from tests.support.definitions import tool_of
from tools import Image, ToolContext, tool
from tools.execution import Executor
from tools.hosting import Host
from tools.results import returned

SALES = pd.DataFrame(
    {"town": ["A", "A", None], "day": pd.to_datetime(["2026-01-02", "2026-02-03", None]), "sum": [1, 2, 3]}
)


class Report(pydantic.BaseModel, arbitrary_types_allowed=True):
    key: pydantic.SecretStr
    values: np.ndarray


def query(sql, row_factory=None):
    database = sqlite3.connect(":memory:")
    database.row_factory = row_factory
    return database.execute(sql)


def written(text):
    file = io.StringIO()
    file.write(text)
    return file


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (
            pd.DataFrame({"n": range(100), "t": ["x" * 99] * 100}),
            [{"n": n, "t": "x" * 99} for n in range(100)],
        ),
        (SALES.tail(1), [{"index": 2, "town": None, "day": None, "sum": 3}]),
        (SALES.groupby("town")[["sum"]].sum(), [{"town": "A", "sum": 3}]),
        (SALES.groupby(["town", "sum"]).count(), [{"town": "A", "sum": n, "day": 1} for n in (1, 2)]),
        (SALES.groupby(SALES.day.dt.to_period("M"))["sum"].sum(), {"2026-01": 1, "2026-02": 2}),
        (pd.cut(pd.Series([1]), [0, 5]), [{"left": 0, "right": 5, "closed": "right"}]),
        (pd.DataFrame([[1, 2]], columns=["id", "id"]), [[["id", 1], ["id", 2]]]),
        (SALES[["day"]].to_dict("records")[1:], [{"day": "2026-02-03T00:00:00"}, {"day": None}]),
        (pd.Series([1, None], dtype="Int64"), [1, None]),
        (SALES[["sum"]].dtypes, {"sum": "int64"}),
        (SALES[["town", "sum"]].head(1).groupby("town"), [["A", [{"town": "A", "sum": 1}]]]),
        (ipaddress.ip_network("10.0.0.0/8"), "10.0.0.0/8"),
        (pd.Timedelta(days=1), "P1DT0H0M0S"),
        (np.arange(2000), list(range(2000))),
        (
            {np.int64(3): np.bool_(False), "x": np.float32(0.5), "s": np.str_("a")},
            {"3": False, "x": 0.5, "s": "a"},
        ),
        (np.array(["2026-01-02", "NaT"], dtype="datetime64[ns]"), ["2026-01-02T00:00:00.000000000", None]),
        (np.array([(1, 2.5)], dtype=[("a", int), ("b", float)]), [{"a": 1, "b": 2.5}]),
        (query("select 1 as id, 'tea' as name", sqlite3.Row).fetchall(), [{"id": 1, "name": "tea"}]),
        (query("select 1 as id, 2 as id", sqlite3.Row).fetchone(), [["id", 1], ["id", 2]]),
        (query("select 1 as id"), [{"id": 1}]),
        (namedtuple("Pin", "x y")(1, SimpleNamespace(z=Decimal("NaN"))), {"x": 1, "y": {"z": "NaN"}}),
        ({1: "number", "1": "text"}, [["1", "number"], ["1", "text"]]),
        ([(n * n for n in range(3)), {"a": 1}.keys(), range(2)], [[0, 1, 4], ["a"], [0, 1]]),
        ([gettext_lazy("Copy"), written("a,b\n")], ["Copy", "a,b\n"]),
        (Report(key="hidden", values=np.arange(2)), {"key": "**********", "values": [0, 1]}),
    ],
    ids=itertools.count(),
)
def test_a_value_arrives_whole_as_json(value, expected):
    outcome = returned(value)
    assert outcome.state == "success", outcome.text
    assert json.dumps(json.loads(outcome.text)) == json.dumps(expected)


@pytest.mark.parametrize(
    ("value", "named"),
    [
        ({"a": [object()]}, "type object"),
        (ValueError("Returned, not raised"), "type ValueError"),
        (ElementTree.fromstring("<a b='c'>text</a>"), "type Element"),
        (Group(name="Staff"), "type Group. For a QuerySet, return its .values()"),
        (Report(key="", values=np.array([object()])), "type object"),
        (b"PK\x03\x04" + bytes(range(256)) * 100, "25,604 bytes that are not UTF-8 text"),
        ({"chart": Image(b"\x89PNG")}, "alone or in a list"),
        (10**5000, "can't be written"),
    ],
    ids=itertools.count(),
)
def test_what_cant_be_written_is_an_error_that_names_it(value, named):
    outcome = returned(value)
    assert outcome.state == "error"
    assert named in outcome.text


def run(function):
    schema = {"description": "A test.", "input_schema": {}}
    return asyncio.run(
        Executor(10, Host(1000).run).run(tool_of(tool(schema=schema)(function)), {}, ToolContext())
    )


def test_a_queryset_is_whole_even_from_an_async_tool(transactional_db):
    async def groups():
        return Group.objects.order_by("pk").values_list("name", flat=True)

    Group.objects.bulk_create(Group(name=str(number)) for number in range(30))
    assert json.loads(run(groups).text) == [str(number) for number in range(30)]


def test_encoding_stops_at_the_limit():
    def endless():
        return ({"n": number} for number in itertools.count())

    assert 1000 < len(run(endless).text) < 1020


def test_an_iterable_that_fails_midway_is_an_error():
    def halves():
        return (1 / number for number in (2, 0))

    assert run(halves).text == "Error: division by zero"


def test_an_image_of_a_path_is_an_error():
    def chart():
        return Image("chart.png")

    assert "bytes of a file, not a str" in run(chart).text


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (pd.DataFrame({"town": ["A"]}).astype("string").dtypes, {"town": "string"}),
        (pd.read_csv(io.StringIO("town,sum\nA,1")).dtypes, {"town": "str", "sum": "int64"}),
        (pd.DataFrame({"sum": [1]}).astype("Int64").dtypes, {"sum": "Int64"}),
        (MultiValueDict({"tag": ["a", "b"]}), {"tag": ["a", "b"]}),
        (PurePosixPath("/srv/report.txt"), "/srv/report.txt"),
    ],
)
def test_column_types_repeated_keys_and_paths_are_written_whole(value, expected):
    assert json.loads(returned(value).text) == expected


@pytest.mark.parametrize(
    ("value", "name"),
    [
        (email.message_from_string("Subject: Hi\n\nThe body"), "email.message.Message"),
        (pydantic.create_model("Download", data=bytes)(data=b"\xff\xd8"), "Download"),
    ],
)
def test_a_mail_or_a_model_with_binary_bytes_is_an_error_that_says_the_tool_ran(value, name):
    outcome = returned(value)
    assert outcome.text.startswith("Error: The tool ran")
    assert name in outcome.text
