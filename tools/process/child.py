"""Inside the tool process: load the tools, and run the calls that the server sends."""

import asyncio
import contextlib
import pkgutil
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import assert_never

from tools.context import ToolContext
from tools.definition import DefinitionError, Tool
from tools.execution import Call, Clock
from tools.hosting import Host
from tools.process.pipe import Debugging, Ended, Loaded, Ping, Pipe, Progress, Start, Stop, ToChild
from tools.python.importing import authors_files
from tools.results import Image, Outcome, failed, raised

PROGRESS_SECONDS = 0.05
CLEAN_UP_SECONDS = 0.5  # For the `finally` blocks of async tools, at the exit.


@dataclass(frozen=True)
class Setup:
    """What the loader gives."""

    installed: dict[str, Tool]  # The server is told of these.
    others: list[Tool]  # The server has its own copy of these.
    host: Host


def main(server: socket.socket, loader: str) -> None:
    pipe = Pipe[ToChild](server)
    _report_breakpoints(pipe)
    try:
        serve(pipe, lambda: pkgutil.resolve_name(loader)())
    finally:
        import psutil  # Only now, since every start waits for this module's imports.

        from tools.process.guard import kill

        kill(psutil.Process().children(recursive=True))


def serve(pipe: Pipe[ToChild], load: Callable[[], Setup]) -> None:
    """Until the server hangs up."""
    try:
        setup = load()
    except BaseException as error:
        if isinstance(error, DefinitionError):
            words = str(error)
        else:
            words = traceback.format_exc()
        pipe.send(Loaded({}, words, authors_files(error)))
        return
    described = {name: tool.without_function() for name, tool in setup.installed.items()}
    pipe.send(Loaded(described, "", authors_files()))
    _Calls(pipe, setup).run()


def _report_breakpoints(pipe: Pipe[ToChild]) -> None:
    """A `sys.breakpointhook` of our own would stop the debugger in itself, and not in the tool."""

    def notice(event: str, arguments: tuple[object, ...]) -> None:
        if event == "builtins.breakpoint":
            pipe.send(Debugging())

    if sys.stdin and sys.stdin.isatty():
        sys.addaudithook(notice)


class _Calls:
    def __init__(self, pipe: Pipe[ToChild], setup: Setup) -> None:
        self._pipe = pipe
        self._host = setup.host
        tools = [*setup.others, *setup.installed.values()]
        self._tools = {tool.address: tool for tool in [*tools, *(each.rule for each in tools if each.rule)]}
        self._loop = asyncio.new_event_loop()
        self._running: dict[int, Call] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._progress: dict[int, str] = {}  # What is yet to be sent.
        self._is_over = False

    def run(self) -> None:
        asyncio.set_event_loop(self._loop)
        threading.Thread(target=self._listen, name="server", daemon=True).start()
        while not self._is_over:
            with contextlib.suppress(SystemExit, KeyboardInterrupt):  # From a task that a tool has started.
                self._loop.run_forever()
        for call in self._running.values():
            call.stopped.set()
        tasks = asyncio.all_tasks(self._loop)
        for task in tasks:
            task.cancel()
        if tasks:
            self._loop.run_until_complete(asyncio.wait(tasks, timeout=CLEAN_UP_SECONDS))
        self._loop.close()

    def _listen(self) -> None:
        try:
            for message in self._pipe.messages():
                self._hear(message)
        finally:
            self._loop.call_soon_threadsafe(self._end)

    def _end(self) -> None:
        self._is_over = True
        self._loop.stop()

    def _hear(self, message: ToChild) -> None:
        """On the listening thread, which hears of Stop even while a tool holds the loop."""
        match message:
            case Ping():
                self._loop.call_soon_threadsafe(self._pipe.send, message)
            case Start(id) if message.tool not in self._tools:
                self._pipe.send(Ended(id, failed("This call was not run: its tool's code has been removed.")))
            case Start(id):
                tool = self._tools[message.tool]
                context = ToolContext(**message.context, on_progress=lambda text: self._note(id, text))
                self._running[id] = Call(tool, message.given, context, Clock(float("inf")), asyncio.Event())
                self._loop.call_soon_threadsafe(self._begin, id)
            case Stop(id):
                if call := self._running.get(id):
                    call.context.ended.set()
                    self._loop.call_soon_threadsafe(call.stopped.set)
            case _:
                assert_never(message)

    def _begin(self, id: int) -> None:
        task = asyncio.create_task(self._perform(id, self._running[id]))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _perform(self, id: int, call: Call) -> None:
        try:
            outcome = await self._host.run(call)
            self._pipe.send(Ended(id, outcome and _plain(outcome)))
        except Exception as error:  # Such as no more threads, or no memory for the result.
            self._pipe.send(Ended(id, raised(error)))
        finally:
            call.clock.pause()
            del self._running[id]

    def _note(self, id: int, text: str) -> None:
        """From any thread, at any rate."""
        is_due = id in self._progress
        self._progress[id] = text[:1000]
        if not (is_due or self._is_over):
            self._loop.call_soon_threadsafe(self._loop.call_later, PROGRESS_SECONDS, self._send_progress, id)

    def _send_progress(self, id: int) -> None:
        if id in self._progress:
            self._pipe.send(Progress(id, self._progress.pop(id)))


def _plain(outcome: Outcome) -> Outcome:
    """Without the author's subclasses, which the server can't import."""
    images = tuple(Image(bytes(image.data)) for image in outcome.images)
    return replace(outcome, images=images, outputs=tuple(output.plain() for output in outcome.outputs))
