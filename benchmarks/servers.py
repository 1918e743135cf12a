"""A server under test, as a process with a client that speaks its protocol, and Tooltrail as one."""

import asyncio
import copy
import io
import json
import os
import shutil
import socket
import sqlite3
import sys
import tempfile
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, closing
from pathlib import Path
from typing import Any, Self

import aiohttp
import psutil
from bs4 import BeautifulSoup

from benchmarks.model import Model

HERE = Path(__file__).resolve().parent
QUIET_SECONDS = 0.15
Socket = aiohttp.ClientWebSocketResponse


def _session() -> aiohttp.ClientSession:
    cookie_jar = aiohttp.CookieJar(unsafe=True)  # A safe one takes no cookies from an IP address.
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), cookie_jar=cookie_jar)


class Tab(ABC):
    """One open conversation."""

    @abstractmethod
    def reply(self, prompt: str) -> AsyncIterator[str]:
        """Send a message, and yield the text that each frame adds or changes, until the server is done."""

    async def ask(self, prompt: str) -> str:
        return "".join([text async for text in self.reply(prompt)])


class Server(ABC):
    """`async with` starts it in a new folder, and signs `http` in as its first user."""

    title: str
    database: str  # The name of its SQLite file, in its folder.

    def __init__(self, model: Model) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="tooltrail-benchmark-"))
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "ANTHROPIC_API_KEY": "not-a-real-key",
            "ANTHROPIC_BASE_URL": model.url,
        }

    def prepare(self) -> None:  # noqa: B027
        """Do what comes before the first start, such as installing."""

    @abstractmethod
    def command(self) -> list[str | Path]: ...

    async def sign_up_first_user(self) -> None:
        await self.sign_up(self)

    @abstractmethod
    async def sign_up(self, newcomer: Self) -> None:
        """Make an account, and sign `newcomer.http` in to it."""

    @abstractmethod
    def open_tab(self) -> AbstractAsyncContextManager[Tab]: ...

    async def withdraw_tools(self) -> None:
        raise NotImplementedError

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            stack.callback(shutil.rmtree, self.folder, ignore_errors=True)
            self.prepare()
            self._launch()
            stack.callback(self._kill)
            await self._wait_for_port()
            self.http = await stack.enter_async_context(_session())
            await self.sign_up_first_user()
            self._cleanup = stack.pop_all()
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error:
            error.add_note(self._end_of_log())
        await self._cleanup.aclose()

    async def restart(self) -> None:
        self.process.terminate()
        await asyncio.to_thread(self.process.wait)
        self._launch()
        await self._wait_for_port()

    def _launch(self) -> None:
        with (self.folder / "log").open("a") as log:
            self.process = psutil.Popen(
                self.command(), env=self.environment, cwd=self.folder, stdout=log, stderr=log
            )

    def _kill(self) -> None:
        if self.process.poll() is None:
            self.process.kill()
            self.process.wait()

    async def _wait_for_port(self) -> None:
        async with asyncio.timeout(180):
            while self.process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                        return
                await asyncio.sleep(0.1)
        raise RuntimeError(f"{self.title} didn't start. {self._end_of_log()}")

    def _end_of_log(self) -> str:
        return f"{self.title}'s log ends:\n{(self.folder / 'log').read_text()[-3000:]}"

    @asynccontextmanager
    async def another_user(self) -> AsyncIterator[Self]:
        """The same server, with an `http` that is signed in to a new account."""
        newcomer = copy.copy(self)
        async with _session() as newcomer.http:
            await self.sign_up(newcomer)
            yield newcomer

    @property
    def cookies(self) -> dict[str, str]:
        return {cookie.key: cookie.value for cookie in self.http.cookie_jar}

    async def ask(self, prompt: str) -> str:
        async with self.open_tab() as tab:
            return await tab.ask(prompt)

    def has_stored(self, text: str) -> bool:
        with closing(sqlite3.connect(self.folder / self.database)) as database:
            return any(text in statement for statement in database.iterdump())

    def processes(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def memory(self) -> int:
        """The resident bytes of the server's own process."""
        return int(self.process.memory_info().rss)

    def cpu_seconds(self) -> float:
        # Linux's id for a process's CPU clock, as clock_getcpuclockid(3) gives. psutil counts in 10 ms steps.
        return sum(time.clock_gettime(~each.pid << 3 | 2) for each in self.processes())

    async def settle(self) -> None:
        """Wait until the server is at rest, because it may go on storing after it has answered."""
        async with asyncio.timeout(60):
            while True:
                before = self.cpu_seconds()
                await asyncio.sleep(QUIET_SECONDS)
                if self.cpu_seconds() - before < 0.02 * QUIET_SECONDS:
                    return


class TooltrailTab(Tab):
    def __init__(self, socket: Socket) -> None:
        self.socket = socket
        self._parts_by_item: dict[str, list[str]] = {}

    async def reply(self, prompt: str) -> AsyncIterator[str]:
        await self.socket.send_json({"type": "send", "id": str(uuid.uuid4()), "text": prompt})
        was_acknowledged = False
        while True:
            frame = await self.next_frame()
            assert frame["type"] != "error", frame
            if frame["type"] == "ack":
                was_acknowledged = True
            yield "".join(self._patch(item) for item in frame.get("items", ()))
            if was_acknowledged and frame.get("state") == "idle":
                return

    async def next_frame(self) -> dict[str, Any]:
        """The server sends a long frame in parts."""
        text = ""
        async for message in self.socket:
            frame = json.loads(message.data)
            if frame["type"] != "part":
                return dict(frame)
            text += frame["text"]
            if frame["last"]:
                return dict(json.loads(text))
        raise AssertionError("Tooltrail closed the socket")

    def _patch(self, item: dict[str, Any]) -> str:
        """Apply an item's changes as the page does, and return the HTML of the parts that changed."""
        changed = {}
        if "parts" in item:
            self._parts_by_item[item["id"]] = item["parts"]
            changed = dict(enumerate(item["parts"]))
        parts = self._parts_by_item.setdefault(item["id"], [])
        for edit in item.get("edits", ()):
            at = edit["at"]
            if "remove" in edit:
                del parts[at : at + edit["remove"]]
                continue
            if "insert" in edit:
                parts.insert(at, edit["insert"])
            else:
                old = parts[at]
                parts[at] = old[: edit["head"]] + edit["html"] + old[len(old) - edit["tail"] :]
            changed[at] = parts[at]
        return "".join(changed.values())


class Tooltrail(Server):
    """As shipped, on SQLite, but for the limits on one user, who in some parts plays them all."""

    title = "Tooltrail"
    database = "tooltrail.sqlite3"

    def __init__(self, model: Model, tools: str = "turn_tools.py", checkout: Path | None = None) -> None:
        super().__init__(model)
        self.program = Path(sys.executable).with_name("tooltrail")
        if checkout:
            self.title = "Tooltrail before"
            self.program = checkout.resolve() / ".venv/bin/tooltrail"
        self.environment |= {
            "TOOLTRAIL_HOME": str(self.folder),
            "TOOLTRAIL_TOOLS": str(HERE / tools),
            "TOOLTRAIL_TITLES": "off",
            "TOOLTRAIL_MAX_RUNS": "1000",
            "TOOLTRAIL_MAX_SENDS_PER_MINUTE": "10000",
            # Blank values outrank a .env file.
            "DATABASE_URL": "",
            "REDIS_URL": "",
            "TOOLTRAIL_PROVIDER": "",
        }

    def command(self) -> list[str | Path]:
        return [self.program, "serve", "--port", str(self.port)]

    async def sign_up_first_user(self) -> None:
        token = (self.folder / "setup-token").read_text()
        await self._join(f"{self.url}/setup/{token}/")

    async def sign_up(self, newcomer: Self) -> None:
        page = await self.submit(f"{self.url}/admin/chatapp/invitation/add/", {})
        link = BeautifulSoup(await page.text(), "html.parser").select(".secret-link")[0].text
        await newcomer._join(link)

    async def _join(self, link: str) -> None:
        name = uuid.uuid4().hex[:8]
        password = uuid.uuid4().hex
        await self.submit(link, {"username": name, "password1": password, "password2": password})

    async def submit(self, url: str, fields: dict[str, Any]) -> aiohttp.ClientResponse:
        """Fill in the form at `url`, and return the page that it leads to. Other fields keep their values."""
        async with self.http.get(url) as page:
            form = BeautifulSoup(await page.text(), "html.parser").select("main form")[0]
        given = {each["name"]: each["value"] for each in form.select("input[value]:not([type=submit])")}
        answer = await self.http.post(url, data={**given, **fields}, raise_for_status=True)
        await answer.read()
        return answer

    async def withdraw_tools(self) -> None:
        with closing(sqlite3.connect(self.folder / self.database)) as database, database:
            database.execute("UPDATE chatapp_catalogtool SET policy = 'off'")

    async def import_json(self, content: object) -> str:
        """Import a log or an export, and return the new conversation's id."""
        page = await self.submit(f"{self.url}/import/", {"file": io.BytesIO(json.dumps(content).encode())})
        assert page.url.path.startswith("/c/"), "The import was refused or repaired"
        return page.url.path.split("/")[2]

    @asynccontextmanager
    async def open_tab(self, conversation: str = "") -> AsyncIterator[TooltrailTab]:
        url = f"{self.url}/ws/c/{conversation or uuid.uuid4()}/?since=0"
        async with self.http.ws_connect(url, origin=self.url, max_msg_size=0) as socket:
            tab = TooltrailTab(socket)
            await tab.next_frame()
            yield tab
