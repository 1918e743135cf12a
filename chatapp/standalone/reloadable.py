"""The server's side of `serve --reload`: it tells its parent what to watch, and does as the parent says.

The parent imports this module too, and reads no settings. So it may import no model.
"""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from django.apps import apps

from chatapp import environment
from chatapp.conf import config
from tools.definition import DefinitionError
from tools.mcp import config as mcp_config
from tools.mcp import config_file
from tools.python.importing import authors_files

EXIT_SECONDS = 2  # For threads that the author's settings or apps have left running.
NO_EDIT_HELPS = 2  # An exit status that ends the parent too. argparse uses it for a bad option.


@dataclass(frozen=True)
class Watch:
    """The server restarts if this file changes, or a module in this folder. It need not exist."""

    path: Path
    summarize: Callable[[Path], object] | None = None  # Then only if this function's answer changes too.


@dataclass(frozen=True)
class WatchTools:
    """The tool process is replaced if a module or a `.env` file in this folder changes."""

    folder: Path


@dataclass(frozen=True)
class Listening:
    port: int


Report = Watch | WatchTools | Listening


@dataclass
class Parent:
    pipe: Connection
    port: int  # The one that the server before this listened on, or 0.
    on_tools_changed: Callable[[], None] | None = None  # None until the server runs.


parent: Parent | None = None  # None without --reload.


def run(serve: Callable[[], None], pipe: Connection, port: int) -> None:
    global parent
    parent = Parent(pipe, port)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl+C reaches the parent too, which then hangs up.
    threading.Thread(target=_obey, args=[parent], name="reloader", daemon=True).start()
    try:
        serve()
    except BaseException as error:
        cause = error.__context__ or error
        watch_own_files(cause)
        watch_tools(authors_files(cause))  # A missing module may be written beside them.
        raise
    finally:
        timer = threading.Timer(EXIT_SECONDS, os._exit, [1])
        timer.daemon = True
        timer.start()


def report(news: Report) -> None:
    if parent:
        with contextlib.suppress(OSError):  # It has hung up.
            parent.pipe.send(news)


def watch_own_files(error: BaseException | None = None) -> None:
    """Those that the server itself has read its code and its settings from."""
    for file in [*environment.env_files, *authors_files(error)]:
        report(Watch(file))


def watch_tools(files: Iterable[Path]) -> None:
    for folder in {file.parent for file in files}:
        report(WatchTools(folder))


def _obey(parent: Parent) -> None:
    """Each message says that the tools have changed. The pipe also closes if the parent is killed."""
    with contextlib.suppress(EOFError, OSError):
        while parent.pipe.recv():
            if parent.on_tools_changed:
                parent.on_tools_changed()
    signal.raise_signal(signal.SIGTERM)


def watch_configured_files() -> None:
    watch_own_files()
    folder = config().tools_folder
    for source in config().tools:  # It may not exist yet, or be a link that is pointed elsewhere.
        watch_tools([folder / Path(source).expanduser()])
    mcp_file = config().mcp_config
    if mcp_file:
        report(Watch(mcp_file, servers_in))
        with contextlib.suppress(DefinitionError):
            mcp_config.read(mcp_file)
        for file in mcp_config.env_files:
            report(Watch(file))
    own_folders = {file.parent for file in authors_files()}
    for app in apps.get_app_configs():
        if Path(app.path) in own_folders:
            report(Watch(Path(app.path, "migrations"), _migrations_in))


def _migrations_in(folder: Path) -> set[str]:
    return {file.name for file in folder.glob("[!._~]*.py")}


def servers_in(file: Path) -> object:
    """Claude Code keeps its own state in the same file, and writes it all the time."""
    try:
        return [section for section in config_file.sections(file) if section.servers]
    except DefinitionError as error:
        return str(error)
