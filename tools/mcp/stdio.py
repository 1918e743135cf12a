"""A server as a child process: starting it, noticing its end, and keeping what it last printed."""

import asyncio
import contextlib
import os
import re
import shlex
import shutil
import sys
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

import anyio
import mcp
from mcp.client.stdio import stdio_client
from pydantic import ValidationError

from tools.mcp.config import ServerConfig
from tools.text import clean, shorten

KEPT_LINES = 12
# Without these paths, uvx and npx can't download a server on a network that has its own authority.
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_LONGEST_LINE_BYTES = 65_536
_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
# Node and Java print the cause first, and enough frames after it to push it out of the kept lines.
_STACK_FRAME = re.compile(r"\s+at \S")


class Output:
    """What a child prints besides MCP. Each line is masked and copied to our stderr. The last are kept."""

    def __init__(self, config: ServerConfig) -> None:
        self._config = config
        self._lines: deque[str] = deque(maxlen=KEPT_LINES)

    def __str__(self) -> str:
        return "\n".join(self._lines.copy())

    def add(self, text: str) -> None:
        masked = self._config.mask(clean(_TERMINAL_CODE.sub("", text)))
        lines = [line.rstrip() for line in masked.splitlines() if line.strip()]
        self._lines.extend([shorten(line, 300) for line in lines if not _STACK_FRAME.match(line)])
        with contextlib.suppress(OSError, ValueError):  # Our own stderr is closed, or can't encode a line.
            sys.stderr.write("".join(f"[{self._config.name}] {line}\n" for line in lines))

    def read(self, descriptor: int) -> None:
        """Masking has a fixed cost, so it takes all the whole lines that are waiting at once."""
        unfinished = b""
        with os.fdopen(descriptor, "rb", buffering=0) as pipe:
            while chunk := pipe.read(_LONGEST_LINE_BYTES):
                lines, _, unfinished = (unfinished + chunk).rpartition(b"\n")
                if len(unfinished) > _LONGEST_LINE_BYTES:
                    lines = lines + b"\n" + unfinished
                    unfinished = b""
                self.add(lines.decode(errors="replace"))
        self.add(unfinished.decode(errors="replace"))


@contextlib.asynccontextmanager
async def transport(config: ServerConfig, output: Output, on_exit: Callable[[], None]) -> AsyncIterator[Any]:
    """The SDK shows that a child has ended only by failing the next request, so its messages pass by here."""
    parameters = _parameters(config)
    reading, writing = os.pipe()
    reader = threading.Thread(target=output.read, args=[reading], name=f"mcp-{config.name}", daemon=True)
    reader.start()
    to_client, for_client = anyio.create_memory_object_stream[Any]()

    async def relay(messages: Any) -> None:
        with to_client, contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for message in messages:
                if isinstance(message, ValidationError) and message.errors()[0]["type"] == "json_invalid":
                    output.add(str(message.errors()[0]["input"]))
                else:
                    await to_client.send(message)
            on_exit()

    try:
        with os.fdopen(writing, "w") as stderr, to_client, for_client:
            async with (
                stdio_client(parameters, errlog=stderr) as (from_child, to_child),
                anyio.create_task_group() as tasks,
            ):
                tasks.start_soon(relay, from_child)
                yield for_client, to_child
                tasks.cancel_scope.cancel()
    finally:
        await asyncio.to_thread(reader.join, 1)  # A process that the child detached may keep the pipe open.


def _parameters(config: ServerConfig) -> mcp.StdioServerParameters:
    """The SDK passes on only HOME, PATH and a few such variables, and none of our secrets."""
    if not config.cwd.is_dir():
        raise FileNotFoundError(f"Its folder, {config.cwd}, doesn't exist.")
    command = config.command
    args = config.args
    if not _find(command, config) and not args and len(command.split()) > 1:  # Cursor takes a whole line.
        command, *args = (word.strip('"') for word in shlex.split(command, posix=os.name == "posix"))
    program = _find(command, config)
    if not program:
        raise FileNotFoundError(f'The command "{command}" was not found, or is not executable.')
    words = [program, *args]
    if os.name == "posix":
        wrapper = Path(__file__).with_name("kill_with_parent.py")
        words = [sys.executable, "-I", "-S", str(wrapper), str(os.getpid()), *words]
    env = {name: os.environ[name] for name in _CERTIFICATES if name in os.environ} | config.env
    return mcp.StdioServerParameters(command=words[0], args=words[1:], env=env, cwd=config.cwd)


def _find(command: str, config: ServerConfig) -> str | None:
    is_path = os.sep in command or "/" in command
    return shutil.which(str(config.cwd / command) if is_path else command, path=config.env.get("PATH"))
