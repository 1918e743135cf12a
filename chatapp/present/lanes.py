"""A version of a turn as lanes on its time axis: one for the model, and one for each call."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from os.path import commonprefix

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from chatapp.models import ToolCall
from chatapp.present.recording import CallId, Recording, Span
from chatapp.render.transcript import notices, timing, trace
from chatapp.runs.sub_agents import title_of
from tools.text import shorten

LONGEST_DIFFERENCE = 80
_LONGEST_COMMON_START = 10
_LAST_WORD = re.compile(r"\w{1,6}\Z")

Place = tuple[str | int, ...]  # The keys and indexes that lead to a value.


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
    is_nested: bool = False  # It is a sub-agent's.

    @property
    def end(self) -> float:
        return max((bar.end for bar in self.bars), default=0)


@dataclass(frozen=True)
class Version:
    """What Present says of a version as a whole, above and below its lanes."""

    recording: Recording
    number: int  # Among its turn's versions. 0 if it is the only one.
    is_serial: bool  # Parallel calls were switched off.
    is_running: bool

    @property
    def title(self) -> str:
        calls = self.recording.calls
        responses = self.recording.responses
        groups = [self.recording.calls_of(each.pk) for each in responses]
        if any(map(timing.in_parallel, groups)):
            return _("In parallel")
        if self.is_serial:
            return _("One at a time")
        if any(len(group) > 1 for group in groups):
            return _("Asked together")
        if len(calls) > 1:
            return _("One after another")
        if calls:
            return _("One call")
        if self.is_running:
            return _("Under way")
        if any(each.blocks for each in responses):
            return _("No tool calls")
        return _("No answer")

    @property
    def time(self) -> str:
        if not self.recording.is_timed:
            return ""
        return trace.duration(self.recording.clock.length)

    @property
    def model_calls(self) -> str:
        tree = [self.recording, *self.recording.sub_agents.values()]
        if self.recording.is_timed:
            count = sum(len(attempts) for each in tree for attempts in each.requests.values())
        else:
            count = sum(bool(response.blocks) for each in tree for response in each.responses)
        return ngettext("%(n)s model call", "%(n)s model calls", count) % {"n": count}

    @property
    def cost(self) -> str:
        if not self.time:
            return self.model_calls
        return _("%(time)s and %(calls)s") % {"time": self.time, "calls": self.model_calls}

    @property
    def ending(self) -> str:
        """Why it ended, if not in the ordinary way."""
        endings = self.recording.entries[self.recording.messages[-1].shown_in].endings
        return notices.explain(endings[-1]) if endings else ""

    @property
    def time_cut(self) -> str:
        seconds = self.recording.clock.seconds_cut
        return trace.duration(seconds) if seconds else ""

    @cached_property
    def lanes(self) -> list[Lane]:
        return _lanes(self.recording)

    @property
    def has_waits(self) -> bool:
        return any(bar.kind == "wait" for lane in self.lanes for bar in lane.bars)


def _lanes(recording: Recording) -> list[Lane]:
    bars = []
    if recording.is_timed:
        for request in chain.from_iterable(recording.requests.values()):
            kind = "failed" if request.failure else "model"
            bars.append(_bar(recording, kind, recording.span_of_request(request)))
    lanes = [Lane(_("Demo model") if recording.is_scripted else "Claude", bars)]
    for call, difference in zip(recording.calls, differences(recording.calls), strict=True):
        own = recording.sub_agents.get(call.pk)
        if own and recording.viewer.sees_details:
            difference = shorten(title_of(own.messages[0].text), LONGEST_DIFFERENCE)
        lanes.append(_lane(recording, call, difference))
        if own:
            lanes += [replace(lane, is_nested=True) for lane in _lanes(own)]
    return lanes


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
    if bars:
        remark = ""
    elif call.by_server:
        remark = _("run by Anthropic")
    else:
        remark = str(call.get_origin_display())
    id_ = CallId(call.tool_use_id, call.message_id, call.index)
    return Lane(call.name, bars, id_, call.state, note, remark, difference)


def _bar(recording: Recording, kind: str, span: Span) -> Bar:
    start, end = span
    if end > start:
        label = trace.duration((end - start).total_seconds())
    else:
        label = _("length unknown")
    if kind == "wait":
        label = _("waited %s for a person") % label
    elif kind == "failed":
        label = _("failed, %s") % label
    return Bar(kind, recording.clock.at(start), recording.clock.at(end), label)


def differences(calls: list[ToolCall]) -> list[str]:
    """For each call, the values in which its input differs from that of another call of its name."""
    inputs = [_values_of(call) for call in calls]
    namesakes: dict[str, list[int]] = defaultdict(list)
    for number, call in enumerate(calls):
        namesakes[call.name].append(number)
    words = [""] * len(calls)
    for numbers in namesakes.values():
        starts = _starts_of_differences([inputs[number] for number in numbers])
        for number in numbers:
            parts = [
                _without_start(text, starts[place])
                for place, text in inputs[number].items()
                if place in starts
            ]
            words[number] = shorten(", ".join(parts), LONGEST_DIFFERENCE)
    return words


def _starts_of_differences(inputs: list[dict[Place, str]]) -> dict[Place, int]:
    """For each place where the inputs differ, how many characters of its value needn't be shown."""
    by_place: dict[Place, list[str]] = defaultdict(list)
    for values in inputs:
        for place, text in values.items():
            by_place[place].append(text)
    starts = {}
    for place, texts in by_place.items():
        if len(set(texts)) > 1:
            starts[place] = _length_to_skip(texts)
        elif len(texts) < len(inputs):
            starts[place] = 0
    return starts


def _length_to_skip(texts: list[str]) -> int:
    """Paths, addresses and queries often begin alike, and would fill the lane with that."""
    common = commonprefix(texts)  # noqa: RUF071
    if len(common) <= _LONGEST_COMMON_START:
        return 0
    return len(_LAST_WORD.sub("", common))


def _without_start(text: str, start: int) -> str:
    return "…" + text[start:] if start else text


def _values_of(call: ToolCall) -> dict[Place, str]:
    """An input that is hidden, unfinished or invalid has none."""
    try:
        return dict(_leaves(json.loads(call.input), ()))
    except (ValueError, RecursionError):
        return {}


def _leaves(value: object, place: Place) -> Iterator[tuple[Place, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*place, key))
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _leaves(inner, (*place, index))
    elif isinstance(value, str):
        yield place, " ".join(value.split())
    else:
        yield place, json.dumps(value)
