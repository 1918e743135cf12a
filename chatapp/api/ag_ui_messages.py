"""Stored messages and responses in flight, as AG-UI's messages. Both give a message the same id."""

from collections.abc import Iterable, Iterator
from uuid import UUID

from ag_ui import core
from ag_ui.core import Message

from chatapp.api import turns
from chatapp.claude import demo, media
from chatapp.claude.blocks import Json, text_of, to_json
from chatapp.conf import config
from chatapp.db.events import Streamed
from chatapp.live.calls import Call
from chatapp.models import ToolCall
from chatapp.render.transcript.entries import Entry
from chatapp.render.viewer import Viewer
from tools.text import shorten

IMPORTED = "tooltrail-imported-"  # Begins the id of a user's message that no sender has named.


def of(entries: Iterable[Entry], ids: dict[UUID, str]) -> list[Message]:
    """`ids` has the client's own names for its messages. A late result stands with its call."""
    found: list[Message] = []
    for entry in entries:
        message = entry.message
        if message.kind == message.Kind.USER:
            sent_as = message.client_id
            id_ = ids.get(sent_as, str(sent_as)) if sent_as else f"{IMPORTED}{message.pk}"
            names = [f"[{source['name']}]" for source in media.sources_in(message.blocks)]
            found.append(core.UserMessage(id=id_, content="\n".join(filter(None, [*names, message.text]))))
        elif turns.is_reply(entry):
            calls = turns.calls_of(entry)
            found += _response(message.pk, message.model, message.blocks, calls)
            found += [_result(message.pk, call) for call in calls if call.state not in ToolCall.UNFINISHED]
    return found


def of_stream(streamed: Streamed, viewer: Viewer) -> list[tuple[Message, bool]]:
    """Each with whether it is whole. Calls are left out: they count only once the response has ended."""
    blocks = [
        viewer.block({"type": each.type, each.type: each.text})
        if each.type in ("text", "thinking")
        else {"type": ""}
        for each in streamed.response.blocks
    ]
    found = _response(streamed.message_id, streamed.response.model, blocks, [])
    return [(each, not each.id.endswith(("-reply", f"-{len(blocks) - 1}"))) for each in found]


def snapshots(theirs: Iterable[Message], ours: list[Message]) -> Iterator[core.MessagesSnapshotEvent]:
    """What makes a client's messages ours. It keeps those that it knows in place, and appends the others."""
    had = [each.id for each in theirs]
    wanted = [each.id for each in ours]
    if had == wanted:
        return
    placed = dict.fromkeys(each.id for each in ours if each.role != "tool")  # It sorts results itself.
    kept = [id_ for id_ in had if id_ in placed]
    if kept != list(placed)[: len(kept)]:
        # So its list is emptied first. It drops its thinking only for a snapshot that has some.
        blank: list[Message] = [core.ReasoningMessage(id="blank", content="")]
        yield core.MessagesSnapshotEvent(messages=blank * any(each.role == "reasoning" for each in ours))
    yield core.MessagesSnapshotEvent(messages=ours)


def call_ids(message: Message) -> set[str]:
    return {call.id for call in getattr(message, "tool_calls", None) or []}


def _response(pk: int, model: str, blocks: list[Json], calls: list[Call]) -> list[Message]:
    found: list[Message] = [
        core.ReasoningMessage(id=f"{pk}-thinking-{index}", content=block["thinking"])
        for index, block in enumerate(blocks)
        if block["type"] == "thinking" and block["thinking"]
    ]
    asked = [
        core.ToolCall(
            id=call.id, function=core.FunctionCall(name=call.name, arguments=to_json(call.input or {}))
        )
        for call in calls
    ]
    text = text_of(blocks)
    if text or asked:
        name = "Scripted demo, not Claude" if model == demo.MODEL else None
        found.append(
            core.AssistantMessage(id=f"{pk}-reply", name=name, content=text or None, tool_calls=asked or None)
        )
    return found


def _result(pk: int, call: Call) -> core.ToolMessage:
    """A client sends every result back with each request, so it gets no more of one than Claude does."""
    content: str = call.state
    if call.result is not None:
        content = shorten(call.result, config().max_result_chars)
    error = None if call.state == ToolCall.State.SUCCESS else call.state
    return core.ToolMessage(id=f"{pk}-result-{call.id}", tool_call_id=call.id, content=content, error=error)
