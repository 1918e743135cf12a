import enum
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Literal

import pytest

from tests.support.definitions import tool_of
from tools import ToolContext, tool
from tools.definition import DefinitionError
from tools.schema.inputs import InvalidInput

SCHEMA = {
    "name": "get_time",
    "description": "Returns the time.",
    "input_schema": {"type": "object", "properties": {"date_format": {"type": "string"}}, "required": []},
}


class Size(enum.Enum):
    SMALL = "small"


@dataclass
class Stop:
    day: date
    size: Size


@tool
def book(city: str, stops: list[Stop], context: ToolContext, json: Literal[1, 2] = 1):
    """Book a trip.

    Args:
        city: Where to go.

    Returns:
        The booking.
    """
    return {"city": city, "stops": stops, "json": json, "context": context}


def test_the_definition_comes_from_the_signature_and_docstring():
    definition = tool_of(book).definition
    assert (definition["name"], definition["description"]) == (
        "book",
        "Book a trip.\n\nReturns:\n    The booking.",
    )
    assert definition["input_schema"]["properties"]["city"] == {
        "description": "Where to go.",
        "type": "string",
    }
    assert list(definition["input_schema"]["properties"]) == ["city", "stops", "json"]
    assert definition["input_schema"]["required"] == ["city", "stops"]


def test_the_function_can_still_be_called():
    assert book("Huế", [], ToolContext())["city"] == "Huế"


def test_input_arrives_as_the_annotated_types_with_the_context():
    context = ToolContext(tool_use_id="toolu_1")
    given = {"city": "Huế", "stops": [{"day": "2026-01-02", "size": "small"}]}
    assert tool_of(book).call(given, context) == {
        "city": "Huế",
        "stops": [Stop(date(2026, 1, 2), Size.SMALL)],
        "json": 1,
        "context": context,
    }


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"stops": []}, "'city' is a required"),
        ({"city": 3, "stops": []}, "city: 3 is not of type 'string'"),
        ({"city": "x", "stops": [], "context": {}}, "'context' was unexpected"),
        ({"city": "x", "stops": [{"day": "soon", "size": "small"}]}, "stops.0.day: "),
        ({"city": ["x" * 9000], "stops": []}, "is not of type 'string'"),
    ],
)
def test_wrong_input_names_the_argument(given, named):
    with pytest.raises(InvalidInput, match=named):
        tool_of(book).call(given, ToolContext())


def test_a_hand_written_schema_is_used_unchanged():
    made = tool_of(tool(schema=SCHEMA)(lambda date_format="%H": date_format))
    assert made.definition == SCHEMA
    assert made.call({}, ToolContext()) == "%H"
    with pytest.raises(InvalidInput, match="date_format"):
        made.call({"date_format": 1}, ToolContext())


def undocumented(a: int): ...


def starred(*values: int):
    """Add."""


def opaque(value: Exception):
    """Take."""


def unresolved(value: "Missing"):  # noqa: F821
    """Take."""


def yielding():
    """Yield."""
    yield


def plain(date_format):
    """Take."""


@pytest.mark.parametrize(
    ("function", "options", "fault"),
    [
        (undocumented, {}, "needs a docstring"),
        (starred, {}, '"values" can\'t be passed'),
        (opaque, {}, "can't be described"),
        (unresolved, {}, "Missing"),
        (yielding, {}, "not yield"),
        (plain, {"timeout": 0}, "timeout"),
        (plain, {"timeout": True}, "timeout"),
        (plain, {"timeout": "60"}, "timeout"),
        (plain, {"needs_approval": None}, "needs_approval must be True, False or"),
        (plain, {"read_only": "false"}, "read_only must be True or False, but its type is str"),
        (plain, {"background": 600}, "background must be True or False"),
        (plain, {"schema": Stop}, "its schema must be a ToolParam"),
        (plain, {"secrets": "CRM_TOKEN"}, "its secrets must be a list"),
        (
            plain,
            {"schema": {**SCHEMA, "allowed_callers": ["direct", "code_execution_20260120"]}},
            "allowed_callers",
        ),
        (plain, {"schema": {**SCHEMA, "name": "a.b"}}, 'name "a.b"'),
        (plain, {"schema": SCHEMA["input_schema"]}, '"properties" is not a key'),
        (plain, {"schema": {"input_schema": {"type": "array"}}}, '"type": "object"'),
        (plain, {"schema": {"input_schema": {"properties": {"date_format": {"pattern": "("}}}}}, "regex"),
        (plain, {"schema": {"input_schema": {"type": "object", "required": 1}}}, "not valid JSON Schema"),
        (plain, {"schema": {"input_schema": {"type": "object"}}}, 'lacks the parameter "date_format"'),
        (undocumented, {"schema": SCHEMA}, 'no parameter for "date_format"'),
    ],
)
def test_a_bad_definition_names_the_tool_and_the_fault(function, options, fault):
    with pytest.raises(DefinitionError, match=f'Tool "{function.__name__}".*{fault}'):
        tool_of(tool(**options)(function))


def test_an_option_without_its_name_is_refused():
    with pytest.raises(TypeError, match="takes options by name"):
        tool("lookup")


def test_direct_calls_may_be_allowed_explicitly():
    schema = {**SCHEMA, "allowed_callers": ["direct"]}
    assert tool_of(tool(schema=schema)(plain)).definition == schema


@dataclass
class Window:
    days: int = 7
    tags: list[str] = field(default_factory=list)


@tool
def find(words: str, tag: str = None, size: Size = Size.SMALL, most: int | None = 5, within: Window = None):  # noqa: RUF013
    """Find notes."""
    return [tag, size, most, within]


def test_null_means_the_default_unless_the_parameter_takes_none():
    given = {"words": "rent", "tag": None, "size": None, "most": None, "within": {"days": None, "tags": None}}
    assert tool_of(find).call(given, ToolContext()) == [None, Size.SMALL, None, Window(7, [])]
    by_hand = tool_of(tool(schema=SCHEMA)(lambda date_format="%H": date_format))
    assert by_hand.call({"date_format": None}, ToolContext()) == "%H"
    with pytest.raises(InvalidInput, match="words: None is not of type 'string'"):
        tool_of(find).call({"words": None}, ToolContext())


def test_null_for_an_mcp_tool_is_dropped_only_where_a_default_is_stated():
    properties = {"assignee": {"type": "string"}, "page": {"type": "integer", "default": 1}}
    definition = {"input_schema": {"type": "object", "properties": properties}}
    remote = replace(tool_of(find), definition=definition, is_remote=True)
    assert remote.arguments({"page": None}) == {}
    with pytest.raises(InvalidInput, match="assignee: None"):
        remote.arguments({"assignee": None})
