"""One call can take several requests: when its server needs more time, or has changed the tool's headers."""

import asyncio

import mcp
import pytest
from mcp.server.mcpserver import Context, MCPServer
from mcp.shared.exceptions import MCPError
from mcp.types import HEADER_MISMATCH, InputRequiredResult, ListRootsRequest

from tools.context import ToolContext
from tools.mcp import questions


@pytest.fixture
def requests():
    return []


@pytest.fixture
def call(requests, monkeypatch):
    monkeypatch.setattr(questions, "POLL_SECONDS", 0)
    server = MCPServer("rounds", log_level="CRITICAL")

    @server.tool()
    def count(context: Context, to: int) -> str | InputRequiredResult:
        reached = int(context.request_state or 0)
        if reached < to:
            return InputRequiredResult(request_state=str(reached + 1))
        return f"Reached {reached}"

    @server.tool()
    def wants_roots() -> str | InputRequiredResult:
        return InputRequiredResult(input_requests={"roots": ListRootsRequest()})

    def call(name, mismatches=0, mode="auto", **arguments):
        async def record_and_refuse(message, call_next):
            if message.method.startswith("tools/"):
                requests.append(message.method)
            if message.method == "tools/call" and requests.count("tools/call") <= mismatches:
                raise MCPError(HEADER_MISMATCH, "Header mismatch")
            return await call_next(message)

        async def run():
            options = {"mode": mode, "cache": None, "validate_tool_results": False}
            async with mcp.Client(server, middleware=[record_and_refuse], **options) as client:
                try:
                    result = await questions.call_tool(client, name, arguments, ToolContext(), None)
                except Exception as error:
                    return str(error)
                return result.content[0].text

        return asyncio.run(run())

    return call


def test_a_round_with_only_a_state_is_sent_again_with_it(call):
    assert call("count", to=10) == "Reached 10"


def test_rounds_have_a_limit(call):
    assert "more than 10 rounds" in call("count", to=11)


def test_a_request_that_is_no_question_fails_the_call(call):
    assert "roots/list" in call("wants_roots")


@pytest.mark.parametrize(("mismatches", "text"), [(1, "Reached 0"), (2, "Header mismatch")])
def test_a_header_mismatch_is_sent_again_once_after_a_new_listing(call, requests, mismatches, text):
    assert call("count", mismatches, to=0) == text
    assert requests == ["tools/call", "tools/list", "tools/call"]


def test_the_same_code_from_an_older_server_is_only_an_error(call, requests):
    assert call("count", 1, mode="legacy", to=0) == "Header mismatch"
    assert requests == ["tools/call"]
