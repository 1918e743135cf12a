"""What a call can need from its user before it goes on. It is stored as JSON while the call waits."""

from typing import Any, Literal, TypedDict


class Need(TypedDict, total=False):
    kind: Literal["answer", "connection", "secret"]
    names: list[str]  # Of the secrets that are missing.
    server: str  # The MCP server that asks, or that wants the user's account.
    challenge: dict[str, str]  # The parameters of its WWW-Authenticate header.
    questions: dict[str, dict[str, Any]]  # Its elicitation requests, by key.
    responses: dict[str, dict[str, Any]]  # The user's, by the same keys.
    request_state: str | None  # It goes back to the server with the responses.
    live: str  # The id of a question that is asked over an open request, which can't outlive its process.
    history: list[dict[str, str]]  # Each question that was answered, for the trace.
