"""A version's messages as they are sent: a line for each block, in the Messages and the Converse shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from chatapp.claude import converse
from chatapp.claude.blocks import CALLS, Json, indented, is_blank, is_error, text_of, to_json
from chatapp.models import Message
from chatapp.present.recording import CallId, Recording
from chatapp.present.steps import Step
from chatapp.render.transcript import trace
from tools.text import shorten

_LINE = 160
# The characters of JSON that a page holds in each shape. Its blocks share them, so that it stays small.
_ALL_JSON = 40_000
_LEAST_JSON = 200
_OPAQUE = ("signature", "encrypted_content", "encrypted_index")


@dataclass(frozen=True)
class Shape:
    name: str
    kind: str
    status: str
    json: str  # Blank if the viewer sees no details.


@dataclass(frozen=True)
class Block:
    shapes: tuple[Shape, Shape]
    line: str
    id: CallId | None
    is_error: bool
    at: float  # When it is known to have been written.


@dataclass(frozen=True)
class Card:
    role: str
    step: int
    blocks: list[Block]
    is_left_out: bool


def of(recording: Recording, steps: Sequence[Step]) -> list[Card]:
    step_of = {step.adds: number for number, step in enumerate(steps)}
    room = _room_for_each_block(recording)
    late = [call for entry in recording.entries.values() for call in entry.late]
    ids = {call.tool_use_id: CallId(call.tool_use_id, call.message_id, call.index) for call in late}
    cards = []
    for message in recording.messages:
        blocks = []
        for index, (block, at) in enumerate(zip(message.blocks, _times(recording, message), strict=True)):
            if block["type"] in CALLS:
                ids[block["id"]] = CallId(block["id"], message.pk, index)
            if index not in message.withheld and not is_blank(block):
                id_ = ids.get(block["id"] if block["type"] in CALLS else block.get("tool_use_id", ""))
                blocks.append(Block(_shapes(block, room), _line(block), id_, is_error(block), at))
        entry = recording.entries[message.shown_in]
        if entry.message is message:
            is_left_out = entry.is_left_out
        else:
            is_left_out = entry.results_are_left_out
        if blocks and message.pk in step_of:
            cards.append(Card(message.role, step_of[message.pk], blocks, is_left_out))
    return cards


def _room_for_each_block(recording: Recording) -> int:
    if not recording.viewer.sees_details:
        return 0
    count = sum(len(each.blocks) for each in recording.messages)
    return max(_LEAST_JSON, min(_ALL_JSON // max(1, count), trace.CLIP))


def _times(recording: Recording, message: Message) -> list[float]:
    """Blocks have no times of their own, but one is whole by the time that it or a later call starts."""
    attempts = recording.requests.get(message.pk)
    if not attempts:
        return [0] * len(message.blocks)
    calls = recording.entries[message.pk].calls
    clock = recording.clock
    at = clock.at(recording.span_of_request(attempts[-1])[1])
    times = []
    for index in reversed(range(len(message.blocks))):
        call = calls.get(index)
        if call and call.started_at:
            at = min(at, clock.at(call.started_at))
        if index == 0 and not call:
            at = min(at, clock.at(attempts[-1].first_token_at))
        times.append(at)
    return times[::-1]


def _shapes(block: Json, room: int) -> tuple[Shape, Shape]:
    def shape(name: str, kind: str, status: object, value: Json) -> Shape:
        text = indented(value)
        return Shape(name, kind, str(status), shorten(text, room) if room else "")

    if block["type"] in ("image", "document"):  # A stored block only names its file.
        return Shape("messages", block["type"], "", ""), Shape("converse", block["type"], "", "")
    brief = _clipped(block, max(room // 2, _LEAST_JSON))
    other = converse.block(brief)
    status = block.get("status") or ("is_error" if block.get("is_error") else "")
    return (
        shape("messages", block["type"], status, brief),
        shape("converse", next(iter(other)), other.get("toolResult", {}).get("status", ""), other),
    )


def _clipped(value: Any, length: int) -> Any:
    """Long strings end in an ellipsis, which also stands for a file's bytes."""
    match value:
        case str():
            return shorten(value, length)
        case list():
            return [_clipped(item, length) for item in value]
        case {"type": "image", "source": {"type": "stored", "media_type": kind}}:
            return {"type": "image", "source": {"type": "base64", "media_type": kind, "data": "…"}}
        case dict():
            return {key: _clipped(item, 24 if key in _OPAQUE else length) for key, item in value.items()}
    return value


def _line(block: Json) -> str:
    match block:
        case {"type": "text", "text": text} | {"type": "thinking", "thinking": text}:
            pass
        case {"name": name, "input": dict(given)}:
            values = (each if isinstance(each, str) else to_json(each) for each in given.values())
            text = f"{name}({', '.join(values)})" if given else name
        case {"type": "tool_result", "content": content}:
            has_files = isinstance(content, list) and any(each["type"] != "text" for each in content)
            text = text_of(content)
            if has_files and not text:
                text = _("an image or a file")
        case {"source": {"name": text}}:
            pass
        case _:
            text = ""
    return shorten(" ".join(str(text)[: _LINE * 10].split()), _LINE)
