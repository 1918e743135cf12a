"""One stored message as a list of parts."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, assert_never

from django.template.loader import render_to_string

from chatapp.claude.blocks import CALLS, THINKING, Json, indented, text_of
from chatapp.models import Message
from chatapp.render import markdown
from chatapp.render.markdown import diagrams
from chatapp.render.transcript import (
    attachments,
    groups,
    links,
    notices,
    outputs,
    previews,
    sources,
    sub_agents,
    timing,
    trace,
    turns,
)
from chatapp.render.transcript.entries import Entry
from chatapp.render.transcript.versions import Versions
from chatapp.render.usage import Total
from chatapp.render.viewer import Viewer
from tools.text import shorten

MOST_MODEL_CALLS = 25  # In the list that ends a turn. Inspect has them all.

SegmentKind = Literal["text", "thinking", "calls", "unknown"]


@dataclass
class Segment:
    """Neighbouring blocks that are shown as one: a text, a group of calls."""

    kind: SegmentKind
    indexes: list[int]


def segments(blocks: Sequence[Json], is_blank: Callable[[int], bool]) -> list[Segment]:
    found: list[Segment] = []
    for index, block in enumerate(blocks):
        kind = _kind_of(block)
        if found and found[-1].kind == kind and kind in ("text", "calls"):
            found[-1].indexes.append(index)
        elif "tool_use_id" not in block and not (kind == "text" and is_blank(index)):
            found.append(Segment(kind, [index]))
    return found


def _kind_of(block: Json) -> SegmentKind:
    if block["type"] == "text":
        return "text"
    if block["type"] in THINKING:
        return "thinking"
    if block["type"] in CALLS:
        return "calls"
    return "unknown"


def part(template: str, **context: object) -> str:
    return render_to_string(f"tooltrail/transcript/{template}.html", context).strip()


def render(entry: Entry, viewer: Viewer) -> list[str]:
    message = entry.message
    kind = Message.Kind(message.kind)
    match kind:
        case Message.Kind.USER:
            parts = _users(entry, viewer)
        case Message.Kind.ASSISTANT | Message.Kind.SUMMARY | Message.Kind.RESULTS:
            parts = _claudes(entry, viewer)
        case Message.Kind.COMPACTION:
            parts = _compaction(entry, viewer)
        case Message.Kind.SUMMARY_REQUEST:
            parts = []
        case Message.Kind.LATE:
            parts = [*_versions(entry.versions, viewer), trace.render_late(message.pk, entry.late, viewer)]
            parts += outputs.render(entry.late, viewer)
        case _:
            assert_never(kind)
    if entry.is_left_out or entry.results_are_left_out:
        parts.append(part("left_out", entry=entry))
    parts += [part("notice", ending=each, words=notices.explain(each)) for each in entry.endings]
    if turn := entry.ends:
        calls = [(call, Total.of([call])) for call in turn.model_calls[-MOST_MODEL_CALLS:]]
        total = Total.of(turn.model_calls) + turn.delegated
        address = viewer.url("answer", turn.last_id, within=message.conversation_id)
        context = {"turn": turn, "message": message, "calls": calls, "total": total, "address": address}
        parts.append(part("turn", viewer=viewer, **context))
        if viewer.in_admin and turn.rating:
            parts.append(part("rating", rating=turn.rating))
    return parts


def _claudes(entry: Entry, viewer: Viewer) -> list[str]:
    message = entry.message
    parts = lead(entry, viewer)
    if entry.fold and entry.fold.steps[0] == message.pk:
        parts.append(part("steps", fold=entry.fold, viewer=viewer))
    if entry.fold and entry.fold.gap_before == message.pk:
        parts.append(part("gap", fold=entry.fold, message=message, viewer=viewer))
    marks = sources.Marks()
    for segment in segments(message.blocks, lambda index: not message.blocks[index]["text"].strip()):
        parts += _segment(entry, segment, viewer, marks)
    return parts + _versions(entry.result_versions, viewer)


def _compaction(entry: Entry, viewer: Viewer) -> list[str]:
    summary = markdown.render(entry.message.text)
    mark = part("compaction", message=entry.message, summary=summary, viewer=viewer)
    return _versions(entry.versions, viewer) + _folded([mark], entry)


def lead(entry: Entry, viewer: Viewer) -> list[str]:
    """What comes before a response's first block."""
    if entry.message.kind == Message.Kind.SUMMARY:
        has_others = entry.versions and len(entry.versions.ids) > 2  # Besides the request for it.
        note = part("summary", versions=entry.versions, viewer=viewer)
        return [note, *_versions(entry.versions if has_others else None, viewer)]
    parts = _versions(entry.versions, viewer)
    if entry.message.new_assistant:
        parts.append(part("new_assistant", message=entry.message))
    if entry.opens_answer and entry.message.is_scripted:
        parts.append(part("scripted"))
    return parts


def _versions(versions: Versions | None, viewer: Viewer) -> list[str]:
    if not versions:
        return []
    return [part("versions", versions=versions, viewer=viewer)]


def _users(entry: Entry, viewer: Viewer) -> list[str]:
    message = entry.message
    attached = attachments.describe(message.conversation_id, viewer, message.blocks)
    others = [
        unknown(message.pk, index, block)
        for index, block in enumerate(message.blocks)
        if block["type"] != "text" and not attachments.is_attachment(block)
    ]
    return [*others, part("user", message=message, attached=attached, versions=entry.versions, viewer=viewer)]


def thinking(message_id: int, index: int, block: Json, text: str) -> str:
    context = {"text": text, "last_line": previews.last_line(text), "redacted": "data" in block}
    return part("thinking", id=f"thinking-{message_id}-{index}", **context)


def unknown(message_id: int, index: int, block: Json) -> str:
    text = shorten(indented(block), 10 * trace.CLIP)
    return part("unknown", id=f"block-{message_id}-{index}", type=block["type"], text=text)


def _segment(entry: Entry, segment: Segment, viewer: Viewer, marks: sources.Marks) -> list[str]:
    message = entry.message
    first = segment.indexes[0]
    blocks = [message.blocks[index] for index in segment.indexes]
    match segment.kind:
        case "text":
            earlier = len(marks.all)
            prose = markdown.render(marks.text_of(blocks), _diagram_addresses(message, viewer))
            parts = sources.in_prose(prose, marks, message.pk)
            parts += sources.render(marks.all[earlier:], message, viewer, entry.cited_calls)
            return _folded(parts, entry) if turns.is_narration(message) else parts
        case "thinking":
            return _folded([thinking(message.pk, first, blocks[0], blocks[0].get("thinking", ""))], entry)
        case "calls":
            handed_over = outputs.render(entry.handing_over(segment.indexes), viewer)
            return _folded([_group(entry, segment.indexes, viewer)], entry) + handed_over
        case "unknown":
            return [unknown(message.pk, first, blocks[0])]
        case _:
            assert_never(segment.kind)


def _diagram_addresses(message: Message, viewer: Viewer) -> diagrams.AddressOf | None:
    """A picture is drawn from the stored message, so one that still streams has none."""
    if message.state != Message.State.DONE:
        return None
    return lambda source: viewer.url(
        "diagram", message.pk, diagrams.hash_of(source), within=message.conversation_id
    )


def diagram_sources(message: Message, viewer: Viewer) -> dict[str, str]:
    """By hash, those that `render` asks a picture for."""
    blocks = [viewer.block(block) for block in message.blocks]
    found = segments(blocks, lambda index: not blocks[index]["text"].strip())
    texts = [text_of(blocks[index] for index in each.indexes) for each in found if each.kind == "text"]
    return _diagrams_in(tuple(texts))


@lru_cache(maxsize=8)  # A page asks for each of a message's pictures in turn.
def _diagrams_in(texts: tuple[str, ...]) -> dict[str, str]:
    sources = {}

    def note(source: str) -> str:
        sources[diagrams.hash_of(source)] = source
        return ""

    for text in texts:
        markdown.render(text, note)
    return sources


def _folded(parts: list[str], entry: Entry) -> list[str]:
    """Each part is one element. In an earlier step it is hidden, until trace.js shows it."""
    if not entry.fold or entry.message.pk not in entry.fold.steps + entry.fold.summaries:
        return parts
    return [re.sub(r"^<\w+", rf'\g<0> data-step-of="{entry.fold.id}" hidden', each) for each in parts]


def _group(entry: Entry, indexes: list[int], viewer: Viewer) -> str:
    message = entry.message
    rows = []
    for index in indexes:
        block = message.blocks[index]
        if index in entry.calls:
            is_in_history = _is_in_history(message, index)
            rows.append(trace.stored_row(block, entry.calls[index], viewer, is_in_history, entry.late_in))
        else:
            rows.append(trace.streaming_row(message.pk, index, block, "", 0))
    calls = [row.call for row in rows if row.call]
    axis = timing.axis_of(calls, len(rows))
    return groups.render(
        links.group_id(message.pk, indexes[0]),
        [_row(row, entry, viewer, axis) for row in rows],
        calls,
        viewer,
        is_writing=message.state == Message.State.OPEN,
        answered_by=None if indexes[0] in message.withheld else entry.answered_by,
        deferred={call.pk for call in calls if entry.is_deferred(call)},
        sub_agents=[entry.sub_agents[call.pk] for call in calls if call.pk in entry.sub_agents],
    )


def _row(row: trace.Row, entry: Entry, viewer: Viewer, axis: timing.Axis | None) -> str:
    if row.call and row.call.is_delegated:
        return sub_agents.render_row(row, entry.sub_agents.get(row.call.pk), viewer, axis)
    return trace.render_row(row, viewer, axis)


def _is_in_history(message: Message, index: int) -> bool:
    return message.state == Message.State.DONE and index not in message.withheld
