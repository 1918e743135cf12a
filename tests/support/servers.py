"""Tooltrail's real server: on a thread of the test process, or as a process of its own."""

import asyncio
import contextlib
import functools
import os
import queue
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from tests.support import START_PATIENCE, fetch, services
from tests.support.forking import Forked
from tests.support.offline import clean_environment
from tests.support.tab import Tab, eventually
from tests.support.tools import Marks

PASSWORD = "a long test password"


def missing(reason):
    """A program that a test needs isn't installed. In CI, that is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


class ThreadServer:
    """It shares the tests' database and settings. Twisted can start only once in a process."""

    def __init__(self):
        from chatapp.standalone.management.commands.serve import make_server

        ports = queue.Queue()
        self._server = make_server("127.0.0.1", 0, ports.put)
        self._server.signal_handlers = False
        threading.Thread(target=self._server.run, daemon=True).start()
        self.url = f"http://127.0.0.1:{ports.get(timeout=30)}"

    @property
    def busy_conversations(self):
        return list(self._server.runtime.supervisor._tasks)

    @property
    def most_bytes_buffered(self):
        transports = [getattr(protocol, "transport", None) for protocol in list(self._server.connections)]
        return max(len(t.dataBuffer) - t.offset + t._tempDataLen for t in transports if t)

    def on_loop(self, work):
        from daphne.server import twisted_loop

        return asyncio.run_coroutine_threadsafe(work, twisted_loop).result(30)

    def halt(self):
        """Drop every run as a killed process would, storing nothing."""
        from chatapp.db import thread_pools

        self.on_loop(self._server.runtime.stop(drain=False))
        self.on_loop(thread_pools.write(lambda: None))  # A write that was under way.

    def resume(self):
        from chatapp.runs import ownership

        async def start():
            self._server.runtime.start()
            await self._server.runtime.mcp.is_ready.wait()

        ownership.expire_all()
        self.on_loop(start())

    def crash(self):
        self.halt()
        self.resume()


@functools.cache
def migrated_database():
    home = Path(tempfile.mkdtemp(dir=os.environ["TOOLTRAIL_HOME"]))
    migrating = Forked(["migrate"], clean_environment(home), home, home / "log", home / "log")
    assert migrating.wait(START_PATIENCE) == 0
    with contextlib.closing(sqlite3.connect(home / "tooltrail.sqlite3")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return home / "tooltrail.sqlite3"


class ServerProcess:
    """`tooltrail serve`, in a process of its own."""

    is_cold = False  # If so, it starts exactly as a user starts it: by its script, with no database.
    reloads = False

    def __init__(self, home, api, **environment):
        self.home, self.port, self.process, self.session = Path(home), 0, None, None
        self.environment = {**clean_environment(home), "ANTHROPIC_BASE_URL": api.url, **environment}
        if services.suite_database and "DATABASE_URL" not in environment:
            self.environment["DATABASE_URL"] = services.suite_database.new_database()
        self.environment["HOME"] = str(home)  # The SDK looks there for credentials.
        self.marks = Marks(home)
        self.log = self.home / "output.log"

    def command(self, *arguments):
        return [Path(sys.executable).with_name("tooltrail"), *arguments]

    def run(self, *arguments, **options):
        if self.is_cold or options:
            options = {
                "capture_output": True,
                "text": True,
                "timeout": START_PATIENCE,
                "cwd": self.home,
                **options,
            }
            return subprocess.run(self.command(*arguments), env=self.environment, **options)
        with tempfile.TemporaryDirectory() as folder:
            output = [Path(folder, name) for name in ("stdout", "stderr")]
            status = Forked(arguments, self.environment, self.home, *output).wait(START_PATIENCE)
            return subprocess.CompletedProcess(
                arguments, status, *(each.read_text("utf-8") for each in output)
            )

    def launch(self):
        arguments, database = ["serve", "--port", str(self.port)], self.home / "tooltrail.sqlite3"
        if not (self.is_cold or "DATABASE_URL" in self.environment or database.exists()):
            shutil.copy(migrated_database(), database)
        with self.log.open("w") as output:
            if self.is_cold or self.reloads:  # A forked process may start none of its own.
                command = self.command(*arguments, *["--reload"] * self.reloads)
                self.process = subprocess.Popen(command, env=self.environment, stdout=output, stderr=output)
                return
        self.process = Forked(arguments, self.environment, Path.cwd(), self.log, self.log)

    def start(self):
        self.launch()
        return self.wait_until_ready()

    def wait_until_ready(self):
        def link():
            found = re.search(r"(http://127.0.0.1:(\d+))/\S*", self.log.read_text())
            assert found or self.process.poll() is None, self.log.read_text()
            return found

        self.link, self.url, self.port = eventually(link, START_PATIENCE).group(0, 1, 2)
        return self

    def create_admin(self):
        with fetch.Client() as client:
            client.get(self.link)
            form = {"username": "admin", "password1": PASSWORD, "password2": PASSWORD}
            client.post(self.link, data={**form, "csrfmiddlewaretoken": client.cookies["csrftoken"]})
            self.session = client.cookies["sessionid"]
        return self

    def tab(self, conversation=None):
        return Tab(self.url, self.session, conversation)

    def kill(self, how=signal.SIGKILL):
        if self.process:
            self.process.send_signal(how)
            return self.process.wait(30)
        return None
