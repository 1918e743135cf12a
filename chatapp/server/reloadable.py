"""The server's side of `serve --reload`: it reports to its parent, and ends when the parent hangs up."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection

from chatapp.server.watching import WatchedFile, Watcher

STOP_SECONDS = 10  # For the drain, and for MCP servers to end.
EXIT_SECONDS = 2  # After that, for threads that a tool has left running.
NO_EDIT_HELPS = 2  # An exit status that ends the parent too. argparse uses it for a bad option.


@dataclass
class Parent:
    pipe: Connection
    port: int  # The one that the server before this listened on, or 0.

    def __post_init__(self) -> None:
        self.watcher = Watcher(self.report)

    def report(self, file_or_port: WatchedFile | int) -> None:
        with contextlib.suppress(OSError):  # It has hung up.
            self.pipe.send(file_or_port)


parent: Parent | None = None  # None without --reload.


def run(serve: Callable[[], None], pipe: Connection, port: int) -> None:
    global parent
    parent = Parent(pipe, port)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl+C reaches the parent too, which then hangs up.
    _undo_multiprocessing()
    threading.Thread(target=_stop_on_hangup, args=[pipe], name="reloader", daemon=True).start()
    parent.watcher.install()
    try:
        serve()
    except BaseException:
        parent.watcher.watch_missing_modules()
        raise
    finally:
        _exit_within(EXIT_SECONDS)
        _end_workers()


def _undo_multiprocessing() -> None:
    """Tools get the usual start method, and `breakpoint()` gets the terminal."""
    multiprocessing.set_start_method(None, force=True)
    with contextlib.suppress(OSError):
        sys.stdin = os.fdopen(0, closefd=False)


def _stop_on_hangup(pipe: Connection) -> None:
    """The pipe also closes if the parent is killed."""
    with contextlib.suppress(EOFError, OSError):
        pipe.recv()
    _exit_within(STOP_SECONDS)
    signal.raise_signal(signal.SIGTERM)


def _exit_within(seconds: float) -> None:
    def exit_now() -> None:
        _end_workers()
        os._exit(1)

    timer = threading.Timer(seconds, exit_now)
    timer.daemon = True
    timer.start()


def _end_workers() -> None:
    """Those of a tool's process pool. multiprocessing would wait for them before the pool is shut down."""
    for worker in multiprocessing.active_children():
        worker.kill()
