"""Receiving a request's body within the limit of its route.

Left alone, Twisted takes a body of any size and parses forms on the event loop. Daphne then copies the
body into memory, and Django into a second file. `body_middleware` is the other half of this module.
"""

import contextlib
import io
from dataclasses import dataclass
from typing import IO, Any
from urllib.parse import unquote

from daphne.http_protocol import HTTPFactory, WebRequest
from django.conf import settings
from django.urls import Resolver404, resolve
from twisted.web.http import HTTPChannel

from chatapp.conf import config

FORM_OVERHEAD_BYTES = 10_000  # What a multipart form adds to its file: boundaries, a name, a CSRF token.
# A browser reads no answer until it has sent its body, and a connection that closes early looks like an
# outage. So what still arrives after a refusal is thrown away for this long.
LINGER_SECONDS = 30


@dataclass
class Body:
    """What became of a body. Django finds it in the scope, under "body"."""

    file: IO[bytes] | None = None  # A small body travels in ASGI messages instead.
    is_too_large: bool = False
    error: OSError | None = None  # Why it couldn't be written to a temporary file.

    @property
    def is_refused(self) -> bool:
        return self.is_too_large or self.error is not None


def route_of(path: str) -> str | None:
    try:
        return resolve(path).view_name
    except Resolver404:
        return None


def limit_of(route: str | None) -> int:
    if route in (
        "tooltrail:upload",
        "tooltrail:api:upload",
        "tooltrail:api:ag-ui",
    ):  # AG-UI's body holds files, and the whole history.
        return int(config().max_attachment_bytes)
    if route == "tooltrail:import":
        return int(config().max_import_bytes) + FORM_OVERHEAD_BYTES
    return int(settings.DATA_UPLOAD_MAX_MEMORY_SIZE)


class Request(WebRequest):  # type: ignore[misc]
    content: IO[bytes]

    def __init__(self, *args: Any) -> None:
        super().__init__(*args, parsePOSTFormSubmission=False)
        self.body = Body()
        self.request_line = b""  # Such as b"POST /import/ HTTP/1.1". Channel sets it.

    def gotLength(self, length: int | None) -> None:
        """The headers are complete. A chunked body has no length."""
        self.content = io.BytesIO()
        if length == 0:
            return
        _method, target, _version = self.request_line.split(b" ")
        path = unquote(target.partition(b"?")[0])
        self.room = limit_of(route_of(path))
        if length and length > self.room:
            self.refuse(Body(is_too_large=True))
            return
        try:
            super().gotLength(length)
        except OSError as error:
            self.refuse(Body(error=error))

    def handleContentChunk(self, data: bytes) -> None:
        if self.body.is_refused:
            return
        self.room -= len(data)
        if self.room < 0:
            self.refuse(Body(is_too_large=True))
            return
        try:
            self.content.write(data)
            self.content.flush()
        except OSError as error:
            self.refuse(Body(error=error))

    def refuse(self, body: Body) -> None:
        """Pass the request on at once, with no body, so that Django words the refusal."""
        with contextlib.suppress(OSError):  # Closing tries the failed write again.
            self.content.close()
        self.body = body
        self.content = io.BytesIO()
        for name in b"Expect", b"Upgrade":
            self.requestHeaders.removeHeader(name)
        self.setHeader(b"Connection", b"close")
        super().requestReceived(*self.request_line.split(b" "))

    def requestReceived(self, command: bytes, path: bytes, version: bytes) -> None:
        if self.body.is_refused:
            return
        if not isinstance(self.content, io.BytesIO):
            self.body.file = self.content
            self.content = io.BytesIO()
        super().requestReceived(command, path, version)

    def finish(self) -> None:
        if self.body.is_refused:
            self.channel.callLater(LINGER_SECONDS, self.transport.abortConnection)
        else:
            super().finish()


class Channel(HTTPChannel):
    def lineReceived(self, line: bytes) -> None:
        """Twisted tells a request its path only after the body, but the body's limit depends on the path."""
        earlier = len(self.requests)
        super().lineReceived(line)  # type: ignore[no-untyped-call]
        if len(self.requests) > earlier:
            self.requests[-1].request_line = line


class Factory(HTTPFactory):  # type: ignore[misc]
    protocol = Channel

    def buildProtocol(self, address: Any) -> Any:
        protocol = super().buildProtocol(address)
        protocol.requestFactory = Request
        return protocol
