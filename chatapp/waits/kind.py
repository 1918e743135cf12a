"""What every kind of wait can say and do. Nothing here writes to the database."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from datetime import datetime
from typing import ClassVar, Literal

from django.utils import timezone
from pydantic import BaseModel, Field

from chatapp.claude.blocks import Json
from chatapp.models import ToolCall, Wait
from chatapp.toolbox import call_errors
from chatapp.users import User
from tools.results import Outcome


class Asks(BaseModel):
    kind: Literal["approval", "approver", "question", "connection", "secret"]
    text: str
    choices: list[str] = []
    server: str = Field(default="", description="The MCP server that asks, or that needs a connection.")
    form: Json | None = Field(default=None, description="The JSON schema of a server's question.")
    url: str = Field(default="", description="A page at which the user does it, perhaps as a path.")
    number: int = Field(default=0, description="How many of a server's questions this call has had answered.")


@dataclass(frozen=True)
class Settlement:
    """What ends a wait."""

    response: Json = field(default_factory=dict)
    outcome: Outcome | None = None  # It ends the call too. Without one, the call goes on.
    is_decision: bool = False  # The call then names the person who approved, denied or answered it.
    verdict: str = ""  # For the wait's Decision, if it has one.
    reason: str = ""
    by: User | None = None  # Who decided, if not the one who was asked.


EXPIRY = Settlement(outcome=call_errors.EXPIRED, verdict="expired")


class Kind(ABC):
    """A Wait, with the rules of its kind. Its template, `trace/waits/<name>.html`, gets it as `wait`."""

    name: ClassVar[str]
    is_the_result: ClassVar[bool] = False  # The person's answer is the call's result, and no tool runs.
    follows_a_start: ClassVar[bool] = False  # The tool has begun its work, and may have had an effect.
    keeps_executing: ClassVar[bool] = False  # The tool is still at work while it waits.
    shows_input: ClassVar[bool] = False  # The person must see the call's input, even in a hidden trace.
    is_for_others: ClassVar[bool] = False  # Somebody else than the chat's owner must act.

    def __init__(self, call: ToolCall, row: Wait) -> None:
        self.call = call
        self.row = row

    @property
    def template(self) -> str:
        return f"tooltrail/trace/waits/{self.name}.html"

    @property
    def is_open(self) -> bool:
        return self.row.settled_at is None and self.call.state == ToolCall.State.WAITING

    @property
    def expires_at(self) -> datetime | None:
        text = self.row.request.get("expires_at")
        return datetime.fromisoformat(text) if text else None

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()

    @property
    def headline(self) -> str:
        """What the call's row shows in place of its input, if anything."""
        return ""

    @abstractmethod
    def asks(self) -> Asks:
        """As a program is told of it."""

    def deny(self, reason: str) -> Settlement:
        return Settlement(
            outcome=call_errors.denied(reason), is_decision=True, verdict="denied", reason=reason
        )

    def answer(self, text: str) -> Settlement | None:
        """None if this kind takes no answer. Raises Refused for one that doesn't fit."""
        return None

    def take_message(self, text: str) -> Settlement:
        """The user has written to Claude instead. A wait for others isn't told."""
        return Settlement(outcome=call_errors.denied_by_message(text), is_decision=True, verdict="denied")

    def already_met(self) -> Settlement | None:
        """For a need that the person may have met between the call's start and this wait's."""
        return None
