"""A server on HTTP fails, and each call still runs at most once and says what is known of it."""

import json

import pytest

from tests.support.mcp_client import Connected
from tests.support.mcp_faults import FaultyServer, error
from tests.support.services import free_port
from tests.support.tab import eventually
from tools.mcp import connection, http

JSON = "application/json"
NO_VALID_SESSION = 400, JSON, json.dumps(error(-32000, "Bad Request: No valid session ID provided"))
RATE_LIMIT = 429, "text/plain", "Too many requests, please try again later."


def gateway(status):
    return status, "text/html", f"<html><head><title>{status}</title></head></html>"


@pytest.fixture
def remote():
    server = FaultyServer()
    yield server
    server.stop()


@pytest.fixture
def client(remote):
    with Connected(url=remote.url) as client:
        client.until("connected")
        yield client


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(connection, "CHECK_SECONDS", 0.05)


def hold_a_call(remote, client):
    remote.faults["tools/call"].append("hold")
    held = client.start()
    eventually(lambda: "tools/call" in remote.received)
    return held


@pytest.mark.parametrize("fault", [RATE_LIMIT, gateway(502), "drop"])
def test_failed_listings_interrupt_no_call(eager, remote, client, fault):
    held = hold_a_call(remote, client)
    remote.faults["tools/list"] += [fault] * 3
    eventually(lambda: client.states == ["connecting", "connected", "slow", "connected"])
    remote.released.set()
    assert (held.result(30).state, len(remote.sessions)) == ("success", 1)


def test_a_dropped_call_interrupts_no_other(remote, client):
    held = hold_a_call(remote, client)
    remote.faults["tools/call"].append("drop")
    assert client.call().state == "interrupted"
    remote.released.set()
    assert held.result(30).state == "success"


def test_a_cancellation_that_is_never_taken_holds_up_no_call(remote, client, monkeypatch):
    monkeypatch.setattr(http, "COURTESY_SECONDS", 0.2)
    remote.faults["notifications/cancelled"].append("hold")
    hold_a_call(remote, client).cancel()
    eventually(lambda: "notifications/cancelled" in remote.received)
    assert client.call().state == "success"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        *((gateway(status), f"HTTP {status}") for status in (408, 502, 503, 504, 524)),
        ((500, JSON, json.dumps(error(-32603, "Internal server error"))), "Error: Internal server error"),
        ((202, "text/plain", "Accepted"), "HTTP 202"),
        ((200, "text/html", "<p>Sign in"), "text/html"),
        ((200, JSON, '{"jsonrpc": "2.0", "res'), "parse"),
        ("drop", "connection was lost"),
        ("cut", "connection was lost"),
    ],
)
def test_a_call_that_may_have_arrived_is_never_sent_again(remote, client, fault, cause):
    remote.faults["tools/call"] += [fault, fault]
    writing, reading = client.call(), client.call(read_only=True)
    assert (writing.state, reading.state, remote.received.count("tools/call")) == ("interrupted", "error", 2)
    assert cause in reading.text
    assert "outcome is unknown" in writing.text


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (RATE_LIMIT, "HTTP 429 Too Many Requests: Too many requests, please"),
        (gateway(403), "HTTP 403 Forbidden"),
        ((400, JSON, json.dumps(error(-32602, "No such session"))), "HTTP 400 Bad Request: No such session"),
    ],
)
def test_a_refused_call_is_a_plain_error(remote, client, fault, cause):
    remote.faults["tools/call"].append(fault)
    outcome = client.call()
    assert (outcome.state, remote.received.count("tools/call"), len(remote.sessions)) == ("error", 1, 1)
    assert cause in outcome.text


@pytest.mark.parametrize(
    ("answer", "state"),
    [
        ({"error": [-32603, "Order not found"]}, "error"),
        ({"error": [-32001, "MCP error -32001: Request timed out"]}, "interrupted"),
        ({"result": {"done": True}}, "interrupted"),
    ],
)
def test_only_the_servers_own_error_settles_a_call(client, answer, state):
    assert client.call(**answer).state == state


@pytest.mark.parametrize("refusal", [None, NO_VALID_SESSION])
def test_calls_on_an_expired_session_run_once_on_a_new_one(remote, client, refusal):
    held = hold_a_call(remote, client)
    remote.no_session = refusal or remote.no_session
    remote.sessions.clear()
    calls = [client.start() for _ in range(4)]
    assert [each.result(30).state for each in calls] == ["success"] * 4
    remote.released.set()
    assert held.result(30).state == "success"
    assert (remote.received.count("tools/call"), client.states) == (5, ["connecting", "connected"])


def test_a_call_that_never_left_was_not_run_and_the_next_finds_the_server_back(remote, client):
    remote.stop()
    outcome = client.call()
    assert (outcome.state, "was not run" in outcome.text) == ("error", True)
    again = FaultyServer(remote.server_port)
    assert (client.call().state, again.received.count("tools/call")) == ("success", 1)
    again.stop()


def test_a_call_waits_for_a_server_that_is_connecting_but_not_for_ever(remote, monkeypatch):
    remote.faults["initialize"].append("hold")
    with Connected(url=remote.url) as client:
        patient = client.start()
        eventually(lambda: "initialize" in remote.received)
        monkeypatch.setattr(connection, "WAIT_SECONDS", 0.05)
        assert "was not run" in client.call().text
        remote.released.set()
        assert (patient.result(30).state, remote.received.count("tools/call")) == ("success", 1)


def test_health_names_the_status_without_the_key(remote):
    body = '{"error": "invalid_token", "error_description": "Unknown: quiet-river"}'
    remote.faults["initialize"].append((401, JSON, body))
    with Connected(url=remote.url, headers={"X-Key": "quiet-river"}) as client:
        assert (
            client.until("down").error == f"HTTP 401 Unauthorized: {body.replace('quiet-river', '[masked]')}"
        )
        assert client.until("connected").instructions == "Look before\ufffd you leap."


def test_an_address_with_neither_transport_keeps_its_first_error(remote):
    remote.faults["initialize"].append((405, "text/plain", "Method Not Allowed"))
    with Connected(url=remote.url.replace("/mcp", "/sse")) as client:
        assert "HTTP 405" in client.until("down").error


def test_health_says_that_nothing_listens():
    with Connected(url=f"http://127.0.0.1:{free_port()}/mcp") as client:
        assert client.until("down").error.startswith("No connection could be made: ")


def test_a_server_that_keeps_failing_its_listing_gets_a_new_session(eager, remote, client):
    remote.faults["tools/list"] += [gateway(500)] * 2
    eventually(lambda: client.states == ["connecting", "connected", "slow", "down", "connected"])
    assert ("HTTP 500" in client.until("down").error, len(remote.sessions)) == (True, 2)


def test_odd_tools_and_a_stuck_cursor_hide_no_tool(remote):
    tools = [
        {"name": "empty", "inputSchema": {}},
        {"name": "bare", "description": None, "outputSchema": {"type": "array"}},
        {"name": "bad", "inputSchema": {"type": "object", "properties": {"x": "string"}}},
    ]
    remote.listing = {"tools": tools, "nextCursor": "8"}
    with Connected(url=remote.url) as client:
        found = [(tool.remote_name, bool(tool.problem)) for tool in client.until("connected").tools]
    assert found == [("empty", False), ("bare", False), ("bad", True)]


def test_a_result_of_two_megabytes_arrives(client):
    assert len(client.call(result={"content": [{"type": "text", "text": "x" * 2**21}]}).text) == 2**21
