"""Database work for async code, on threads of our own that keep their connections open."""

import asyncio
import itertools
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from queue import PriorityQueue
from typing import Any, ParamSpec, TypeVar

from django.conf import settings
from django.db import Error, connection
from django.urls import set_script_prefix

from chatapp.conf import is_standalone
from chatapp.db import full_disk

P = ParamSpec("P")
T = TypeVar("T")

KEEPS_PLACE_SECONDS = 1

_place: ContextVar[float | None] = ContextVar("place", default=None)
_numbers = itertools.count()


def keep_place() -> None:
    """For a moment, this task's work queues as if all of it had come now.

    A run makes several writes between a response and its next request. If each went to the back of the
    queue, runs whose responses end together would all wait for the last, and then meet again in each round.
    """
    _place.set(time.monotonic())


def _place_in_queue() -> float:
    kept = _place.get()
    now = time.monotonic()
    if kept is not None and now - kept < KEEPS_PLACE_SECONDS:
        return kept
    return now


def reconnect() -> None:
    """After an error, this thread's connection may be broken, and so may the pool's idle ones."""
    connection.close()
    if pool := getattr(connection, "pool", None):
        pool.check()


def use_script_prefix() -> None:
    """For work outside a request that makes links. Django does this for each request."""
    set_script_prefix(settings.FORCE_SCRIPT_NAME or "/")


class ThreadPool:
    def __init__(self, name: str, threads: int) -> None:
        self._executor = ThreadPoolExecutor(threads, f"db-{name}", initializer=use_script_prefix)
        self._queue: PriorityQueue[tuple[float, int, Callable[[], Any], Future[Any]]] = PriorityQueue()

    async def __call__(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        def work() -> T:
            try:
                if connection.connection is not None and not connection.is_usable():  # PostgreSQL restarted.
                    reconnect()
                return function(*args, **kwargs)
            except Error as error:
                full_disk.note(error)  # For /healthz.
                reconnect()
                raise
            finally:
                # The standalone server's pool has room for our threads. A site's is there for its pages.
                if getattr(connection, "pool", None) and not is_standalone():
                    connection.close()

        result: Future[T] = Future()
        self._queue.put((_place_in_queue(), next(_numbers), work, result))
        self._executor.submit(self._do_the_first)
        return await asyncio.wrap_future(result)

    def _do_the_first(self) -> None:
        _, _, work, result = self._queue.get()
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(work())
            except BaseException as error:
                result.set_exception(error)


write = ThreadPool("write", 1)  # SQLite has one writer anyway, and a queue is fairer than its lock.
read = ThreadPool("read", 2)
render = ThreadPool("render", 3)  # Apart from `read`, so that no transcript can keep a run waiting.
renew = ThreadPool("renew", 1)  # A lease would lapse if its renewal queued behind other work.
