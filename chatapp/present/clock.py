"""Where a stored time lies on Present's axis."""

from collections.abc import Iterable
from datetime import datetime
from itertools import pairwise

from chatapp.render.transcript import timing
from chatapp.render.transcript.timing import Interval

LONGEST_PAUSE = 1.0  # In seconds.


class Clock:
    """Seconds since a version's first request.

    A longer pause in which nothing ran is cut out, or a wait for a person would shrink the bars to dots.
    """

    def __init__(self, busy: Iterable[Interval]) -> None:
        stretches = timing.merged(busy)
        self._first, self._last = (stretches[0][0], stretches[-1][1]) if stretches else (0.0, 0.0)
        pauses = [(before[1], after[0]) for before, after in pairwise(stretches)]
        self._cut = [(start, end) for start, end in pauses if end - start > LONGEST_PAUSE]
        self.length = self._position(self._last)
        self.cuts = [self._position(start) for start, _end in self._cut]
        self.seconds_cut = timing.length(self._cut)

    def at(self, moment: datetime | None) -> float:
        """An unknown moment lies at 0."""
        return self._position(moment.timestamp()) if moment else 0.0

    def _position(self, timestamp: float) -> float:
        timestamp = min(max(timestamp, self._first), self._last)
        cut = sum(min(end, timestamp) - start for start, end in self._cut if start < timestamp)
        return round(timestamp - self._first - cut, 3)
