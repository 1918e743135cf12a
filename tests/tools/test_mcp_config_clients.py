"""Config files as other MCP clients write them."""

import json
from pathlib import Path

import pytest

from tools.mcp import config

ENTRY = {"command": "node", "args": ["shelf.js"]}


def read(file, data, encoding="utf-8"):
    file.parent.mkdir(exist_ok=True)
    file.write_text(data if isinstance(data, str) else json.dumps(data), encoding=encoding)
    return config.read(file)


@pytest.mark.parametrize(
    "data",
    [
        {"$schema": "x", "shelf": ENTRY},
        {"mcpServers": {"_comment": "Ours", "shelf": ENTRY, "off": {**ENTRY, "enabled": False}}},
        {"inputs": [], "servers": {"shelf": {"type": "stdio", **ENTRY, "env": None, "cwd": None}}},
        {"mcpServers": {"shelf": ENTRY, "off": ENTRY}, "disabledMcpServers": ["off"]},
        {"context_servers": {"shelf": {"source": "custom", **ENTRY}}},
        {"editor.fontSize": 14, "mcp": {"servers": {"shelf": ENTRY}}},
        {"mcpServers": {"shelf": ENTRY}, "projects": {"/other": {"mcpServers": {"bank": ENTRY}}, "/x": {}}},
    ],
)
def test_servers_are_found_in_each_layout(tmp_path, data):
    assert read(tmp_path / "mcp.json", data) == [
        config.ServerConfig("shelf", "node", ["shelf.js"], cwd=tmp_path)
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_comments_and_trailing_commas_are_read_but_not_inside_strings(tmp_path, encoding):
    text = r"""{ // Kim's "servers
      "servers": { /* "old": {}, */
        "kệ": {"command": "x", "args": ["http://a/*b*/", "\",]", "C:\\",], }, // last
      },
    }"""
    (server,) = read(tmp_path / "mcp.json", text, encoding)
    assert (server.name, server.args) == ("kệ", ["http://a/*b*/", '",]', "C:\\"])


def test_of_claude_codes_projects_only_the_working_folders_starts(tmp_path, monkeypatch):
    (tmp_path / "shop/inner").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "shop")
    servers = {"same": ENTRY, "db": {"command": "two"}, "off": ENTRY}
    projects = {str(tmp_path / "shop"): {"mcpServers": servers, "disabledMcpServers": ["off"]}}
    others = {
        str(path): {"mcpServers": {"bank": ENTRY}}
        for path in (tmp_path, tmp_path / "shop/inner", "", "C:/shop")
    }
    assert read(tmp_path / "c.json", {"projects": others}) == []
    projects |= others
    found = read(tmp_path / "c.json", {"projects": projects, "mcpServers": {"same": ENTRY, "db": ENTRY}})
    assert [(each.name, each.cwd) for each in found] == [
        ("same", tmp_path),
        ("db", tmp_path),
        ("db-shop", tmp_path / "shop"),
    ]


@pytest.mark.parametrize("folder", [".vscode", ".cursor"])
def test_an_editors_variables(tmp_path, monkeypatch, folder):
    monkeypatch.setenv("MCP_INPUT_CRM_ID", "green-meadow")
    args = ["${workspaceFolder}${/}a", "${workspaceFolderBasename}", "${userHome}", "${input:crm-id}"]
    data = {
        "inputs": [{"id": "crm-id", "password": True}, {"id": "port", "default": 80}],
        "servers": {"s": {"command": "x", "args": [*args, "${input:port}"]}},
    }
    (server,) = read(tmp_path / folder / "mcp.json", data)
    assert server.args == [str(tmp_path / "a"), tmp_path.name, str(Path.home()), "green-meadow", "80"]
    assert (server.cwd, server.mask("No green-meadow")) == (tmp_path, "No [masked]")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_env_overrides_an_env_file_and_null_unsets(tmp_path, encoding):
    (tmp_path / ".env").write_text('A="a ${b}"\nexport B=old\n# note\nC=gone\n', encoding=encoding)
    entry = {"command": "x", "envFile": "${workspaceFolder}/.env", "env": {"B": 2, "C": None, "D": None}}
    assert read(tmp_path / "mcp.json", {"s": entry})[0].env == {"A": "a ${b}", "B": "2"}


@pytest.mark.parametrize("key", ["url", "serverUrl", "httpUrl"])
def test_an_address_under_each_of_its_names(tmp_path, key):
    entry = {key: "https://a.example/mcp", "headers": {"X": "pasted\n", "Y": None}}
    (server,) = read(tmp_path / "mcp.json", {"s": entry})
    assert (server.url, server.headers) == ("https://a.example/mcp", {"X": "pasted"})


def test_keys_among_the_arguments_are_masked():
    args = ["some-server", "--api-key", "red-lantern", "--token=blue-kettle", "--header", "X: tall-pine"]
    masked = config.ServerConfig("s", "x", args).mask("some-server red-lantern blue-kettle tall-pine")
    assert masked == "some-server [masked] [masked] [masked]"
