"""Answers to a server's question, and the clock while a person thinks."""

import asyncio

import pytest

from tools import ToolContext, forms
from tools.definition import Tool
from tools.execution import Executor
from tools.hosting import Host
from tools.schema.inputs import InvalidInput

TITLED = [{"const": "s", "title": "Small"}, {"const": "l", "title": "Large"}]


def answered(schema, text):
    return forms.content({"requestedSchema": {"properties": {"x": schema}, "required": ["x"]}}, text)["x"]


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({"type": "string"}, "12", "12"),
        ({"type": "string"}, '{"a": 1}', '{"a": 1}'),
        ({"type": "string"}, '{"x": "Huế"}', "Huế"),
        ({"type": "number"}, "1.5", 1.5),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "3", 3),
        ({"type": "boolean"}, "No", False),
        ({"type": "boolean", "default": False}, "{}", False),
        ({"type": "string", "oneOf": TITLED}, "Large", "l"),
        ({"type": "string", "enum": ["s"], "enumNames": ["Small"]}, "Small", "s"),
        ({"type": "array", "items": {"anyOf": TITLED}}, '{"x": ["s", "l"]}', ["s", "l"]),
        ({"type": "integer", "minimum": "one"}, "2", 2),
        (True, "anything", "anything"),
    ],
)
def test_an_answer_gets_its_fields_type(schema, text, value):
    assert answered(schema, text) == value


@pytest.mark.parametrize(
    ("schema", "text"),
    [
        ({"type": "integer"}, "1.5"),
        ({"type": "number"}, "NaN"),
        ({"type": "boolean"}, "maybe"),
        ({"type": "string", "format": "email"}, "lan"),
        ({"type": "string"}, '{"x": ""}'),
        ({"type": "array", "minItems": 1, "items": {"enum": ["a"]}}, '{"x": []}'),
    ],
)
def test_a_bad_answer_names_its_field(schema, text):
    with pytest.raises(InvalidInput, match="x"):
        answered(schema, text)


def test_the_time_that_a_person_takes_is_not_the_tools():
    async def think(need):
        await asyncio.sleep(0.5)
        return "yes"

    definition = {"name": "ask", "input_schema": {"type": "object"}}
    tool = Tool(definition, lambda _, context: context.on_question({}), is_blocking=False, is_remote=True)
    assert (
        asyncio.run(Executor(0.3, Host(100).run).run(tool, {}, ToolContext(on_question=think))).text == "yes"
    )
