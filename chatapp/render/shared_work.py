"""Slow work for a page or a download, done once for all who ask for the same thing."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, TypeVar

from django.db import connection
from django.utils.translation import gettext as _

from chatapp.conversations.refusals import OverLimit

T = TypeVar("T")

# A result is kept for this multiple of the time that it took. So a crowd that keeps asking for it keeps the
# work going for a twentieth of the time.
KEEP_FACTOR = 20
LONGEST_KEEP_SECONDS = 60
MOST_KEPT = 8


class SharedWork:
    """It runs on the thread of the first request that asks. Other requests wait on theirs."""

    def __init__(self, at_once: int, most_waiting: int) -> None:
        self._workers = threading.Semaphore(at_once)
        self._places = threading.Semaphore(most_waiting)
        self._lock = threading.Lock()
        self._under_way: dict[Hashable, Future[Any]] = {}
        self._kept: dict[Hashable, Future[Any]] = {}

    def result(self, key: Hashable, work: Callable[[], T]) -> T:
        """`key` must hold all that the result depends on. Check access first. Raises OverLimit."""
        if not self._places.acquire(blocking=False):
            raise OverLimit(_("Too many requests are waiting for this. Try again in a moment."))
        try:
            own: Future[T] = Future()
            with self._lock:
                future: Future[T] = self._kept.get(key) or self._under_way.setdefault(key, own)
            if future is own:
                self._do(key, work, own)
            elif not future.done():
                give_connection_back()
            return future.result()
        finally:
            self._places.release()

    def _do(self, key: Hashable, work: Callable[[], T], future: Future[T]) -> None:
        try:
            if not self._workers.acquire(blocking=False):
                give_connection_back()
                self._workers.acquire()
            try:
                start = time.monotonic()
                future.set_result(work())
            finally:
                self._workers.release()
        except BaseException as error:  # Each request that waits raises it.
            future.set_exception(error)
        else:
            self._keep(key, future, min(KEEP_FACTOR * (time.monotonic() - start), LONGEST_KEEP_SECONDS))
        finally:
            with self._lock:
                del self._under_way[key]

    def _keep(self, key: Hashable, future: Future[T], seconds: float) -> None:
        with self._lock:
            self._kept[key] = future
            if len(self._kept) > MOST_KEPT:
                del self._kept[next(iter(self._kept))]
        timer = threading.Timer(seconds, self._forget, [key])
        timer.daemon = True
        timer.start()

    def _forget(self, key: Hashable) -> None:
        with self._lock:
            self._kept.pop(key, None)


def give_connection_back() -> None:
    """Other pages can use it while this request waits."""
    if not connection.in_atomic_block:
        connection.close()
