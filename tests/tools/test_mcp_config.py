import json

import pytest

from tools.definition import NAME, DefinitionError, as_offered
from tools.mcp import config
from tools.mcp.definitions import describe, local_name


def read(tmp_path, servers):
    file = tmp_path / "mcp.json"
    file.write_text(json.dumps({"globalShortcut": "", "mcpServers": servers}), encoding="utf-8-sig")
    return config.read(file)


def test_variables_are_expanded_everywhere(tmp_path, monkeypatch):
    monkeypatch.setenv("WHO", "me")
    local = {
        "type": "stdio",
        "command": "./${WHO}",
        "args": ["${NOPE:-x}", 80, "$WHO"],
        "env": {"A": "${WHO}", "B": True},
    }
    remote = {"type": "http", "url": "http://${WHO}.example", "headers": {"X": "Bearer ${WHO}"}, "timeout": 5}
    one, two = read(tmp_path, {"one": local, "two": remote, "off": {"command": "x", "disabled": True}})
    assert (one.command, one.args, one.env, one.cwd) == (
        "./me",
        ["x", "80", "$WHO"],
        {"A": "me", "B": "true"},
        tmp_path,
    )
    assert (two.url, two.headers) == ("http://me.example", {"X": "Bearer me"})


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ({"command": "${NOPE}"}, "NOPE is not set"),
        ({"command": "x", "args": "y"}, "args: "),
        ({}, 'either "command" or "url"'),
        ({"url": "http://a.example", "oauth": {"clientId": "a"}}, '"issuer"'),
        ({"url": "http://a.example", "oauth": {"scopes": 1}}, "scopes"),
        ("npx server", "must be an object"),
        ({"url": "a.example/mcp"}, "must start with http"),
        ({"url": "http://a.example", "headers": {"X-Key": "one\ntwo"}}, 'header "X-Key"'),
        ({"command": "x", "args": ["${input:crm-key}"]}, "MCP_INPUT_CRM_KEY"),
        ({"command": "${config:python.path}"}, "Only an editor knows ${config:python.path}"),
        ({"command": "x", "envFile": "gone.env"}, "gone.env"),
    ],
)
def test_one_bad_server_is_a_problem_of_its_own(tmp_path, entry, problem):
    bad, good = read(tmp_path, {"bad": entry, "good": {"command": "x"}})
    assert problem in bad.problem
    assert not good.problem


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (b'/* one\ntwo */ {"a" 1}', "line 2 column 13"),
        (b"{}", 'no "mcpServers"'),
        (b'{"theme": {"dark": true}}', 'no "mcpServers"'),
        (rb'{"s": {"command": "C:\Users\kim"}}', "Invalid .escape"),
        ('{"s": {"command": "café"}}'.encode("cp1252"), "saved as UTF-8"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, error):
    (tmp_path / "mcp.json").write_bytes(content)
    with pytest.raises(DefinitionError, match=f"mcp.json.*{error}"):
        config.read(tmp_path / "mcp.json")


def test_names_are_valid_and_distinct():
    pairs = [
        ("s", "a.b"),
        ("s", "a_b"),
        ("s", "n" * 200),
        ("s", "n" * 201),
        ("s", "_t"),
        ("s_", "t"),
        ("my s", "t"),
    ]
    names = [local_name(*pair) for pair in [*pairs, ("a__b", "c"), ("a", "b__c")]]
    assert names[1] == "s__a_b"
    assert len(set(names)) == len(names)
    assert all(NAME.fullmatch(name) for name in names)


def test_alternatives_at_the_root_become_optional_properties():
    by_id = {"properties": {"kind": {"const": "id"}, "id": {"type": "integer"}}, "required": ["id"]}
    by_name = {"properties": {"kind": {"const": "name"}, "name": {"type": "string"}}, "required": ["name"]}
    tool = describe("s", "t", None, {"oneOf": [by_id, {"$ref": "#/$defs/N"}], "$defs": {"N": by_name}})
    schema = as_offered(tool.definition)["input_schema"]
    assert (tool.problem, schema["description"]) == ("", "Give id or name.")
    assert schema["properties"]["kind"] == {"anyOf": [{"const": "id"}, {"const": "name"}]}
