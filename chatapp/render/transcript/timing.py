"""When a group's calls ran: which of them overlapped, and where their bars lie on the group's time axis."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from chatapp.models import ToolCall

Interval = tuple[float, float]  # Two timestamps.

NARROWEST_BAR = 1.5  # In percent.


@dataclass(frozen=True)
class Axis:
    """Only the time in which something ran, so a wait for approval takes no room. timers.js draws alike."""

    busy: Sequence[Interval]

    @property
    def origin(self) -> float:
        return self.busy[0][0]

    def bar(self, start: float, end: float) -> dict[str, str]:
        width = max(self._percent(end) - self._percent(start), NARROWEST_BAR)
        x = min(self._percent(start), 100 - width)
        return {"x": f"{x:.1f}", "width": f"{width:.1f}", **times(start, end)}

    def _percent(self, moment: float) -> float:
        before = sum(min(end, moment) - start for start, end in self.busy if start < moment)
        return before / max(length(self.busy), 1e-6) * 100


def times(start: float, end: float) -> dict[str, str]:
    """For the browser's clock."""
    return {"start": f"{start * 1000:.0f}", "end": f"{end * 1000:.0f}"}


def axis_of(calls: Sequence[ToolCall], rows: int) -> Axis | None:
    """`rows` also counts calls that are still being written. A lone one has no bar to be compared with."""
    is_alone = rows < 2 and not any(call.is_delegated for call in calls)
    if is_alone or not (ran := intervals(calls)):
        return None
    origin = min(ran)[0]
    return Axis(merged([*ran, (origin, max(origin, ahead_until(calls)))]))


def ahead_until(calls: Sequence[ToolCall]) -> float:
    """When Claude ended the response, if any of these calls started before that."""
    return max((call.ahead_until.timestamp() for call in calls if call.ahead_until), default=0)


def interval(call: ToolCall) -> Interval | None:
    """When it ran. A running call has no length yet: the browser's clock draws that."""
    start = call.started_at
    if not start:
        return None
    return (start.timestamp(), start.timestamp() + (call.seconds or 0))


def intervals(calls: Sequence[ToolCall]) -> list[Interval]:
    return list(filter(None, map(interval, calls)))


def length(ran: Iterable[Interval]) -> float:
    return sum(end - start for start, end in ran)


def merged(ran: Iterable[Interval]) -> list[Interval]:
    """The stretches of time in which any of these ran, in order."""
    stretches: list[Interval] = []
    for start, end in sorted(ran):
        if stretches and start < stretches[-1][1]:
            stretches[-1] = stretches[-1][0], max(end, stretches[-1][1])
        else:
            stretches.append((start, end))
    return stretches


def in_parallel(calls: Sequence[ToolCall]) -> int:
    """The most calls that ran in one stretch of time, or 0 if no two overlapped."""
    running = [call for call in calls if call.state == ToolCall.State.RUNNING]
    ran = intervals([call for call in calls if call.state != ToolCall.State.RUNNING])
    ran += [(start, math.inf) for start, _end in intervals(running)]
    counts = [sum(first <= start < last for start, _end in ran) for first, last in merged(ran)]
    most = max([len(running), *counts])  # A viewer who sees no details has states, but no times.
    return most if most > 1 else 0
