"""Only calls that overlapped are parallel, and the axis holds only the time in which something ran."""

from datetime import UTC, datetime

import pytest

from chatapp.models import ToolCall
from chatapp.render.transcript import timing


def ran(start, seconds=None):
    state = "running" if seconds is None else "success"
    return ToolCall(state=state, started_at=datetime.fromtimestamp(1000 + start, UTC), seconds=seconds)


@pytest.mark.parametrize(
    ("calls", "count"),
    [
        ([ran(0, 1), ran(0, 2), ran(25, 1)], 2),
        ([ran(0, 1), ran(0, 2), ran(25)], 2),
        ([ran(0, 1), ran(0, 2), ToolCall(state="cancelled")], 2),
        ([ran(0, 1), ran(1, 1), ran(600, 1)], 0),
        ([ran(0), ran(0.1, 0.2), ran(0.2, 0.2)], 3),
        ([ToolCall(state="running"), ToolCall(state="running")], 2),
    ],
)
def test_only_calls_that_overlapped_count(calls, count):
    assert timing.in_parallel(calls) == count


def test_idle_time_takes_no_room():
    calls = [ran(0, 1), ran(0, 3), ran(25, 1)]
    bars = [timing.axis_of(calls, len(calls)).bar(*each) for each in timing.intervals(calls)]
    assert [(bar["x"], bar["width"]) for bar in bars] == [("0.0", "25.0"), ("0.0", "75.0"), ("75.0", "25.0")]
