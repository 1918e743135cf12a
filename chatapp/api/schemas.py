"""What goes in and out of the JSON API. /api/openapi.json is made from these."""

from datetime import datetime
from typing import Annotated, Literal, Self
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema, field_validator, model_validator

from chatapp.claude.blocks import Json
from chatapp.errors import Refused
from chatapp.live import frames
from chatapp.live.calls import Call
from chatapp.live.citations import Citation
from chatapp.models import Assistant, Run
from chatapp.toolbox.options import known_time_zone

# A misspelt "tools_off" must not leave every tool on, nor may "approve": "no" be guessed at.
STRICT = ConfigDict(strict=True, extra="forbid")

_PUBLIC_STATES = [state for state in Run.State.values if state != Run.State.SLEEPING]


class Choices(frames.Choices):
    model_config = STRICT

    assistant: int | str | None = Field(  # type: ignore[assignment]
        default=None, description="An id or a name. By default the conversation's last, or the default one."
    )

    @field_validator("time_zone")
    @classmethod
    def _is_known(cls, name: str | None) -> str | None:
        if name and known_time_zone(name) != name:
            raise ValueError("it must be a name such as Europe/Paris")
        return name

    def for_frame(self) -> Json:
        if not isinstance(self.assistant, str):
            return self.model_dump()
        ids = {each.name: id_ for id_, each in Assistant.offered().items()}
        if self.assistant not in ids:
            raise Refused("No assistant of that name is offered. See /api/assistants.", "assistant")
        return self.model_dump() | {"assistant": ids[self.assistant]}


class NewMessage(Choices):
    id: UUID = Field(strict=False, description="Yours to choose. A repeat only gives the answer again.")
    text: str
    attachments: list[str] = Field(default=[], description="Tickets, from uploads to this conversation.")
    steer: bool = Field(default=False, description="During a run, Claude reads it at its next step.")


class Decision(BaseModel):
    """Either `approve` or `answer`."""

    model_config = STRICT

    approve: bool | None = None
    reason: str = Field(default="", description="Why it is denied. Claude reads it.")
    answer: str | None = None
    number: int = Field(
        default=0, ge=0, description="From `asks`, so that a repeat answers no later question."
    )

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        if (self.approve is None) == (self.answer is None):
            raise ValueError("give either approve or answer")
        if self.reason and self.approve is not False:
            raise ValueError("reason goes only with approve: false")
        return self


class Answer(BaseModel):
    state: Annotated[Run.State, WithJsonSchema({"type": "string", "enum": _PUBLIC_STATES})]
    text: str = Field(description="Claude's whole reply so far, as Markdown.")
    sources: list[Citation]
    calls: list[Call]
    reason: str = Field(description="A code, if the run ended in an unusual way.")
    notice: str = Field(description="The same in words.")
    scripted: bool = Field(description="The scripted demo model wrote it, and not Claude.")


class Said(BaseModel):
    role: Literal["user", "assistant"]
    id: UUID | None = Field(description="What the sender of a user's message chose.")
    text: str
    sources: list[Citation]
    attachments: list[str] = Field(description="Their names.")
    calls: list[Call]
    scripted: bool


class Listed(BaseModel):
    id: UUID
    title: str
    updated_at: datetime


class Listing(BaseModel):
    conversations: list[Listed]
    next_offset: int | None


class Transcript(Listed):
    state: Literal["idle", "running", "waiting"]
    messages: list[Said]


class Offered(BaseModel):
    id: int
    name: str
    models: list[str] = Field(description="Its default comes first.")


class Upload(BaseModel):
    ticket: str
    name: str
    note: str = Field(description="How the file was read, if not as it is.")
    encoding: str | None = Field(description="The one that a text file was read in.")


class Problem(BaseModel):
    error: str
    field: str | None


class Approval(BaseModel):
    """Somebody else's call, as its approver is shown it."""

    id: int
    tool_use_id: str
    name: str
    summary: str
    input: Json
    requester: str
    message: str = Field(description="What the requester wrote to Claude for that task.")
    about: str = Field(description="The name of the object that their chat is about, if any.")
    group: str = Field(description="For which they decide, if any.")
    is_edited: bool = Field(description="Whether the requester edited its input by hand.")
    ran_before_at: datetime | None = Field(description="When such a call last ran, if one has.")
    verdict: str
    asked_at: datetime
    expires_at: datetime | None


class Approvals(BaseModel):
    count: int = Field(description="How many wait in all.")
    approvals: list[Approval]


class Verdict(BaseModel):
    model_config = STRICT

    approve: bool
    reason: str = Field(default="", description="Claude and the requester read it if the call is denied.")
