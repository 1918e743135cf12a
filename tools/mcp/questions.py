"""A server's questions to the user, which MCP calls elicitation."""

import asyncio
import contextlib
import json
import uuid
from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

import mcp.types
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import MCPError, UrlElicitationRequiredError
from mcp.types import CallToolResult, ElicitRequest, ElicitResult, ErrorData, InputRequiredResult
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from tools.context import ToolContext
from tools.mcp import listing
from tools.needs import Need
from tools.results import Outcome
from tools.text import clean

T = TypeVar("T")

PAGE = "(page) "  # It begins the key of a question that came as an error, whose server takes no response.
POLL_SECONDS = 0.25  # Before a call is sent again to a server that only needs more time.

_caller: ContextVar[ToolContext | None] = ContextVar("caller", default=None)


@dataclass(frozen=True)
class InputRequired:
    """The server has ended the request with questions. The call is sent again with the answers."""

    questions: dict[str, Any]
    request_state: str | None = None

    def outcome(self, server: str) -> Outcome:
        shared = {"server": server, "round": uuid.uuid4().hex, "request_state": self.request_state}
        requests = [{**shared, "key": key, "question": each} for key, each in self.questions.items()]
        text = f'Error: The MCP server "{server}" has a question, which only a user in a chat can answer.'
        return Outcome("error", text, need=Need("server_question", requests))


async def call_tool(
    client: mcp.Client, name: str, arguments: dict[str, Any], call: ToolContext, on_progress: ProgressFnT
) -> CallToolResult | InputRequired:
    """`Client.call_tool` would wait for the user's answers in memory, where a restart loses them."""
    responses = _responses(call)
    request_state = call.answers.request_state

    async def send() -> CallToolResult | InputRequiredResult:
        return await client.session.call_tool(
            name,
            arguments,
            progress_callback=on_progress,
            input_responses=responses,
            request_state=request_state,
            allow_input_required=True,
        )

    for _round in range(client.input_required_max_rounds + 1):
        try:
            result = await _with_current_headers(client, send)
        except MCPError as error:
            pages = _pages_to_visit(error)
            if not pages:
                raise
            return InputRequired(pages)
        if isinstance(result, CallToolResult):
            return result
        if result.input_requests:
            return InputRequired(_questions_in(result.input_requests), result.request_state)
        responses = None
        request_state = result.request_state
        await asyncio.sleep(POLL_SECONDS)
    raise mcp.InputRequiredRoundsExceededError(client.input_required_max_rounds)


async def _with_current_headers(client: mcp.Client, send: Callable[[], Awaitable[T]]) -> T:
    """A tool's schema says which arguments also travel as HTTP headers, and it may have changed."""
    try:
        return await send()
    except MCPError as error:
        # To an older server, this code can mean anything, and the call may have run.
        if error.code != mcp.types.HEADER_MISMATCH or client.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            raise
        try:
            await listing.fetch(client)
        except (MCPError, ValueError) as cause:
            raise error from cause
    return await send()


def _pages_to_visit(error: MCPError) -> dict[str, Any]:
    """An older server refuses a call until the user has visited its page."""
    if error.code != mcp.types.URL_ELICITATION_REQUIRED:
        return {}
    try:
        pages = UrlElicitationRequiredError.from_error(error.error).elicitations
    except (ValueError, AttributeError, TypeError):  # Its data is malformed, so it is an ordinary error.
        return {}
    return {f"{PAGE}{number}": _plain(page) for number, page in enumerate(pages)}


def _questions_in(requests: mcp.types.InputRequests) -> dict[str, Any]:
    questions = {}
    for key, request in requests.items():
        if not isinstance(request, ElicitRequest):
            raise MCPError(
                mcp.types.INVALID_REQUEST, f"The server asked for {request.method}, which is not supported."
            )
        questions[key] = _plain(request.params)
    return questions


def _responses(call: ToolContext) -> dict[str, Any] | None:
    """Those that go to the server when the call is sent again."""
    given = call.answers.responses
    return {key: ElicitResult(**each) for key, each in given.items() if not key.startswith(PAGE)} or None


def has_declined_a_page(call: ToolContext) -> bool:
    """Its server can't be told so, and would only ask again."""
    given = call.answers.responses
    return any(key.startswith(PAGE) and each["action"] != "accept" for key, each in given.items())


class LiveQuestions:
    """An older server asks in the middle of a call, and only streamable HTTP shows which call that is."""

    def __init__(self, server: str) -> None:
        self._server = server
        self._calls: list[ToolContext] = []
        self._asking: list[ToolContext] = []

    @contextlib.contextmanager
    def during(self, call: ToolContext) -> Iterator[None]:
        token = _caller.set(call)
        self._calls.append(call)
        try:
            yield
        finally:
            self._calls.remove(call)
            _caller.reset(token)

    async def ask(self, context: object, params: Any) -> ElicitResult | ErrorData:
        calls = self._calls
        if caller := _caller.get():
            calls = [caller]
        if not calls or any(call.user != calls[0].user for call in calls):  # The wrong user could be asked.
            message = "Tooltrail can't tell whose call this question belongs to. Try the call again later."
            return ErrorData(code=mcp.types.INVALID_REQUEST, message=message)
        call = min(calls, key=self._asking.count)
        if call.on_question is None:
            return ElicitResult(action="cancel")
        request = {"server": self._server, "key": uuid.uuid4().hex, "question": _plain(params)}
        self._asking.append(call)
        try:
            return ElicitResult.model_validate(await call.on_question(Need("live_question", [request])))
        finally:
            self._asking.remove(call)


def _plain(params: Any) -> dict[str, Any]:
    fields = params.model_dump(mode="json", by_alias=True, include={"message", "requested_schema", "url"})
    return dict(json.loads(clean(json.dumps(fields, ensure_ascii=False))))
