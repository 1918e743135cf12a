"""What the server and its tool process say to each other, over a socket."""

import contextlib
import pickle
import socket
import struct
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from tools.definition import Tool
from tools.results import Outcome

_SIZE = struct.Struct("!Q")


@dataclass(frozen=True)
class Ping:
    """The tools' event loop sends it back. Only then is a call sent, so none waits in a frozen process."""

    id: int


@dataclass(frozen=True)
class Start:
    id: int
    tool: tuple[str, str]  # Its `Tool.address`.
    given: Mapping[str, Any]
    context: dict[str, Any]  # The fields of its ToolContext that are only data.


@dataclass(frozen=True)
class Stop:
    id: int


@dataclass(frozen=True)
class Loaded:
    """The tool process's first message."""

    tools: dict[str, Tool]  # Without their functions.
    error: str  # Why they can't be loaded, if so.
    files: list[Path]  # Of the author's modules that it has imported, or failed to.


@dataclass(frozen=True)
class Progress:
    id: int
    text: str


@dataclass(frozen=True)
class Ended:
    id: int
    outcome: Outcome | None


@dataclass(frozen=True)
class Debugging:
    """A tool has called `breakpoint()`."""


ToChild = Ping | Start | Stop
ToServer = Ping | Loaded | Progress | Ended | Debugging
Message = ToChild | ToServer
Incoming = TypeVar("Incoming", ToChild, ToServer)


class Pipe(Generic[Incoming]):
    def __init__(self, connected: socket.socket) -> None:
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._socket = connected
        self._sending = threading.Lock()

    def send(self, message: Message) -> None:
        self.send_encoded(encoded(message))

    def send_encoded(self, data: bytes) -> None:
        """It blocks while the other side doesn't read. If that has gone, `messages` ends."""
        with self._sending, contextlib.suppress(OSError):
            self._socket.sendall(data)

    def messages(self) -> Iterator[Incoming]:
        with self._socket.makefile("rb") as incoming, contextlib.suppress(OSError):
            while len(head := incoming.read(_SIZE.size)) == _SIZE.size:
                (size,) = _SIZE.unpack(head)
                data = incoming.read(size)
                if len(data) < size:
                    return
                yield pickle.loads(data)

    def hang_up(self) -> None:
        """From any thread. It ends `messages` on both sides."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)


def encoded(message: Message) -> bytes:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return _SIZE.pack(len(data)) + data
