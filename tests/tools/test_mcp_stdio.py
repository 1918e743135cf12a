"""A server as a child process: how it starts, fails and comes back, and what its results become."""

import base64
import os
import signal
import sys
from pathlib import Path

import pytest

from tests.support.mcp_client import Connected
from tools.mcp import connection

pytestmark = pytest.mark.slow

SERVER = str(Path(__file__).parents[1] / "support" / "mcp_faults.py")


@pytest.fixture
def client():
    with Connected(command=sys.executable, args=[SERVER]) as client:
        yield client


def test_a_server_that_died_while_idle_is_started_for_the_next_call(client, monkeypatch):
    monkeypatch.setattr(connection, "CHECK_SECONDS", 3600)
    first = client.call().text
    os.kill(int(first), signal.SIGKILL)
    assert client.until("down").error == "Its process ended.\nEnded by signal 9"
    second = client.call()
    assert (second.state, second.text != first) == ("success", True)


def test_a_crash_in_a_call_interrupts_it_and_leaves_its_last_words(client):
    assert client.call(exit="The disk is full").state == "interrupted"
    assert client.until("down").error == "Its process ended.\nThe disk is full\nExit status 1"


def test_a_child_that_exits_at_its_start_shows_why_without_its_secrets(capsys):
    script = r"""
import os, sys
print("noise\n" * 20000 + "\x1b[31mError: bad key\x1b[0m", os.environ["GIVEN"], file=sys.stderr)
print("    at Module._load (node:internal/modules/cjs/loader:1043:27)\n" * 30, file=sys.stderr)
sys.exit(3)"""
    with Connected(command=sys.executable, args=["-c", script], env={"GIVEN": "blue-harbour"}) as client:
        assert client.until("down").error.endswith("noise\nError: bad key [masked]\nExit status 3")
        assert client.call().text == 'Error: The MCP server "s" is not connected, so this call was not run.'
    assert "[s] Error: bad key [masked]\n" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"args": ["-c", "print('Usage: shelf FOLDER')"]}, "Usage: shelf FOLDER"),
        ({"cwd": Path("no-such-folder")}, "no-such-folder, doesn't exist"),
        ({"command": "no-such-program --stdio"}, '"no-such-program" was not found'),
    ],
)
def test_a_start_that_fails_names_its_cause(config, cause):
    with Connected(**{"command": sys.executable, **config}) as client:
        assert cause in client.until("down").error


@pytest.mark.parametrize(
    "config",
    [{"command": sys.executable, "args": [SERVER, "strict"]}, {"command": f'"{sys.executable}" "{SERVER}"'}],
    ids=["wants initialize first", "a whole command line"],
)
def test_other_ways_to_start(config):
    with Connected(**config) as client:
        assert (client.call().state, "down" in client.states) == ("success", False)


def test_a_child_trusts_the_same_certificates(monkeypatch):
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", "/etc/ours.pem")
    script = "import os; exit(os.environ['NODE_EXTRA_CA_CERTS'])"
    with Connected(command=sys.executable, args=["-c", script]) as client:
        assert client.until("down").error.splitlines()[1] == "/etc/ours.pem"


@pytest.mark.parametrize("value", ["\ud83d", float("nan")])
def test_input_that_json_cannot_carry_harms_no_other_call(client, value):
    before = client.call()
    assert "was not run" in client.call(value=value).text
    assert client.call() == before


def test_links_and_resources_reach_claude(client):
    table = {"uri": "file:///a.csv", "mimeType": "text/csv", "blob": base64.b64encode(b"a,b").decode()}
    content = [
        {"type": "resource_link", "name": "Q3 report", "uri": "crm://7", "description": "Sales"},
        {"type": "resource", "resource": table},
        {"type": "image", "mimeType": "image/png", "data": "a"},
    ]
    assert client.call(result={"content": content}).text.splitlines() == [
        '[resource_link {"name": "Q3 report", "uri": "crm://7", "description": "Sales"}]',
        "a,b",
        "[image image/png: its content can't be decoded]",
    ]


@pytest.mark.parametrize(
    ("result", "text"),
    [
        ({"structuredContent": {"id": 7}}, '{"id": 7}'),
        ({"content": "Saved"}, "Saved"),
        ({"content": [{"type": "text", "text": "Saved"}, {"type": "row"}]}, 'Saved\n{"type": "row"}'),
    ],
)
def test_a_result_that_bends_the_protocol_is_not_lost(client, result, text):
    outcome = client.call(result=result)
    assert (outcome.state, outcome.text) == ("success", text)


@pytest.mark.parametrize(
    ("texts", "structured", "added"),
    [
        (['{"id": 1}', "two"], {"result": [{"id": 1}, "two"]}, []),
        (["one"], {"result": ["one", "two"]}, ['{"result": ["one", "two"]}']),
        (["[" * 5000], {"content": "[" * 5000}, []),
    ],
    ids=["a text for each item", "more than the texts say", "text that only looks like deep JSON"],
)
def test_structured_content_is_added_only_where_it_says_more(client, texts, structured, added):
    content = [{"type": "text", "text": text} for text in texts]
    outcome = client.call(result={"content": content, "structuredContent": structured})
    assert (outcome.state, outcome.text) == ("success", "\n".join([*texts, *added]))
