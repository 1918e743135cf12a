"""A server's questions to the user, which MCP calls elicitation."""

import contextlib
import json
import uuid
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import mcp.types
from mcp.shared.exceptions import MCPError, UrlElicitationRequiredError
from mcp.types import ElicitResult, ErrorData

from tools.context import ToolContext
from tools.needs import Need
from tools.results import Outcome
from tools.text import clean

PAGE = "(page) "  # It begins the key of a question that came as an error, whose server takes no response.

_caller: ContextVar[ToolContext | None] = ContextVar("caller", default=None)


class InputRequired(Exception):
    """The server has ended the request with questions. The call is sent again with the answers."""

    def __init__(self, questions: dict[str, Any], request_state: str | None) -> None:
        self.questions, self.request_state = questions, request_state

    def outcome(self, server: str) -> Outcome:
        shared = {"server": server, "round": uuid.uuid4().hex, "request_state": self.request_state}
        requests = [{**shared, "key": key, "question": each} for key, each in self.questions.items()]
        text = f'Error: The MCP server "{server}" has a question, which only a user in a chat can answer.'
        return Outcome("error", text, need=Need("server_question", requests))


async def intercept(message: Any, call_next: Any) -> Any:
    """Middleware. The SDK would wait for the answers in memory, where a restart loses them."""
    try:
        result = await call_next(message)
    except MCPError as error:  # An older server refuses a call until the user has visited its page.
        if message.method == "tools/call" and error.code == mcp.types.URL_ELICITATION_REQUIRED:
            with contextlib.suppress(ValueError, AttributeError, TypeError):  # Malformed: only an error.
                if pages := UrlElicitationRequiredError.from_error(error.error).elicitations:
                    questions = {f"{PAGE}{number}": _plain(page) for number, page in enumerate(pages)}
                    raise InputRequired(questions, None) from None
        raise
    if message.method == "tools/call" and result.get("resultType") == "input_required":
        asked = mcp.types.InputRequiredResult.model_validate(result)
        requests = asked.input_requests or {}
        if requests and all(isinstance(each, mcp.types.ElicitRequest) for each in requests.values()):
            raise InputRequired({key: _plain(r.params) for key, r in requests.items()}, asked.request_state)
    return result


def responses(call: ToolContext) -> dict[str, Any] | None:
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
        calls = [caller] if (caller := _caller.get()) else self._calls
        if not calls or any(call.user != calls[0].user for call in calls):  # It could reach the wrong person.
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
