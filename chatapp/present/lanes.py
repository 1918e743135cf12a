"""A version's lanes: one for the model, and one for each call."""

from dataclasses import dataclass

from django.utils.translation import gettext as _

from chatapp.models import ToolCall
from chatapp.present import differences
from chatapp.present.ids import CallId
from chatapp.present.recording import Recording, Span
from chatapp.render.transcript import trace


@dataclass(frozen=True)
class Bar:
    kind: str  # "model", "call", "failed" or "wait".
    start: float
    end: float
    label: str


@dataclass(frozen=True)
class Lane:
    name: str
    bars: list[Bar]
    id: CallId | None = None
    state: str = ""
    note: str = ""  # How long it took, or how it ended.
    remark: str = ""  # Why it has no bar.
    difference: str = ""  # What tells it from other calls of its tool.

    @property
    def end(self) -> float:
        return max((bar.end for bar in self.bars), default=0)


def of(recording: Recording) -> list[Lane]:
    requests = [each for attempts in recording.requests.values() for each in attempts if recording.is_timed]
    bars = [
        _bar(recording, "failed" if each.failure else "model", recording.span_of_request(each))
        for each in requests
    ]
    model = Lane(_("Demo model") if recording.is_scripted else "Claude", bars)
    calls = zip(recording.calls, differences.of(recording.calls), strict=True)
    return [model, *(_lane(recording, call, difference) for call, difference in calls)]


def _lane(recording: Recording, call: ToolCall, difference: str) -> Lane:
    bars = []
    is_waiting = call.state == ToolCall.State.WAITING
    if recording.is_timed and call.created_at and (call.decided_at or is_waiting):
        bars.append(_bar(recording, "wait", (call.created_at, call.decided_at or recording.now)))
    if ran := recording.span_of_call(call):
        bars.append(_bar(recording, "failed" if call.state in ToolCall.FAILED else "call", ran))
    note = str(call.get_state_display())
    if ran and call.state == ToolCall.State.SUCCESS and call.seconds is not None:
        note = trace.duration(call.seconds)
    remark = _("run by Anthropic") if call.by_server else str(call.get_origin_display())
    id_ = CallId(call.tool_use_id, call.message_id, call.index)
    return Lane(call.name, bars, id_, call.state, note, "" if bars else remark, difference)


def _bar(recording: Recording, kind: str, span: Span) -> Bar:
    start, end = span
    label = trace.duration((end - start).total_seconds()) if end > start else _("length unknown")
    if kind == "wait":
        label = _("waited %s for a person") % label
    elif kind == "failed":
        label = _("failed, %s") % label
    return Bar(kind, recording.clock.at(start), recording.clock.at(end), label)
