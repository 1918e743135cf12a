"""One MCP server: staying connected to it, and calling its tools."""

import asyncio
import base64
import contextlib
import json
import os
import shutil
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError

from tools.context import ToolContext
from tools.mcp.config import ServerConfig
from tools.mcp.definitions import RemoteTool, describe
from tools.results import Image, Outcome, failed, returned
from tools.text import clean, shorten

CONNECT_SECONDS = 120  # The first start of an npx or uvx server downloads it.
CHECK_SECONDS = 15
SLOW_SECONDS = 10
LONGEST_PAUSE_SECONDS = 30
MOST_PAGES = 100


@dataclass(frozen=True)
class Health:
    state: str  # connecting, connected, slow or down
    error: str = ""
    tools: list[RemoteTool] | None = None  # None if it didn't say.


class Connection:
    def __init__(self, config: ServerConfig, report: Callable[[str, Health], Awaitable[None]]) -> None:
        self.config = config
        self.has_tried = asyncio.Event()
        self._report = report
        self._health = Health("")
        self._client: mcp.Client | None = None
        self._check_now = asyncio.Event()
        self._calls = 0

    async def run(self) -> None:
        """Until cancelled. The SDK's client must be entered and left in this one task."""
        await self._set(Health("down", self.config.problem) if self.config.problem else Health("connecting"))
        pause = 0.5
        while not self.config.problem:
            try:
                async with asyncio.timeout(CONNECT_SECONDS) as connecting, self._connect() as self._client:
                    connecting.reschedule(None)
                    while True:
                        await self._check(self._client)
                        with contextlib.suppress(TimeoutError):
                            await asyncio.wait_for(self._check_now.wait(), CHECK_SECONDS)
                        pause = 0.5
            except Exception as error:
                self._client = None
                await self._set(Health("down", shorten(self.config.mask(_cause(error)), 500)))
            await asyncio.sleep(pause)
            pause = min(pause * 2, LONGEST_PAUSE_SECONDS)

    async def call(
        self, name: str, arguments: dict[str, Any], context: ToolContext, read_only: bool
    ) -> Outcome:
        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            amount = f"{progress:g} / {total:g}" if total else f"{progress:g}"
            context.progress(f"{message} ({amount})" if message else amount)

        if self._client is None:
            return failed(f'The MCP server "{self.config.name}" is not connected, so this call was not run.')
        self._calls += 1
        try:
            return self._outcome(await self._client.call_tool(name, arguments, progress_callback=on_progress))
        except ConnectionClosedError:
            self._check_now.set()
            lost = failed(f'The connection to the MCP server "{self.config.name}" was lost.')
            return (
                lost if read_only else Outcome("interrupted", f"{lost.text} This call's outcome is unknown.")
            )
        except MCPError as error:
            self._check_now.set()
            return failed(self.config.mask(str(error)))
        finally:
            self._calls -= 1

    @contextlib.asynccontextmanager
    async def _connect(self) -> AsyncIterator[mcp.Client]:
        async def on_message(message: object) -> None:
            if isinstance(message, Exception | mcp.types.ToolListChangedNotification):
                self._check_now.set()

        async with contextlib.AsyncExitStack() as stack:
            server: Any
            if self.config.url:
                http = httpx2.AsyncClient(headers=self.config.headers, timeout=httpx2.Timeout(30, read=None))
                server = streamable_http_client(
                    self.config.url, http_client=await stack.enter_async_context(http)
                )
            else:
                server = self._process()
            client = mcp.Client(server, message_handler=on_message, cache=None, validate_tool_results=False)
            yield await stack.enter_async_context(client)

    def _process(self) -> mcp.StdioServerParameters:
        """The SDK passes on only HOME, PATH and a few such variables, and none of our secrets."""
        config = self.config
        wanted = str(config.cwd / config.command) if os.sep in config.command else config.command
        program = shutil.which(wanted, path=config.env.get("PATH"))
        if program is None:
            raise FileNotFoundError(f'The command "{config.command}" was not found.')
        tether = [sys.executable, "-I", "-S", str(Path(__file__).with_name("tether.py")), str(os.getpid())]
        words = [*(tether if os.name == "posix" else []), program, *config.args]
        return mcp.StdioServerParameters(command=words[0], args=words[1:], env=config.env, cwd=config.cwd)

    async def _check(self, client: mcp.Client) -> None:
        self._check_now.clear()
        tools, cursor = [], None
        try:
            async with asyncio.timeout(SLOW_SECONDS):
                for _ in range(MOST_PAGES):
                    page = await client.list_tools(cursor=cursor)
                    tools += page.tools
                    if not (cursor := page.next_cursor):
                        break
        except TimeoutError:  # It may only be busy with a call, which reconnecting would kill.
            if self._health.state == "slow" and not self._calls:
                raise ConnectionError("It has stopped answering.") from None
            await self._set(Health("slow", f"It didn't list its tools within {SLOW_SECONDS} s."))
            return
        described = await asyncio.to_thread(
            lambda: [describe(self.config.name, t.name, t.description, t.input_schema) for t in tools]
        )
        await self._set(Health("connected", tools=described))

    async def _set(self, health: Health) -> None:
        if health != self._health:
            await self._report(self.config.name, health)
            self._health = health
        if health.state != "connecting":
            self.has_tried.set()

    def _outcome(self, result: mcp.types.CallToolResult) -> Outcome:
        parts = [part for content in result.content if (part := _part(content))]
        texts = [part for part in parts if isinstance(part, str) and part.strip()]
        if result.structured_content is not None and not _repeats(texts, result.structured_content):
            texts.append(json.dumps(result.structured_content, ensure_ascii=False))
        if result.is_error:
            return failed(self.config.mask("\n".join(texts) or "The tool failed, and didn't say why."))
        images = [part for part in parts if isinstance(part, Image)]
        return returned([*texts, *images] if images else "\n".join(texts))


def _part(content: Any) -> str | Image:
    item = content.resource if content.type == "resource" else content
    if hasattr(item, "text"):
        return str(item.text)
    data, media_type = getattr(item, "data", None) or getattr(item, "blob", None), item.mime_type or ""
    if data and media_type.startswith("image/"):
        return Image(base64.b64decode(data))
    return f"[{content.type} {getattr(item, 'uri', '')} {media_type}: its content is not passed on]"


def _repeats(texts: list[str], structured: Any) -> bool:
    """Most servers give the same value twice: as structured content, and as text."""
    value = (
        structured["result"]
        if isinstance(structured, dict) and list(structured) == ["result"]
        else structured
    )
    for text in texts:
        with contextlib.suppress(ValueError):
            if text == value or json.loads(text) in (value, structured):
                return True
    return isinstance(value, dict) and bool(texts) and all(each in texts for each in value.values())


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"It didn't answer within {CONNECT_SECONDS} s."
    return clean(str(error)) or type(error).__name__
