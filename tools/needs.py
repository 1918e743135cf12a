"""What a call can need from its user before it goes on."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Need:
    """In a chat, each request becomes a wait. `chatapp.waits` has the kinds, and what their requests hold."""

    kind: str
    requests: list[dict[str, Any]]


@dataclass(frozen=True)
class Answers:
    """What goes back to an MCP server with a call that it had ended with questions."""

    responses: dict[str, dict[str, Any]] = field(default_factory=dict)  # By the questions' keys.
    request_state: str | None = None
