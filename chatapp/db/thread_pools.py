"""Database work for async code, on threads of our own that keep their connections open."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from django.conf import settings
from django.db import Error, connection
from django.urls import set_script_prefix

from chatapp.conf import is_standalone
from chatapp.db import full_disk

P = ParamSpec("P")
T = TypeVar("T")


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

        return await asyncio.get_running_loop().run_in_executor(self._executor, work)


write = ThreadPool("write", 1)  # SQLite has one writer anyway, and a queue is fairer than its lock.
read = ThreadPool("read", 2)
render = ThreadPool("render", 3)  # Apart from `read`, so that no transcript can keep a run waiting.
renew = ThreadPool("renew", 1)  # A lease would lapse if its renewal queued behind other work.
