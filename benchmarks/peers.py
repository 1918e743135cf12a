"""The products that Tooltrail is measured beside, each with a login and with storage on SQLite.

Each is installed in an environment of its own, and is spoken to as its own page speaks to it.
"""

import json
import os
import secrets
import shutil
import sqlite3
import subprocess
import sys
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Any, Self

from benchmarks.model import MODEL_NAME, Model
from benchmarks.servers import HERE, Server, Socket, Tab

APPS = HERE / "peer_apps"
ENVIRONMENTS = HERE.parent / ".peers"


def _install(environment: Path, *arguments: str | Path) -> None:
    """Make a virtual environment, or bring it up to date. The arguments are those of `uv pip install`."""
    uv = os.environ.get("UV", "uv")
    subprocess.run([uv, "venv", "-q", "--allow-existing", "-p", sys.executable, environment], check=True)
    subprocess.run(
        [uv, "pip", "install", "-q", "--compile-bytecode", "-p", environment, *arguments], check=True
    )


def _new_id() -> str:
    return str(uuid.uuid4())


class SocketIO:
    """As much of Socket.IO's wire format as the pages of Chainlit and Open WebUI use."""

    PATH = "/ws/socket.io/?EIO=4&transport=websocket"
    PING = "2"
    PONG = "3"
    CONNECT = "40"
    EVENT = "42"

    def __init__(self, socket: Socket) -> None:
        self.socket = socket

    async def connect(self, auth: dict[str, str]) -> None:
        await self.socket.receive()
        await self.socket.send_str(self.CONNECT + json.dumps(auth))
        accepted = await self.socket.receive_str()
        self.session_id = json.loads(accepted.removeprefix(self.CONNECT))["sid"]

    async def emit(self, *event: object) -> None:
        await self.socket.send_str(self.EVENT + json.dumps(event))

    async def receive(self) -> tuple[str, Any]:
        """The next event's name and data."""
        while True:
            text = await self.socket.receive_str()
            if text == self.PING:
                await self.socket.send_str(self.PONG)
            else:
                event = json.loads(text.removeprefix(self.EVENT))
                return event[0], event[-1]


class ChainlitTab(Tab):
    def __init__(self, socket: SocketIO) -> None:
        self.socket = socket

    async def reply(self, prompt: str) -> AsyncIterator[str]:
        message = {"id": _new_id(), "name": "User", "type": "user_message", "output": prompt, "createdAt": ""}
        await self.socket.emit("client_message", {"message": message})
        was_answered = False
        while True:
            event, data = await self.socket.receive()
            if event == "stream_start":
                yield data["output"]
            elif event == "stream_token":
                yield data["token"]
            elif event == "new_message" and data["type"] == "assistant_message":
                was_answered = True
            elif event == "task_end" and was_answered:  # Only now does the page let its user write again.
                return


class Chainlit(Server):
    title = "Chainlit"
    database = "chainlit.sqlite3"
    VENV = ENVIRONMENTS / "chainlit"
    PACKAGES = [
        "chainlit==2.12.0",
        "anthropic[aiohttp]==2.25.0",
        "sqlalchemy[asyncio]==2.1.10",
        "aiosqlite==0.22.1",
    ]
    # The columns that Chainlit 2.12.0 writes. Its data layer makes no tables, and only logs a failed write.
    SCHEMA = """
        PRAGMA journal_mode = WAL;
        CREATE TABLE users (id TEXT PRIMARY KEY, identifier TEXT UNIQUE, metadata, createdAt);
        CREATE TABLE threads (id TEXT PRIMARY KEY, createdAt, name, userId, userIdentifier, tags, metadata);
        CREATE TABLE steps (
            id TEXT PRIMARY KEY, name, type, threadId, parentId, streaming, waitForAnswer, isError, metadata,
            tags, input, output, createdAt, command, modes, start, "end", generation, showInput, language,
            defaultOpen, autoCollapse
        );
    """

    def prepare(self) -> None:
        _install(self.VENV, *self.PACKAGES)
        shutil.copy(APPS / "chainlit_app.py", self.folder)
        with closing(sqlite3.connect(self.folder / self.database)) as database:
            database.executescript(self.SCHEMA)
        self.environment |= {
            "CHAINLIT_AUTH_SECRET": secrets.token_hex(),
            "TRACELOOP_TELEMETRY": "false",
            "OTEL_SDK_DISABLED": "true",
            "BENCHMARK_PASSWORD": secrets.token_hex(),
            "BENCHMARK_DATABASE": str(self.folder / self.database),
        }

    def command(self) -> list[str | Path]:
        address = ["--host", "127.0.0.1", "--port", str(self.port)]
        return [self.VENV / "bin/chainlit", "run", "chainlit_app.py", "--headless", *address]

    async def sign_up(self, newcomer: Self) -> None:
        form = {"username": _new_id(), "password": self.environment["BENCHMARK_PASSWORD"]}
        async with newcomer.http.post(f"{self.url}/login", data=form) as answer:
            answer.raise_for_status()

    @asynccontextmanager
    async def open_tab(self) -> AsyncIterator[Tab]:
        async with self.http.ws_connect(self.url + SocketIO.PATH, max_msg_size=0) as websocket:
            socket = SocketIO(websocket)
            await socket.connect({"sessionId": _new_id(), "clientType": "webapp"})
            await socket.emit("connection_successful")
            while True:
                event, data = await socket.receive()
                if event == "update_message" and data["name"] == "on_chat_start":
                    break
            yield ChainlitTab(socket)


class AGUITab(Tab):
    """An AG-UI client keeps the messages, and sends them all with each question."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.thread_id = _new_id()
        self.messages: dict[str, dict[str, Any]] = {}
        self.functions: dict[str, dict[str, str]] = {}  # The name and arguments of each call in `messages`.

    async def reply(self, prompt: str) -> AsyncIterator[str]:
        self._add_message(_new_id(), "user", prompt)
        run = {
            "threadId": self.thread_id,
            "runId": _new_id(),
            "messages": list(self.messages.values()),
            "state": {},
            "tools": [],
            "context": [],
            "forwardedProps": {},
        }
        headers = {"Accept": "text/event-stream", "X-CSRFToken": self.server.cookies["csrftoken"]}
        async with self.server.http.post(f"{self.server.url}/agent/", json=run, headers=headers) as answer:
            answer.raise_for_status()
            async for line in answer.content:
                if not line.startswith(b"data:"):
                    continue
                event = json.loads(line.removeprefix(b"data:"))
                assert event["type"] != "RUN_ERROR", event
                self._record(event)
                if event["type"] == "TEXT_MESSAGE_CONTENT":
                    yield event["delta"]

    def _record(self, event: dict[str, Any]) -> None:
        match event["type"]:
            case "TEXT_MESSAGE_START":
                self._add_message(event["messageId"], "assistant", "")
            case "TEXT_MESSAGE_CONTENT":
                self.messages[event["messageId"]]["content"] += event["delta"]
            case "TOOL_CALL_START":
                function = {"name": event["toolCallName"], "arguments": ""}
                self.functions[event["toolCallId"]] = function
                message = self._add_message(event["parentMessageId"], "assistant", "")
                call = {"id": event["toolCallId"], "type": "function", "function": function}
                message.setdefault("toolCalls", []).append(call)
            case "TOOL_CALL_ARGS":
                self.functions[event["toolCallId"]]["arguments"] += event["delta"]
            case "TOOL_CALL_RESULT":
                message = self._add_message(event["messageId"], "tool", event["content"])
                message["toolCallId"] = event["toolCallId"]

    def _add_message(self, message_id: str, role: str, content: str) -> dict[str, Any]:
        return self.messages.setdefault(message_id, {"id": message_id, "role": role, "content": content})


class DjangoAGUI(Server):
    title = "django-ag-ui"
    database = "db.sqlite3"
    VENV = ENVIRONMENTS / "django-ag-ui"
    PACKAGES = [
        "django-ag-ui[anthropic,harness]==0.70.0",
        "pydantic-ai-slim==2.85.0",
        "uvicorn[standard]==0.58.0",
    ]

    def prepare(self) -> None:
        _install(self.VENV, *self.PACKAGES)
        for name in "ag_ui_settings.py", "ag_ui_urls.py":
            shutil.copy(APPS / name, self.folder)
        self.environment["DJANGO_SETTINGS_MODULE"] = "ag_ui_settings"
        self.environment["BENCHMARK_SECRET_KEY"] = secrets.token_hex()
        migrate = [self.VENV / "bin/python", "-m", "django", "migrate", "--skip-checks", "--verbosity=0"]
        subprocess.run(migrate, env=self.environment, cwd=self.folder, check=True)

    def command(self) -> list[str | Path]:
        options = ["--host", "127.0.0.1", "--port", str(self.port), "--no-access-log"]
        return [self.VENV / "bin/uvicorn", "--factory", "django.core.asgi:get_asgi_application", *options]

    async def sign_up(self, newcomer: Self) -> None:
        async with newcomer.http.post(f"{self.url}/sign-up/") as answer:
            answer.raise_for_status()

    @asynccontextmanager
    async def open_tab(self) -> AsyncIterator[Tab]:
        yield AGUITab(self)

    async def withdraw_tools(self) -> None:
        self.environment["BENCHMARK_NO_TOOLS"] = "1"
        await self.restart()


class CachingDjangoAGUI(DjangoAGUI):
    title = "django-ag-ui with its cache on"

    def prepare(self) -> None:
        self.environment["BENCHMARK_CACHE"] = "1"
        super().prepare()


class DurableDjangoAGUI(DjangoAGUI):
    title = "django-ag-ui with durable steps"

    def prepare(self) -> None:
        self.environment["BENCHMARK_DURABLE_STEPS"] = "1"
        super().prepare()


class OpenWebUITab(Tab):
    """A question is an HTTP request. Its answer comes over the socket."""

    def __init__(self, server: Server, socket: SocketIO) -> None:
        self.server = server
        self.socket = socket
        self.chat_id: str | None = None
        self.last_answer_id: str | None = None

    async def reply(self, prompt: str) -> AsyncIterator[str]:
        answer_id = _new_id()
        request = {
            "model": MODEL_NAME,
            "stream": True,
            "session_id": self.socket.session_id,
            "chat_id": self.chat_id,
            "id": answer_id,
            "parent_id": self.last_answer_id,
            "user_message": {
                "id": _new_id(),
                "parentId": self.last_answer_id,
                "role": "user",
                "content": prompt,
            },
            "tool_ids": ["shop"],
        }
        url = f"{self.server.url}/api/chat/completions"
        async with self.server.http.post(url, json=request, raise_for_status=True) as answer:
            self.chat_id = (await answer.json())["chat_id"]
        self.last_answer_id = answer_id
        while True:
            name, envelope = await self.socket.receive()
            if name != "events" or envelope.get("message_id") != answer_id:
                continue
            event = envelope["data"]
            assert event["type"] != "chat:message:error", event
            if event["type"] == "chat:completion" and event["data"].get("done"):
                return
            if event["type"] == "response:completion":
                yield event["data"].get("delta", "")


class OpenWebUI(Server):
    title = "Open WebUI"
    database = "webui.db"
    VENV = ENVIRONMENTS / "open-webui"

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.environment |= {
            "DATA_DIR": str(self.folder),
            "WEBUI_SECRET_KEY": secrets.token_hex(),
            "OPENAI_API_BASE_URL": f"{model.url}/v1",
            "OPENAI_API_KEY": "not-a-real-key",
            "BYPASS_MODEL_ACCESS_CONTROL": "true",
            # As long as Tooltrail waits. With its own 5 s, it can refuse questions when 20 users ask at once.
            "DATABASE_SQLITE_PRAGMA_BUSY_TIMEOUT": "20000",
            # It loads no models of its own, and asks nothing of any host but the model server.
            "USE_SLIM_DOCKER": "true",
            "OFFLINE_MODE": "true",
            "ENABLE_OLLAMA_API": "false",
            "ENABLE_PIP_INSTALL_FRONTMATTER_REQUIREMENTS": "false",
            "ANONYMIZED_TELEMETRY": "false",
            "DO_NOT_TRACK": "true",
            # It makes the same two requests as the others, with the same three tools.
            "ENABLE_TITLE_GENERATION": "false",
            "ENABLE_TAGS_GENERATION": "false",
            "ENABLE_FOLLOW_UP_GENERATION": "false",
            "DEFAULT_MODEL_METADATA": json.dumps({"capabilities": {"builtin_tools": False}}),
        }

    def prepare(self) -> None:
        # The wheel's own dependencies include PyTorch. It ships the list that its slim image installs.
        _install(self.VENV, "--no-deps", "open-webui==0.12.4")
        [slim] = self.VENV.glob("lib/*/site-packages/requirements-slim.txt")
        _install(self.VENV, "--requirements", slim)

    def command(self) -> list[str | Path]:
        return [self.VENV / "bin/open-webui", "serve", "--host", "127.0.0.1", "--port", str(self.port)]

    async def sign_up_first_user(self) -> None:
        await self._join("auths/signup", self)
        tools = {
            "id": "shop",
            "name": "Shop",
            "content": (APPS / "open_webui_tools.py").read_text(),
            "meta": {},
            "access_grants": [{"principal_type": "user", "principal_id": "*", "permission": "read"}],
        }
        await self._post("tools/create", tools)

    async def sign_up(self, newcomer: Self) -> None:
        await self._join("auths/add", newcomer)

    async def _join(self, path: str, newcomer: Self) -> None:
        name = uuid.uuid4().hex[:8]
        account = {"name": name, "email": f"{name}@example.com", "password": _new_id(), "role": "user"}
        newcomer.token = (await self._post(path, account))["token"]
        newcomer.http.headers["Authorization"] = f"Bearer {newcomer.token}"

    async def _post(self, path: str, body: dict[str, Any]) -> Any:
        async with self.http.post(f"{self.url}/api/v1/{path}", json=body, raise_for_status=True) as answer:
            return await answer.json()

    @asynccontextmanager
    async def open_tab(self) -> AsyncIterator[Tab]:
        async with self.http.ws_connect(self.url + SocketIO.PATH, max_msg_size=0) as websocket:
            socket = SocketIO(websocket)
            await socket.connect({"token": self.token})
            yield OpenWebUITab(self, socket)


PEERS: dict[str, type[Server]] = {
    "django-ag-ui": DjangoAGUI,
    "durable-steps": DurableDjangoAGUI,
    "open-webui": OpenWebUI,
    "chainlit": Chainlit,
}
