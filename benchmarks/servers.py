"""The three servers under test, each as a process with a client that speaks its protocol."""

import asyncio
import copy
import io
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any, Self

import aiohttp
import psutil
from bs4 import BeautifulSoup

HERE = Path(__file__).resolve().parent
CHAINLIT = ["chainlit==2.12.0", "anthropic[aiohttp]==2.25.0"]
QUIET_SECONDS = 0.15
Socket = aiohttp.ClientWebSocketResponse


def _session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.CookieJar(unsafe=True)
    )


def install(environment: Path, *arguments: str | Path) -> None:
    """Make a virtual environment, or bring it up to date. The arguments are those of `uv pip install`."""
    uv = os.environ.get("UV", "uv")
    subprocess.run([uv, "venv", "-q", "--allow-existing", "-p", sys.executable, environment], check=True)
    subprocess.run(
        [uv, "pip", "install", "-q", "--compile-bytecode", "-p", environment, *arguments], check=True
    )


class Server:
    def __init__(self, model_url: str, is_pinned: bool = False) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="tooltrail-benchmark-"))
        self.prefix = ["taskset", "-c", str(min(os.sched_getaffinity(0)))] if is_pinned else []
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        self.environment |= {"ANTHROPIC_API_KEY": "not-a-real-key", "ANTHROPIC_BASE_URL": model_url}
        self.cookies: dict[str, str] = {}

    async def __aenter__(self) -> Self:
        await self.start()
        self.http = _session()
        await self.sign_in()
        for _ in range(3):  # Past imports and first uses.
            await self.ask("markdown 1000 0")
        return self

    async def __aexit__(self, *error: object) -> None:
        self.process.kill()
        self.process.wait()
        await self.http.close()
        shutil.rmtree(self.folder)

    async def start(self) -> None:
        with (self.folder / "log").open("w") as log:
            self.process = psutil.Popen(
                [*self.prefix, *self.command()], env=self.environment, cwd=self.folder, stdout=log, stderr=log
            )
        for _ in range(1200):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    break
            await asyncio.sleep(0.1)

    async def restart(self) -> None:
        self.process.terminate()
        await asyncio.to_thread(self.process.wait)
        await self.start()

    def family(self) -> list[psutil.Process]:
        """With Tooltrail's tool process."""
        return [self.process, *self.process.children()]

    def cpu_seconds(self) -> float:
        # Linux's id for a process's CPU clock, as clock_getcpuclockid(3) gives. psutil counts in 10 ms steps.
        return sum(time.clock_gettime(~each.pid << 3 | 2) for each in self.family())

    async def settle(self) -> None:
        """Wait until the server is at rest, because it may go on storing after it has answered."""
        async with asyncio.timeout(30):
            while True:
                before = self.cpu_seconds()
                await asyncio.sleep(QUIET_SECONDS)
                if self.cpu_seconds() - before < 0.02 * QUIET_SECONDS:
                    return

    def memory(self) -> int:
        return int(self.process.memory_info().rss)

    async def ask(self, prompt: str, conversation: str = "") -> None:
        async with await self.connect(conversation) as client:
            async for _text in self.reply(client, prompt):
                pass

    async def sign_in(self) -> None:
        pass

    def another_user(self) -> AbstractAsyncContextManager[Self]:
        raise NotImplementedError

    def command(self) -> list[Any]:
        raise NotImplementedError

    async def connect(self, conversation: str = "") -> Socket:
        raise NotImplementedError

    def reply(self, client: Socket, prompt: str) -> AsyncIterator[str]:
        """Send a message, and yield the text that each frame adds or changes."""
        raise NotImplementedError


class Tooltrail(Server):
    """As shipped, on SQLite, but for the limits on one user, who here plays them all."""

    program = Path(sys.executable).with_name("tooltrail")

    def command(self) -> list[Any]:
        self.environment["TOOLTRAIL_HOME"] = str(self.folder)
        self.environment.setdefault("TOOLTRAIL_TOOLS", str(HERE / "bench_tools.py"))
        self.environment |= {"TOOLTRAIL_MAX_RUNS": "1000", "TOOLTRAIL_MAX_SENDS_PER_MINUTE": "10000"}
        for name in "DATABASE_URL", "REDIS_URL", "TOOLTRAIL_PROVIDER":  # Over any .env file.
            self.environment.setdefault(name, "")
        return [self.program, "serve", "--port", str(self.port)]

    async def sign_in(self) -> None:
        await self._join(f"{self.url}/setup/{(self.folder / 'setup-token').read_text()}/", "bench")

    @asynccontextmanager
    async def another_user(self) -> AsyncIterator[Self]:
        """A client of the same server, signed in as someone whom the admin has invited."""
        answer = await self.submit(f"{self.url}/admin/chatapp/invitation/add/", {})
        link = BeautifulSoup(await answer.text(), "html.parser").select(".secret-link")[0].text
        other = copy.copy(self)
        async with _session() as other.http:
            await other._join(link, uuid.uuid4().hex[:8])
            yield other

    async def _join(self, link: str, name: str) -> None:
        password = uuid.uuid4().hex
        await self.submit(link, {"username": name, "password1": password, "password2": password})
        self.cookies = {cookie.key: cookie.value for cookie in self.http.cookie_jar}

    async def submit(self, url: str, fields: dict[str, Any]) -> aiohttp.ClientResponse:
        """Fill in the form at `url`, and return the page that it leads to. Other fields keep their values."""
        async with self.http.get(url) as page:
            form = BeautifulSoup(await page.text(), "html.parser").select("main form")[0]
        given = {each["name"]: each["value"] for each in form.select("input[value]:not([type=submit])")}
        answer = await self.http.post(url, data={**given, **fields}, raise_for_status=True)
        await answer.read()
        return answer

    async def import_json(self, content: object) -> str:
        """Import a log or an export, and return the new conversation's id."""
        page = await self.submit(f"{self.url}/import/", {"file": io.BytesIO(json.dumps(content).encode())})
        assert page.url.path.startswith("/c/"), "The import was refused or repaired"
        return page.url.path.split("/")[2]

    async def connect(self, conversation: str = "") -> Socket:
        url = f"{self.url}/ws/c/{conversation or uuid.uuid4()}/?since=0"
        client = await self.http.ws_connect(url, origin=self.url, max_msg_size=0)
        while (frame := await client.receive_json())["type"] == "part" and not frame["last"]:
            pass
        return client

    async def reply(self, client: Socket, prompt: str) -> AsyncIterator[str]:
        await client.send_json({"type": "send", "id": str(uuid.uuid4()), "text": prompt})
        items: dict[str, list[str]] = {}
        pending, was_acknowledged = "", False
        async for message in client:
            frame = json.loads(message.data)
            if frame["type"] == "part":
                pending += frame["text"]
                if not frame["last"]:
                    continue
                frame, pending = json.loads(pending), ""
            assert frame["type"] != "error", frame
            was_acknowledged = was_acknowledged or frame["type"] == "ack"
            yield "".join(_patch(items, item) for item in frame.get("items", ()))
            if was_acknowledged and frame.get("state") == "idle":
                return


def _patch(items: dict[str, list[str]], item: dict[str, Any]) -> str:
    parts = items[item["id"]] = item.get("parts", items.get(item["id"], []))
    changed = list(item.get("parts", ()))
    for edit in item.get("edits", ()):
        at = edit["at"]
        if "remove" in edit:
            del parts[at : at + edit["remove"]]
            continue
        if "insert" in edit:
            parts.insert(at, edit["insert"])
        else:
            parts[at] = parts[at][: edit["head"]] + edit["html"] + parts[at][len(parts[at]) - edit["tail"] :]
        changed.append(parts[at])
    return "".join(changed)


class Relay(Server):
    def command(self) -> list[Any]:
        return [sys.executable, HERE / "peers/relay.py", str(self.port)]

    async def connect(self, conversation: str = "") -> Socket:
        return await self.http.ws_connect(self.url)

    async def reply(self, client: Socket, prompt: str) -> AsyncIterator[str]:
        await client.send_str(prompt)
        async for message in client:
            if "done" in (frame := json.loads(message.data)):
                return
            yield frame["text"]


class Chainlit(Server):
    """In an environment of its own, spoken to in Socket.IO's wire format as its page does."""

    app = "chainlit_app.py"
    packages = CHAINLIT

    def command(self) -> list[Any]:
        environment = HERE.parent / ".chainlit-venv"
        install(environment, *self.packages)
        app = shutil.copy(HERE / "peers" / self.app, self.folder)
        self.environment |= {"TRACELOOP_TELEMETRY": "false", "OTEL_SDK_DISABLED": "true"}
        return [
            environment / "bin/chainlit",
            "run",
            app,
            "--headless",
            "--host",
            "127.0.0.1",
            "--port",
            str(self.port),
        ]

    async def connect(self, conversation: str = "") -> Socket:
        client = await self.http.ws_connect(
            f"{self.url}/ws/socket.io/?EIO=4&transport=websocket", max_msg_size=0
        )
        await client.receive()
        await client.send_str("40" + json.dumps({"sessionId": str(uuid.uuid4()), "clientType": "webapp"}))
        await client.receive()
        await client.send_str('42["connection_successful"]')
        async for message in client:
            if "on_chat_start" in message.data and "update_message" in message.data:
                break
        return client

    async def reply(self, client: Socket, prompt: str) -> AsyncIterator[str]:
        said = {
            "id": str(uuid.uuid4()),
            "name": "User",
            "type": "user_message",
            "output": prompt,
            "createdAt": "",
        }
        await client.send_str("42" + json.dumps(["client_message", {"message": said}]))
        async for message in client:
            if message.data == "2":
                await client.send_str("3")
                continue
            event, data = json.loads(message.data[2:])[:2]
            if event in ("stream_start", "stream_token"):
                yield data.get("token") or data["output"]
            elif event == "new_message" and data["type"] == "assistant_message":
                return
