"""Whatever a tool's signature or schema, the API takes its definition, and it gets its own arguments."""

import json
import keyword
import unicodedata
from urllib.parse import quote

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import rules
from tests.support.definitions import called, tool_of
from tools import tool
from tools.definition import Tool, as_offered
from tools.mcp.definitions import describe
from tools.schema import drafts, inputs
from tools.schema.inputs import InvalidInput

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
DRAFTS = {
    4: "http://json-schema.org/draft-04/schema#",
    7: "http://json-schema.org/draft-07/schema#",
    2020: "https://json-schema.org/draft/2020-12/schema",
}
ODD_NAMES = [
    "$limit",
    "limit",
    "ids[]",
    "ids",
    "số_lượng",
    "so_luong",
    "x" * 70,
    "x" * 71,
    "数量",
    "名前",
    "a/b~",
]
ODD_NAMES += ["", " ", "items", "properties", "required", "definitions", "$ref", "id", "type", "field"]
NAMES = st.sampled_from(ODD_NAMES) | st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=6)


def remote(schema):
    found = describe("server", "tool", "A tool.", schema)
    assert found.problem == ""
    return Tool(found.definition, lambda arguments, context: arguments, is_blocking=False)


def offered(made):
    definition = as_offered(made.definition)
    rules.check({"messages": [{"role": "user", "content": "Hi"}], "tools": [definition]}, {})
    return definition["input_schema"]


def as_claude_writes(value, schema, root):
    """`value` under the names that the offered schema shows. It knows a renamed property by its title."""
    while "$ref" in schema or "anyOf" in schema:
        steps = schema.get("$ref", "").split("/")
        schema = root[steps[1]][steps[2]] if steps[0] else schema["anyOf"][0]
    if isinstance(value, list):
        each = [*schema.get("prefixItems", []), *[schema.get("items")] * len(value)]
        return [as_claude_writes(item, inner, root) for item, inner in zip(value, each, strict=False)]
    if not isinstance(value, dict) or "properties" not in schema:
        return value
    shown = {inner.get("title", name): (name, inner) for name, inner in schema["properties"].items()}
    return {shown[key][0]: as_claude_writes(item, shown[key][1], root) for key, item in value.items()}


@st.composite
def described(draw, draft, depth):
    """A schema in this draft, and a value that fits it."""
    kind = draw(
        st.sampled_from(["text", "bound", "map", *(["object", "list", "tuple", "maybe"] if depth else [])])
    )
    if kind == "text":
        return draw(st.sampled_from([TEXT, {**TEXT, "pattern": r"^\d|\["}])), "[1]"
    if kind == "bound":
        return {
            **NUMBER,
            **({"minimum": 0, "exclusiveMinimum": True} if draft == 4 else {"exclusiveMinimum": 0}),
        }, 1
    if kind == "map":
        return {"type": "object", "additionalProperties": NUMBER}, draw(
            st.dictionaries(NAMES, st.just(1), max_size=2)
        )
    if kind == "object":
        return draw(objects(draft, depth - 1))
    inner, value = draw(described(draft, depth - 1))
    if kind == "list":
        return {"type": "array", "items": inner}, [value, value]
    if kind == "maybe":
        return {"anyOf": [inner, {"type": "null"}]}, value
    first, rest = ("prefixItems", "items") if draft == 2020 else ("items", "additionalItems")
    return {"type": "array", first: [NUMBER, inner], rest: False}, [1, value]


@st.composite
def objects(draw, draft, depth):
    fields = draw(st.dictionaries(NAMES, described(draft, depth), min_size=1, max_size=3))
    names = list(fields)
    schema = {"type": "object", "properties": {name: each for name, (each, _) in fields.items()}}
    schema |= {"required": names, "additionalProperties": False}
    schema["dependentRequired" if draft == 2020 else "dependencies"] = {names[0]: names[-1:]}
    return schema, {name: value for name, (_, value) in fields.items()}


@pytest.mark.slow
@settings(max_examples=120)
@given(st.sampled_from(list(DRAFTS)).flatmap(lambda d: st.tuples(st.just(d), objects(d, 2))), st.booleans())
def test_any_schema_is_offered_and_its_arguments_arrive_under_their_own_names(drawn, is_nested):
    draft, (schema, value) = drawn
    first = next(iter(value))
    pointer = quote(first.replace("~", "~0").replace("/", "~1"))
    schema["properties"]["same again"] = {"$ref": f"#{'/allOf/0' if is_nested else ''}/properties/{pointer}"}
    value["same again"] = value[first]
    schema = {"$schema": DRAFTS[draft], **({"allOf": [schema]} if is_nested else schema)}
    if first != "$ref" or draft == 2020:  # Older drafts take such a property for a reference.
        jsonschema.validate(value, schema)
    made = remote(schema)
    shown = offered(made)
    written = as_claude_writes(value, shown, shown)
    jsonschema.Draft202012Validator(shown).validate(written)
    assert called(made, **written) == value
    with pytest.raises(InvalidInput, match="required"):
        called(made)


IDENTIFIERS = (
    st.sampled_from([*ODD_NAMES, "json", "model_config", "_hidden"]) | st.text("ađố数_1", max_size=4)
).filter(
    lambda name: (
        name.isidentifier() and not keyword.iskeyword(name) and unicodedata.is_normalized("NFKC", name)
    )
)
TYPES = {"int": 3, "str": "[1]", "list[int]": [1], "dict[str, int]": {"so_luong": 1}, "bool | None": None}


@settings(max_examples=60)
@given(st.dictionaries(IDENTIFIERS, st.sampled_from(list(TYPES)), max_size=4), st.booleans())
def test_any_signature_is_offered_and_its_arguments_arrive_under_their_own_names(parameters, as_strings):
    namespace = {}
    listed = ", ".join(f"{name}: {hint}" for name, hint in parameters.items())
    exec(f"def it({listed}):\n    'A tool.'\n    return locals()", namespace)
    made, value = tool_of(tool(namespace["it"])), {name: TYPES[hint] for name, hint in parameters.items()}
    shown = offered(made)
    written = as_claude_writes(value, shown, shown)
    if as_strings:
        written = {
            name: each if isinstance(each, str) else json.dumps(each) for name, each in written.items()
        }
    assert called(made, **written) == value


@pytest.mark.parametrize(
    ("described", "fits", "misfit"),
    [
        ({"type": "array", "items": [NUMBER, TEXT], "additionalItems": False}, [1, "a"], [1, "a", 2]),
        ({**NUMBER, "maximum": 5, "exclusiveMaximum": True}, 4, 5),
        ({**NUMBER, "maximum": 5, "exclusiveMaximum": False}, 5, 6),
        ({"type": "object", "properties": {"a": {**TEXT, "required": True}}}, {"a": ""}, {}),
        (
            {"type": "object", "dependencies": {"a": ["b"], "c": {"required": ["d"]}}},
            {"a": 1, "b": 1},
            {"c": 1},
        ),
        ({"type": "object", "properties": [], "required": None, "description": None}, {}, []),
        ({"type": "int", "nullable": True, "examples": 1, "$id": "#/properties/x"}, None, 1.5),
        ({"type": "any", "enum": [1]}, 1, 2),
        ({**TEXT, "pattern": r"^[\p{L}\p{N} ]+$"}, "Huế 1", 1),
        ({**TEXT, "oneOf": [{"pattern": r"^(?<y>\d{4})$"}, {"pattern": "^[[:alpha:]]$"}]}, "a", 1),
        ({"type": "object", "patternProperties": {r"\p{L}": {}}, "additionalProperties": False}, {"é": 1}, 1),
        ({"type": "array", "items": {"$ref": "#/components/Missing"}}, [1], 1),
    ],
)
def test_a_schema_in_another_dialect_keeps_its_meaning(described, fits, misfit):
    made = remote({"type": "object", "properties": {"x": described}})
    offered(made)
    assert called(made, x=fits) == {"x": fits}
    with pytest.raises(InvalidInput):
        called(made, x=misfit)


@pytest.mark.parametrize(
    ("described", "written", "arrives"),
    [
        ({"type": "array"}, "[1, 2]", [1, 2]),
        ({"type": "object", "properties": {"$n": NUMBER}}, '{"n": "2"}', {"$n": 2}),
        ({"type": ["array", "string"]}, "[1, 2]", "[1, 2]"),
        ({"anyOf": [{"type": "array"}, TEXT]}, "[1, 2]", "[1, 2]"),
        ({}, "[1, 2]", "[1, 2]"),
    ],
)
def test_a_json_string_is_parsed_only_where_no_string_is_allowed(described, written, arrives):
    made = remote({"properties": {"x": described, "y": NUMBER}})
    assert called(made, x=written, y="1") == {"x": arrives, "y": 1}


@pytest.mark.parametrize("written", ["[1, 2", "[NaN]", '["\\ud83d"]', "[" * 5000])
def test_a_string_that_is_no_strict_json_stays_an_error(written):
    with pytest.raises(InvalidInput, match="is not of type 'array'"):
        called(remote({"properties": {"x": {"type": "array"}}}), x=written)


def test_a_property_may_be_given_under_its_own_name_but_not_under_both():
    made = remote({"properties": {"$top": NUMBER}})
    assert called(made, **{"$top": 1}) == {"$top": 1}
    with pytest.raises(InvalidInput, match="twice"):
        called(made, top=1, **{"$top": 2})


def test_alternatives_at_the_root_are_offered_together_and_checked_apart():
    made = remote({"oneOf": [{"properties": {key: NUMBER}, "required": [key]} for key in ("$a", "b")]})
    assert (list(offered(made)["properties"]), offered(made)["description"]) == (["a", "b"], "Give a or b.")
    with pytest.raises(InvalidInput):
        called(made, a=1, b=2)


def test_a_definition_leaves_out_what_could_fail_the_whole_request():
    schema = {"description": "A.", "input_schema": {"properties": {"$a": {}}}, "input_examples": [{"$a": 1}]}

    @tool(schema={**schema, "cache_control": {"type": "ephemeral"}, "defer_loading": True})
    def anything(**given): ...

    definition = as_offered(tool_of(anything).definition)
    assert list(definition) == ["name", "description", "input_schema", "input_examples"]
    assert definition["input_examples"] == [{"a": 1}]


@pytest.mark.parametrize(
    "schema", [{"type": "array"}, {"properties": {"x": {"type": "nonsense"}}}, {"$defs": 1}]
)
def test_what_cant_be_converted_has_a_reason(schema):
    assert "input_schema" in describe("server", "tool", None, schema).problem


def test_a_price_is_a_multiple_of_a_cent():
    schema = {"type": "object", "properties": {"price": {"type": "number", "multipleOf": 0.01}}}
    assert inputs.arguments(schema, {"price": 19.99}, check_patterns=False) == {"price": 19.99}
    with pytest.raises(inputs.InvalidInput, match="is not a multiple of"):
        inputs.arguments(schema, {"price": 19.995}, check_patterns=False)


def test_a_nullable_choice_may_be_null():
    schema = drafts.as_2020_12({"properties": {"size": {"type": "string", "enum": ["S"], "nullable": True}}})
    assert inputs.arguments(schema, {"size": None}, check_patterns=False) == {"size": None}
