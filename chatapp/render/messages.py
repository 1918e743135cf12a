"""One stored message as a list of parts."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from django.template.loader import render_to_string

from chatapp.claude import demo
from chatapp.claude.blocks import CALLS, THINKING, Json, text_of
from chatapp.models import Message, Run, ToolCall
from chatapp.render import markdown, notices, trace
from chatapp.render.viewer import Viewer
from tools.text import shorten


@dataclass
class Entry:
    """A user's or Claude's message, with everything that is shown as a part of it."""

    message: Message
    opens_turn: bool = False
    calls: dict[int, ToolCall] = field(default_factory=dict)  # This branch's execution, by block index.
    results_were_sent: bool = False
    ended_runs: list[Run] = field(default_factory=list)


@dataclass
class Segment:
    """Neighbouring blocks that are shown as one: a text, a group of calls."""

    kind: str
    indexes: list[int]


def segments(blocks: Sequence[Json], is_blank: Callable[[int], bool]) -> list[Segment]:
    found: list[Segment] = []
    for index, block in enumerate(blocks):
        kind = (
            "calls" if block["type"] in CALLS else "thinking" if block["type"] in THINKING else block["type"]
        )
        if found and found[-1].kind == kind and kind in ("text", "calls"):
            found[-1].indexes.append(index)
        elif "tool_use_id" not in block and not (kind == "text" and is_blank(index)):
            found.append(Segment(kind, [index]))
    return found


def part(template: str, **context: object) -> str:
    return render_to_string(f"transcript/{template}.html", context).strip()


def render(entry: Entry, viewer: Viewer) -> list[str]:
    message = entry.message
    if message.kind == Message.Kind.USER:
        parts = [part("user", text=message.text)]
    elif message.kind == Message.Kind.SUMMARY:
        parts = markdown.render(message.text)
    else:
        parts = lead(entry)
        for segment in segments(message.blocks, lambda index: not message.blocks[index]["text"].strip()):
            parts += _segment(entry, segment, viewer)
    return parts + [part("notice", run=run, words=notices.explain(run)) for run in entry.ended_runs]


def lead(entry: Entry) -> list[str]:
    return [part("scripted")] if entry.opens_turn and entry.message.model == demo.MODEL else []


def thinking(message_id: int, index: int, block: Json, text: str) -> str:
    return part("thinking", id=f"thinking-{message_id}-{index}", text=text, redacted="data" in block)


def unknown(message_id: int, index: int, block: Json) -> str:
    text = shorten(json.dumps(block, ensure_ascii=False, indent=2), 10 * trace.CLIP)
    return part("unknown", id=f"block-{message_id}-{index}", type=block["type"], text=text)


def _segment(entry: Entry, segment: Segment, viewer: Viewer) -> list[str]:
    message, first = entry.message, segment.indexes[0]
    blocks = [message.blocks[index] for index in segment.indexes]
    match segment.kind:
        case "text":
            return markdown.render(text_of(blocks)) + _sources(blocks)
        case "thinking":
            return [thinking(message.pk, first, blocks[0], blocks[0].get("thinking", ""))]
        case "calls":
            rows = [
                trace.stored_row(block, entry.calls[index])
                if index in entry.calls
                else trace.streaming_row(message.pk, index, block, "", 0)
                for index, block in zip(segment.indexes, blocks, strict=True)
            ]
            was_sent = entry.results_were_sent and first not in message.withheld
            return [trace.render_group(rows, viewer, was_sent)]
    return [unknown(message.pk, first, blocks[0])]


def _sources(blocks: Sequence[Json]) -> list[str]:
    citations = [citation for block in blocks for citation in block.get("citations") or []]
    sources = {
        url: {"url": url, "title": citation.get("title") or host, "host": host}
        for citation in citations
        if (host := markdown.host_of(url := str(citation.get("url"))))
    }
    return [part("sources", sources=sources.values())] if sources else []
