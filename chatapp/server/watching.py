"""Which files `serve --reload` watches: those that the server reads its code and its settings from.

No folder is watched as a whole, so a database or an output file beside the tools restarts nothing.
"""

import os
import re
import site
import sys
import sysconfig
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

_ENV_FILE = re.compile(r"(\.env|[\\/]\.env\.[\w.-]+)$")  # Such as .env, github.env and .env.local.

Summary = Callable[[Path], object]


class WatchedFile:
    """A path as it was when the server read it. It need not exist."""

    def __init__(self, path: Path, summarize: Summary | None = None) -> None:
        """With `summarize`, a change counts only if that function's answer changes too."""
        self.path, self._summarize = path, summarize
        self._stamp, self._summary = _stamp(path), summarize and summarize(path)

    def has_changed(self) -> bool:
        if (stamp := _stamp(self.path)) == self._stamp:
            return False
        before = self._summary
        self._stamp, self._summary = stamp, self._summarize and self._summarize(self.path)
        return self._summarize is None or self._summary != before


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        found = path.stat()
    except (OSError, ValueError):
        return None
    return found.st_mtime_ns, found.st_size


class Watcher:
    """Reports each file before it is read. `sys.modules` would lack the very module that fails to load."""

    def __init__(self, report: Callable[[WatchedFile], None]) -> None:
        self._report = report
        self._watched: set[Path] = set()
        self._missing: dict[str, list[WatchedFile]] = {}
        folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
        # Windows counts the environment's own folder, which may be the author's, among the sites.
        self._libraries = tuple(f"{folder}{os.sep}" for folder in folders if folder != sys.prefix)

    def install(self) -> None:
        sys.meta_path.insert(0, self)
        sys.addaudithook(self._notice_env_files)

    def watch(self, path: Path, summarize: Summary | None = None) -> None:
        if (path := path.absolute()) not in self._watched:
            self._watched.add(path)
            self._report(WatchedFile(path, summarize))

    def watch_missing_modules(self) -> None:
        """After a failed start, which writing or installing one of them may mend."""
        for places in list(self._missing.values()):
            for file in places:
                self._report(file)

    def is_library(self, path: str) -> bool:
        return path.startswith(self._libraries)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Python's import hook. It finds what the finders after it find."""
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if spec.has_location and spec.origin and not self.is_library(spec.origin):
                    self.watch(Path(spec.origin))
                return spec
        stem = name.rpartition(".")[2]
        self._missing[name] = [
            WatchedFile(Path(folder, file))
            for folder in path or sys.path
            for file in (f"{stem}.py", f"{stem}/__init__.py")
        ]
        return None

    def _notice_env_files(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Ours, an MCP server's `envFile`, and one that the author's code loads."""
        if event == "open" and isinstance(file := arguments[0], str | Path) and _ENV_FILE.search(str(file)):
            self.watch(Path(file))
