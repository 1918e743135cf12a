"""Long work in Python, in slices, because other users' runs need the interpreter too."""

from collections.abc import Iterable, Iterator
from time import monotonic, sleep
from typing import TypeVar

T = TypeVar("T")

_SLICE_SECONDS = 0.001


def paced(items: Iterable[T]) -> Iterator[T]:
    """The same items, with a pause after each millisecond that is spent on them. Not for an event loop."""
    busy_since = monotonic()
    for item in items:
        yield item
        if monotonic() - busy_since > _SLICE_SECONDS:
            sleep(_SLICE_SECONDS)
            busy_since = monotonic()
