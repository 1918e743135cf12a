"""The server's hold on one tool process."""

import asyncio
import contextlib
import hmac
import itertools
import json
import os
import queue
import secrets
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, assert_never

import psutil

from tools.execution import Call, until
from tools.process.pipe import Debugging, Ended, Loaded, Ping, Pipe, Progress, Start, Stop, ToServer, encoded
from tools.results import Outcome

_HERE = Path(__file__).parent


class Died(Exception):
    """The process ended before it had answered. The message says how."""


class ToolProcess:
    """It can be started before there is an event loop. Its async methods are for one loop."""

    def __init__(self, loader: str) -> None:
        """`loader` is the "module:name" of a function that makes a `child.Setup`."""
        self.loaded: Future[Loaded] = _pending()  # It has an error if the process ends first.
        self.ended: Future[str] = _pending()  # How it ended.
        self.died_idle = False
        self.is_retired = False
        self._ids = itertools.count()
        self._replies: dict[int, Future[ToServer]] = {}
        self._calls: dict[int, Call] = {}
        self._outgoing: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._pipe: Pipe[ToServer] | None = None
        self._start(loader)

    async def answers_within(self, seconds: float) -> bool:
        id_ = next(self._ids)
        try:
            reply = self._ask(Ping(id_))
            await asyncio.wait([reply], timeout=seconds)
            return reply.done() and not reply.exception()
        finally:
            self._replies.pop(id_, None)

    def cpu_seconds(self) -> float:
        try:
            return sum(psutil.Process(self.pid).cpu_times()[:2])
        except psutil.Error:  # The process has ended.
            return 0

    async def run(self, call: Call) -> Outcome | None:
        """Raises Died."""
        id_ = next(self._ids)
        context = call.context
        sent = ("user", "timezone", "tool_use_id", "files", "secrets", "about", "results")
        fields = {name: getattr(context, name) for name in sent}
        self._calls[id_] = call
        try:
            call.clock.start()
            reply = self._ask(Start(id_, call.tool.address, call.given, fields))
            await until(call.stopped, reply)
            if not reply.done():
                self._outgoing.put(encoded(Stop(id_)))
            ended: Ended = await reply
            return ended.outcome
        finally:
            self._replies.pop(id_, None)
            del self._calls[id_]
            self._end_if_done()

    def retire(self) -> None:
        """End it once each of its calls has ended or was given up."""
        self.is_retired = True
        self._end_if_done()

    def end(self) -> None:
        """It exits, or is killed a moment later. Wait for `ended` to know when."""
        assert self._guard.stdin is not None
        self._guard.stdin.close()
        if self._pipe:
            self._pipe.hang_up()

    def _end_if_done(self) -> None:
        if self.is_retired and not self._calls:
            self.end()

    def _ask(self, message: Ping | Start) -> asyncio.Future[Any]:
        data = encoded(message)
        reply = self._replies[message.id] = _pending()
        self._outgoing.put(data)
        if self.ended.done():
            self._fail_replies()
        return asyncio.wrap_future(reply)

    def _start(self, loader: str) -> None:
        """A socket on loopback works alike on every system, and leaves the terminal to `print` and `pdb`."""
        listener = socket.create_server(("127.0.0.1", 0))
        token = secrets.token_hex()
        start = {"port": listener.getsockname()[1], "token": token, "path": list(map(str, sys.path))}
        start |= {"loader": loader}
        environment = {**os.environ, "TOOLTRAIL_TOOL_PROCESS": json.dumps(start)}
        self._process = subprocess.Popen([sys.executable, "-P", "-u", _HERE / "start.py"], env=environment)
        self.pid = self._process.pid
        guard: list[Any] = [sys.executable, "-P", _HERE / "guard.py", str(self.pid)]
        self._guard = subprocess.Popen(guard, stdin=subprocess.PIPE)
        _in_the_background(self._watch, listener, token)

    def _watch(self, listener: socket.socket, token: str) -> None:
        with listener:
            connected = self._accept(listener, token)
        with connected or contextlib.nullcontext():
            reader = _in_the_background(self.talk, Pipe(connected)) if connected else None
            status = self._process.wait()
            if reader:
                # It reads what is left. A process that a tool forked can keep the socket open.
                reader.join(1)
            self.end()
            self._guard.kill()
            self._guard.wait()
            self.note_end(f"exit status {status}" if status >= 0 else f"signal {-status}")

    def _accept(self, listener: socket.socket, token: str) -> socket.socket | None:
        listener.settimeout(0.2)
        while self._process.poll() is None:
            with contextlib.suppress(OSError):
                connected, _address = listener.accept()
                connected.settimeout(5)
                if hmac.compare_digest(connected.recv(len(token)), token.encode()):
                    connected.settimeout(None)
                    return connected
                connected.close()
        return None

    def talk(self, pipe: Pipe[ToServer]) -> None:
        """Until the pipe closes. Writing has a thread of its own, since a frozen process reads nothing."""

        def write() -> None:
            for data in iter(self._outgoing.get, None):
                pipe.send_encoded(data)

        self._pipe = pipe
        _in_the_background(write)
        try:
            for message in pipe.messages():
                self._hear(message)
        finally:
            self._outgoing.put(None)
            self.end()

    def _hear(self, message: ToServer) -> None:
        match message:
            case Loaded():
                self.loaded.set_result(message)
            case Progress():
                if call := self._calls.get(message.id):
                    call.context.progress(message.text)
            case Ping() | Ended():
                if reply := self._replies.pop(message.id, None):
                    reply.set_result(message)
            case Debugging():  # It doesn't say which call is at the prompt.
                for call in list(self._calls.values()):
                    call.clock.pause_from_a_thread()
            case _:
                assert_never(message)

    def note_end(self, how: str) -> None:
        self.died_idle = not self._calls
        self.ended.set_result(how)
        if not self.loaded.done():
            self.loaded.set_result(
                Loaded({}, f"The tool process ended with {how} while it loaded the tools.", [])
            )
        self._fail_replies()

    def _fail_replies(self) -> None:
        for id_ in list(self._replies):
            if reply := self._replies.pop(id_, None):
                reply.set_exception(Died(self.ended.result()))


def _pending() -> Future[Any]:
    """One that a cancelled waiter leaves as it is."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future


def _in_the_background(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, name="tool-process", daemon=True)
    thread.start()
    return thread
