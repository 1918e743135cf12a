"""The trace: one row for each call, pairing its request and its result, in a group with a time axis."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.formats import number_format
from django.utils.translation import gettext as _

from chatapp.claude.blocks import SERVER_CALLS, Json
from chatapp.models import ToolCall
from chatapp.render import attachments, decisions
from chatapp.render.viewer import Viewer
from tools.text import shorten

Axis = tuple[float, float]  # Its origin as a timestamp, and its length in seconds.

CLIP = 2_000
HUES = 6
_ICONS = {
    "streaming": "…",
    "queued": "○",
    "awaiting_approval": "●",
    "running": "◐",
    "success": "✓",
    "error": "✕",
    "denied": "⊘",
    "cancelled": "■",
    "interrupted": "!",
}


@dataclass(frozen=True)
class Value:
    text: str
    size: int
    is_clipped: bool = False
    url: str = ""  # Of the whole.


@dataclass(frozen=True)
class Row:
    anchor: str
    hue: int
    block: Json
    brief: str
    input: Value
    call: ToolCall | None = None  # None while Claude is still writing the response.
    result: Value | None = None
    images: Sequence[attachments.Attachment] = ()
    can_branch: bool = False
    late_anchor: str = ""  # Of its late result, once the branch has that.

    @property
    def state(self) -> str:
        return self.call.state if self.call else "streaming"

    @property
    def by_server(self) -> bool:
        return self.block["type"] in SERVER_CALLS

    @property
    def icon(self) -> str:
        return _ICONS[self.state]

    @property
    def label(self) -> str:
        return str(self.call.get_state_display()) if self.call else _("writing")

    @property
    def error_line(self) -> str:
        if not self.call or not self.call.is_finished or self.state == ToolCall.State.SUCCESS:
            return ""
        return shorten(self.call.head.removeprefix("Error: ").strip().partition("\n")[0], 300)

    @property
    def duration(self) -> str:
        return duration(self.call.seconds) if self.call and self.call.seconds is not None else ""

    @property
    def fields(self) -> list[decisions.Field]:
        return decisions.fields(self.call) if self.call else []

    @cached_property
    def question(self) -> decisions.Question | None:
        return decisions.question(self.call) if self.call and self.call.is_question else None


def anchor(message_id: int, index: int) -> str:
    return f"call-{message_id}-{index}"


def hue(message_id: int, index: int) -> int:
    return (message_id + index) % HUES


def streaming_row(message_id: int, index: int, block: Json, head: str, size: int) -> Row:
    value = Value(head[:CLIP], size, size > CLIP)
    return Row(anchor(message_id, index), hue(message_id, index), block, shorten(head, 120), value)


def stored_row(
    block: Json, call: ToolCall, viewer: Viewer, is_in_history: bool, late_in: Mapping[int, int] = {}
) -> Row:
    def value(field: str, text: str, size: int) -> Value:
        if size <= CLIP:
            return Value(pretty(text), size)
        route, link = ("shared-value", [viewer.share]) if viewer.share else ("call-value", [])
        return Value(text[:CLIP], size, True, reverse(route, args=[*link, call.pk, field]))

    given = json.loads(call.input or "{}") if call.origin in ToolCall.OWN_INPUT else block["input"]
    brief = ", ".join(f"{key}: {json.dumps(item, ensure_ascii=False)}" for key, item in given.items())
    return Row(
        anchor(call.message_id, call.index),
        hue(call.message_id, call.index),
        block,
        shorten(brief or call.input.removeprefix("{}"), 120),
        value("input", call.input, len(call.input)),
        call,
        value("result", call.head, call.result_size) if call.is_finished else None,
        attachments.describe(call.conversation_id, viewer, call.images),
        is_in_history and call.is_finished and not call.by_server,
        late_anchor(late_in[call.pk], call) if call.pk in late_in else "",
    )


def late_anchor(holder_id: int, call: ToolCall) -> str:
    return f"late-{holder_id}-{call.message_id}-{call.index}"


def render_late(holder_id: int, calls: Sequence[ToolCall], viewer: Viewer) -> str:
    """The final results of background calls, at the place where Claude got them."""
    rows = [
        stored_row(
            {"id": call.tool_use_id, "name": call.name, "input": {}},
            call,
            viewer,
            False,
            {call.pk: holder_id},
        )
        for call in calls
    ]
    return render_to_string("trace/late.html", {"rows": rows, "viewer": viewer}).strip()


def pretty(text: str) -> str:
    """Indent JSON, but only where that changes nothing except white space."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text
    spellings = (json.dumps(value, ensure_ascii=False, separators=s) for s in [(",", ":"), (", ", ": ")])
    return json.dumps(value, ensure_ascii=False, indent=2) if text in spellings else text


def duration(seconds: float) -> str:
    if seconds < 0.0995:
        return _("%s ms") % number_format(max(1, round(seconds * 1000)))
    if seconds >= 59.95:
        minutes, rest = divmod(round(seconds), 60)
        return f"{minutes}:{rest:02}"
    return _("%s s") % number_format(round(seconds, 1), 1)


def render_row(row: Row, viewer: Viewer, axis: Axis | None = None) -> str:
    context: dict[str, object] = {"row": row, "call": row.call, "viewer": viewer}
    if row.call and axis and (span := _span(row.call)):
        context["bar"] = _bar(span, axis)
    return render_to_string("trace/row.html", context)


def render_group(rows: Sequence[Row], viewer: Viewer, answered_by: int | None, is_writing: bool) -> str:
    calls = [row.call for row in rows if row.call]
    axis = axis_of(calls)
    return wrap_group([render_row(row, viewer, axis) for row in rows], calls, viewer, answered_by, is_writing)


def wrap_group(
    rendered_rows: Sequence[str],
    calls: list[ToolCall],
    viewer: Viewer,
    answered_by: int | None,
    is_writing: bool,
) -> str:
    """`is_writing` says that the response which asks for these calls still streams."""
    spans = sorted(span for call in calls if (span := _span(call)))
    ours = [call for call in calls if not call.by_server]
    context: dict[str, object] = {
        "rows": rendered_rows,
        "errors": sum(call.state in ToolCall.FAILED for call in calls),
        "unfinished": sum(not call.is_finished for call in calls),
        "in_parallel": len(ours) > 1 and _wall_time(spans) < sum(end - start for start, end in spans),
        "sent": len(ours) if answered_by else 0,
        "answered_by": answered_by,
        "viewer": viewer,
        "to_approve": sum(c.state == ToolCall.State.AWAITING_APPROVAL and not c.is_question for c in calls),
        "is_writing": is_writing,
    }
    if spans and not context["unfinished"] and not is_writing:
        context["wall_time"] = duration(_wall_time(spans))
        context["tool_time"] = duration(sum(end - start for start, end in spans))
    if sum(call.state == ToolCall.State.RUNNING for call in ours) > 1:
        context["in_parallel"] = True
    if (axis := axis_of(calls)) and ((until := _ahead_until(calls)) or is_writing):
        context["bar"] = _bar((axis[0], until or axis[0]), axis)
        context["overlap"] = duration(until - axis[0]) if until else ""
    return render_to_string("trace/group.html", context).strip()


def axis_of(calls: list[ToolCall]) -> Axis | None:
    if not (spans := [span for call in calls if (span := _span(call))]):
        return None
    origin, end = min(spans)[0], max(_ahead_until(calls), *(end for _start, end in spans))
    return origin, max(end - origin, 1e-6)


def _ahead_until(calls: list[ToolCall]) -> float:
    """When Claude ended the response, if any of these calls started before that."""
    return max((call.ahead_until.timestamp() for call in calls if call.ahead_until), default=0)


def _bar(span: tuple[float, float], axis: Axis) -> dict[str, str]:
    (start, end), (origin, length) = span, axis
    width = max((end - start) / length * 100, 1.5)
    return {
        "x": f"{min((start - origin) / length * 100, 100 - width):.1f}",
        "width": f"{width:.1f}",
        "start": f"{start * 1000:.0f}",
        "end": f"{end * 1000:.0f}",
    }


def _span(call: ToolCall) -> tuple[float, float] | None:
    """When it ran. A running call has no length yet: the browser's clock draws that."""
    start: datetime | None = call.started_at
    return (start.timestamp(), start.timestamp() + (call.seconds or 0)) if start else None


def _wall_time(spans: Sequence[tuple[float, float]]) -> float:
    """The time during which any call ran. Waiting for a person doesn't count."""
    total = reached = 0.0
    for start, end in spans:
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total
