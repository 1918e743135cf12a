"""`serve --reload`: a parent process that watches the files which the server and its tools have read.

If a tool changes, the server replaces its tool process. If a setting does, the server is started again.
Django's autoreloader would end it without a drain, which counts as a crash, and would leave it running if
the parent were killed. This parent reads no settings, so each server reads `.env` afresh.
"""

import contextlib
import importlib.util
import multiprocessing
import re
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import assert_never

import watchfiles
from django.utils.autoreload import ensure_echo_on

from chatapp.standalone import reloadable
from chatapp.standalone.reloadable import Listening, Report, Watch, WatchTools

POLL_MILLISECONDS = 100
STOP_SECONDS = 60  # For the drain, and for MCP servers to end.
_CODE_OR_ENV = re.compile(r"[^.~].*\.py|.*\.env|\.env\.[\w.-]+")  # Such as github.env and .env.local.


class Child:
    """One start of the server."""

    def __init__(self, serve: Callable[[], None], port: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self.process = context.Process(target=reloadable.run, args=(serve, theirs, port))
        self.process.start()
        self.is_listening = False
        self.has_failed = False
        theirs.close()

    def reports(self) -> Iterator[Report]:
        with contextlib.suppress(EOFError, OSError):
            while self._pipe.poll():
                yield self._pipe.recv()

    def renew_tools(self) -> None:
        with contextlib.suppress(OSError):
            self._pipe.send(True)

    def stop(self) -> None:
        self._pipe.close()  # The server takes this as it takes SIGTERM, on Windows too.
        self.process.join(STOP_SECONDS)
        self.process.kill()
        self.process.join()
        ensure_echo_on()  # A tool may have ended at a debugger's prompt.


class Reloader:
    def __init__(self, serve: Callable[[], None]) -> None:
        self._serve = serve
        self._port = 0
        self._watched: dict[Path, Watch] = {}
        self._summaries: dict[Path, object] = {}
        self._tool_folders: set[Path] = set()
        self._status: int | None = None  # What to exit with, once it is time to.

    def run(self) -> int:
        self._child = Child(self._serve, self._port)
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, self._on_signal)
        try:
            while self._status is None:
                self._watch(self._folders())
        finally:
            self._child.stop()
        return self._status

    def _on_signal(self, number: int, frame: object) -> None:
        if self._status is not None:
            self._child.process.terminate()  # The second signal ends its wait for calls.
        self._status = 0

    def _folders(self) -> set[Path]:
        """None is watched with its subfolders, which may be a whole home."""
        wanted = {*self._tool_folders, *self._watched, *(path.parent for path in self._watched)}
        return {each for each in wanted if each.is_dir()} or {Path.cwd()}

    def _watch(self, folders: set[Path]) -> None:
        """Until it is time to exit, or there are other folders to watch."""
        changes = watchfiles.watch(
            *folders,
            recursive=False,
            watch_filter=None,
            rust_timeout=POLL_MILLISECONDS,
            yield_on_timeout=True,
        )
        for batch in changes:
            self._read_reports()
            self._act_on({Path(path) for _change, path in batch})
            if self._status is not None or self._folders() != folders:
                return
            self._notice_child_exit()  # This asks for an edit, so every file must be watched by now.

    def _read_reports(self) -> bool:
        reports = list(self._child.reports())
        for report in reports:
            match report:
                case Watch(path, summarize):
                    self._watched[path] = report
                    if summarize:
                        self._summaries[path] = summarize(path)
                case WatchTools(folder):
                    self._tool_folders.add(folder)
                case Listening(port):
                    self._port = port
                    self._child.is_listening = True
                case _:
                    assert_never(report)
        return bool(reports)

    def _notice_child_exit(self) -> None:
        status = self._child.process.exitcode
        if status is None or self._child.has_failed or self._read_reports():
            return
        if status in (0, reloadable.NO_EDIT_HELPS) or not self._watched:
            self._status = status
        else:
            self._child.has_failed = True
            how = f" by signal {-status}" if status < 0 else ""
            _say(f"The server has stopped{how}. It starts again when you save a change.")

    def _act_on(self, paths: set[Path]) -> None:
        own = sorted(path for path in paths if self._needs_restart(path))
        tools = sorted(path for path in paths if path.parent in self._tool_folders and _is_code_or_env(path))
        for path in own + tools:
            _forget_bytecode(path)
        if tools and not own and self._child.is_listening and not self._child.has_failed:
            _say(f"\n{tools[0]} changed. Loading the tools again.")
            self._child.renew_tools()
        elif own or tools:
            _say(f"\n{(own + tools)[0]} changed. Restarting.")
            self._child.stop()
            self._child = Child(self._serve, self._port)

    def _needs_restart(self, path: Path) -> bool:
        if path not in self._watched:
            return path.parent in self._watched and _is_code_or_env(path)
        summarize = self._watched[path].summarize
        if summarize is None:
            return True
        before = self._summaries[path]
        self._summaries[path] = summarize(path)
        return self._summaries[path] != before


def _is_code_or_env(path: Path) -> bool:
    return bool(_CODE_OR_ENV.fullmatch(path.name))


def _forget_bytecode(path: Path) -> None:
    """Python would miss an edit that keeps a file's size, if it came in the same second as the last."""
    if path.suffix == ".py":
        with contextlib.suppress(OSError):
            Path(importlib.util.cache_from_source(str(path))).unlink()


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
