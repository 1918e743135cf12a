"""`serve --reload`: a parent process that starts the server again when a file that it has read changes.

Django's autoreloader would end the server without a drain, which counts as a crash, and would leave it
running if the parent were killed. This parent reads no settings, so each server reads `.env` afresh.
"""

import contextlib
import importlib.util
import multiprocessing
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

from django.utils.autoreload import ensure_echo_on

from chatapp.server import reloadable
from chatapp.server.watching import WatchedFile

POLL_SECONDS = 0.2


class Child:
    """One start of the server, and the files that it has reported."""

    def __init__(self, serve: Callable[[], None], port: int) -> None:
        self.port = port
        self.files: list[WatchedFile] = []
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=reloadable.run, args=(serve, theirs, port))
        self._process.start()
        theirs.close()

    def listen(self) -> int | None:
        """Take its reports for a moment. Returns its exit status, if it has ended."""
        status, until = self._process.exitcode, time.monotonic() + POLL_SECONDS
        try:
            while self._pipe.poll(max(0, until - time.monotonic())):
                report = self._pipe.recv()
                if isinstance(report, WatchedFile):
                    self.files.append(report)
                else:
                    self.port = report
        except (EOFError, OSError):
            time.sleep(POLL_SECONDS)
        return status

    def stop(self) -> None:
        self._pipe.close()  # The server takes this as it takes SIGTERM, on Windows too.
        self._process.join(reloadable.STOP_SECONDS + 1)
        self._process.kill()
        self._process.join()
        ensure_echo_on()  # It may have ended at a debugger's prompt.


class Reloader:
    def __init__(self, serve: Callable[[], None]) -> None:
        self._serve = serve
        self._status: int | None = None  # What to exit with, once it is time to.

    def run(self) -> int:
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, self._on_signal)
        port = 0
        while self._status is None:
            child = Child(self._serve, port)
            try:
                changed = self._wait_for_changes(child)
            finally:
                child.stop()
            for path in changed:
                _forget_bytecode(path)
            port = child.port
        return self._status

    def _on_signal(self, number: int, frame: object) -> None:
        self._status = 0

    def _wait_for_changes(self, child: Child) -> list[Path]:
        has_failed = False
        while self._status is None:
            status = child.listen()
            if changed := [file.path for file in child.files if file.has_changed()]:
                _say(f"\n{changed[0]} changed. Restarting.")
                return changed
            if status is None or has_failed or self._status is not None:
                continue
            if status in (0, reloadable.NO_EDIT_HELPS) or not child.files:
                self._status = status
            else:
                has_failed = True
                how = f" by signal {-status}" if status < 0 else ""
                _say(f"The server has stopped{how}. It starts again when you save a change.")
        return []


def _forget_bytecode(path: Path) -> None:
    """Python would miss an edit that keeps a file's size, if it came in the same second as the last."""
    if path.suffix == ".py":
        with contextlib.suppress(OSError):
            Path(importlib.util.cache_from_source(str(path))).unlink()


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
