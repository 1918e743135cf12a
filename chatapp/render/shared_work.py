"""Slow work for a page or a download, done once for all who ask for the same thing."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar
from uuid import UUID

from django.db import connection
from django.utils.translation import gettext as _

from chatapp.errors import OverLimit

T = TypeVar("T")

# A result is kept for this multiple of the time that it took. So a crowd that keeps asking for it keeps the
# work going for a twentieth of the time.
KEEP_FACTOR = 20
LONGEST_KEEP_SECONDS = 60
MOST_KEPT = 8


@dataclass
class _Queue:
    """The requests about one conversation. They work one at a time, and leave workers for the others."""

    waiting: int = 0
    turn: threading.Lock = field(default_factory=threading.Lock)


class SharedWork:
    """It runs on the thread of the first request that asks. Other requests wait on theirs."""

    def __init__(self, at_once: int, most_waiting: int) -> None:
        """`most_waiting` is for each conversation."""
        self._workers = threading.Semaphore(at_once)
        self._most_waiting = most_waiting
        self._lock = threading.Lock()
        self._queues: dict[UUID, _Queue] = {}
        self._kept: dict[Hashable, Any] = {}

    def result(self, conversation_id: UUID, key: Hashable, work: Callable[[], T]) -> T:
        """`key` must hold all else that the result depends on. Check access first. Raises OverLimit."""
        key = conversation_id, key
        found: T | None = self._kept.get(key)
        if found is not None:
            return found
        with self._turn_at(conversation_id):
            found = self._kept.get(key)  # The request before may have made it.
            if found is None:
                with _holding(self._workers):
                    start = time.monotonic()
                    found = work()
                self._keep(key, found, min(KEEP_FACTOR * (time.monotonic() - start), LONGEST_KEEP_SECONDS))
            return found

    @contextmanager
    def _turn_at(self, conversation_id: UUID) -> Iterator[None]:
        with self._lock:
            queue = self._queues.get(conversation_id, _Queue())
            if queue.waiting >= self._most_waiting:
                raise OverLimit(_("Too many requests are waiting for this. Try again in a moment."))
            self._queues[conversation_id] = queue
            queue.waiting += 1
        try:
            with _holding(queue.turn):
                yield
        finally:
            with self._lock:
                queue.waiting -= 1
                if not queue.waiting:
                    del self._queues[conversation_id]

    def _keep(self, key: Hashable, result: object, seconds: float) -> None:
        with self._lock:
            self._kept[key] = result
            if len(self._kept) > MOST_KEPT:
                del self._kept[next(iter(self._kept))]
        timer = threading.Timer(seconds, self._forget, [key])
        timer.daemon = True
        timer.start()

    def _forget(self, key: Hashable) -> None:
        with self._lock:
            self._kept.pop(key, None)


@contextmanager
def _holding(lock: "threading.Lock | threading.Semaphore") -> Iterator[None]:
    if not lock.acquire(blocking=False):
        give_connection_back()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def give_connection_back() -> None:
    """Other pages can use it while this request waits."""
    if not connection.in_atomic_block:
        connection.close()
