"""The trace: one row for each call, pairing its request and its result."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from django.template.loader import render_to_string
from django.utils.formats import number_format
from django.utils.translation import gettext as _

from chatapp import waits
from chatapp.claude.blocks import SERVER_CALLS, Json, indented
from chatapp.models import ToolCall
from chatapp.render.transcript import attachments, folds, links, previews, timing
from chatapp.render.viewer import Viewer
from chatapp.toolbox import call_errors
from chatapp.waits.kind import Kind
from tools.text import shorten

CLIP = 2_000
HUES = 6
_ICONS = {
    "streaming": "more",
    "queued": "ring",
    "awaiting_approval": "question",
    "running": "spinner",
    "success": "check",
    "error": "close",
    "denied": "denied",
    "cancelled": "stop",
    "interrupted": "warning",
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

    is_nested: bool = False  # It is a sub-agent's, and shows under its parent's row.

    @property
    def link(self) -> str:
        return links.to_call(self.call) if self.call else f"#{self.anchor}"

    @property
    def state(self) -> str:
        return self.call.state if self.call else "streaming"

    @property
    def by_server(self) -> bool:
        return self.block["type"] in SERVER_CALLS

    @property
    def has_changed_something(self) -> bool:
        call = self.call
        if call is None or call.origin == ToolCall.Origin.REPLACED or self.is_answered_by_a_person:
            return False
        return folds.has_changed_something(call)

    @property
    def icon(self) -> str:
        return _ICONS[self.state]

    @property
    def label(self) -> str:
        if self.call and waits.is_for_others(self.call):
            return _("waits for an approver")
        if self.call:
            return str(ToolCall.State(self.call.state).label)
        return _("writing")

    @property
    def error_line(self) -> str:
        if not self.call or not self.call.is_finished or self.state == ToolCall.State.SUCCESS:
            return ""
        line = self.call.head.removeprefix("Error: ").strip().partition("\n")[0]
        return shorten(line if self.state == ToolCall.State.ERROR else call_errors.translated(line), 300)

    @property
    def outcome(self) -> str:
        """A line of its result. A question shows its whole answer instead."""
        if not self.call or self.state != ToolCall.State.SUCCESS or self.is_answered_by_a_person:
            return ""
        return previews.line(self.call.head) if self.call.is_delegated else previews.of_result(self.call)

    @property
    def duration(self) -> str:
        if self.call and self.call.seconds is not None:
            return duration(self.call.seconds)
        return ""

    @property
    def is_answered_by_a_person(self) -> bool:
        return self.call is not None and waits.is_answered_by_a_person(self.call)

    @cached_property
    def shown_waits(self) -> list[Kind]:
        """Those that are over, and the first of those that are open."""
        if self.call is None:
            return []
        found = waits.of(self.call)
        still_open = [wait for wait in found if wait.is_open]
        return [wait for wait in found if not wait.is_open] + still_open[:1]

    @property
    def headline(self) -> str:
        return next((wait.headline for wait in reversed(self.shown_waits) if wait.headline), "")


def hue(message_id: int, index: int) -> int:
    return (message_id + index) % HUES


def streaming_row(message_id: int, index: int, block: Json, head: str, size: int) -> Row:
    value = Value(head[:CLIP], size, size > CLIP)
    return Row(links.row_id(message_id, index), hue(message_id, index), block, previews.of_input(head), value)


def stored_row(
    block: Json, call: ToolCall, viewer: Viewer, is_in_history: bool, late_in: Mapping[int, int] = {}
) -> Row:
    def value(field: str, text: str, size: int) -> Value:
        if size <= CLIP:
            return Value(pretty(text), size)
        return Value(text[:CLIP], size, True, viewer.url("call-value", call.pk, field))

    return Row(
        links.row_id(call.message_id, call.index),
        hue(call.message_id, call.index),
        block,
        previews.of_input(call.input),
        value("input", call.input, len(call.input)),
        call,
        value("result", call.head, call.result_size) if call.is_finished else None,
        attachments.describe(call.conversation_id, viewer, call.images),
        is_in_history and call.is_finished and not call.by_server,
        links.late_id(late_in[call.pk], call) if call.pk in late_in else "",
    )


def block_of(call: ToolCall) -> Json:
    """As much of it as a row needs."""
    kind = "server_tool_use" if call.by_server else "tool_use"
    return {"type": kind, "id": call.tool_use_id, "name": call.name}


def render_late(holder_id: int, calls: Sequence[ToolCall], viewer: Viewer) -> str:
    """The final results of background calls, at the place where Claude got them."""
    rows = [
        stored_row(block_of(call), call, viewer, is_in_history=False, late_in={call.pk: holder_id})
        for call in calls
    ]
    return render_to_string("tooltrail/trace/late.html", {"rows": rows, "viewer": viewer}).strip()


def pretty(text: str) -> str:
    """Indent JSON, but only where that changes nothing except white space."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text
    spellings = (json.dumps(value, ensure_ascii=False, separators=s) for s in [(",", ":"), (", ", ": ")])
    return indented(value) if text in spellings else text


def duration(seconds: float) -> str:
    if seconds < 0.0995:
        return _("%s ms") % number_format(max(1, round(seconds * 1000)))
    if seconds >= 59.95:
        minutes, rest = divmod(round(seconds), 60)
        return f"{minutes}:{rest:02}"
    return _("%s s") % number_format(round(seconds, 1), 1)


def render_row(
    row: Row,
    viewer: Viewer,
    axis: timing.Axis | None = None,
    template: str = "row",
    more: Mapping[str, object] = {},
) -> str:
    context = {"row": row, "call": row.call, "viewer": viewer, **more}
    if row.call and row.state != ToolCall.State.WAITING and (ran := timing.interval(row.call)):
        context["bar"] = axis.bar(*ran) if axis else timing.times(*ran)
    return render_to_string(f"tooltrail/trace/{template}.html", context)
