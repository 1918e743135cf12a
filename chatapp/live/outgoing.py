"""The frames that the server sends. docs/socket.md has those that programs may rely on."""

from typing import Literal, NotRequired, Required, TypedDict

from chatapp.claude.blocks import Json


class AckFields(TypedDict, total=False):
    """What an ack may tell the page."""

    model: str  # The assistant's, which answers a frame that chose none.


class Ack(AckFields):
    """A client's frame took effect."""

    type: Literal["ack"]
    id: str | None


class Error(TypedDict):
    """A client's frame was refused."""

    type: Literal["error"]
    id: NotRequired[str | None]
    message: str
    already_ran: NotRequired[list[int]]  # The calls that `message` lists. Send them back as `told_of`.
    passing: NotRequired[bool]  # An error that answers no frame, and may go away by itself.


class Update(TypedDict, total=False):
    """While only a response streams, it has just `items`."""

    type: Required[Literal["update"]]
    items: Required[list[Json]]  # An `id` with its `parts`, or with `edits` to them.
    whole: bool  # These items replace all that the tab shows.
    revision: int
    state: str
    title: str
    usage: str
    context: str | None  # None if it hasn't changed.
    progress: str  # HTML, for the line above the message box.
    inspects: bool
    now: float


class Done(TypedDict):
    type: Literal["done", "asleep"]  # The latter while background calls keep the run from ending.
    state: str
    reason: str
    text: str
    answers: list[str]  # The ids of the messages that the run has taken.
    sources: NotRequired[list[Json]]  # Each is a chatapp.live.citations.Citation.
    returned: NotRequired[list[str]]  # Of those that Stop took out of the queue.


class Waiting(TypedDict):
    type: Literal["waiting"]
    answers: list[str]
    calls: list[Json]  # Each is a chatapp.live.calls.Call, with the number that a decision names as `call`.


class Approvals(TypedDict):
    """The user's inbox has changed."""

    type: Literal["approvals"]


class Heartbeat(TypedDict):
    type: Literal["heartbeat"]


Answer = Ack | Error
Outgoing = Answer | Update | Done | Waiting | Approvals | Heartbeat
