"""One WebSocket, with backpressure in both directions and a limit that is named when it is passed."""

import asyncio
from typing import Any

from daphne.ws_protocol import WebSocketProtocol
from django.http import HttpRequest, parse_cookie
from django.utils import translation
from django.utils.translation import gettext as _

from chatapp.conf import config
from chatapp.render.usage import count

STALL_SECONDS = 60
MOST_UNREAD_FRAMES = 8
LONGEST_REASON_BYTES = 123  # What a close frame holds.


class Socket(WebSocketProtocol):  # type: ignore[misc]
    """Left alone, Daphne buffers without limit in both directions."""

    is_throttled = False

    def __init__(self) -> None:
        super().__init__()
        self.writable = asyncio.Event()  # Not in onOpen, which a handshake that times out never reaches.
        self.writable.set()

    def onOpen(self) -> None:
        self.transport.unregisterProducer()  # The HTTP request from before the upgrade.
        self.transport.registerProducer(self, True)
        super().onOpen()

    def pauseProducing(self) -> None:
        self.writable.clear()

    def resumeProducing(self) -> None:
        self.writable.set()

    stopProducing = resumeProducing

    async def until_writable(self) -> None:
        """A tab that doesn't read holds up its own feed, and nothing else."""
        if not self.writable.is_set():
            try:
                async with asyncio.timeout(STALL_SECONDS):
                    await self.writable.wait()
            except TimeoutError:
                self.dropConnection(abort=True)

    def handle_reply(self, message: dict[str, Any]) -> None:
        """A consumer learns late that its socket has gone, and may still accept it or send on it."""
        if self.state not in (self.STATE_CLOSING, self.STATE_CLOSED):
            super().handle_reply(message)

    def onMessage(self, payload: bytes, isBinary: bool) -> None:
        super().onMessage(payload, isBinary)
        if not self.is_throttled:
            self.throttle()

    def throttle(self) -> None:
        was_throttled = self.is_throttled
        self.is_throttled = (
            self.state == self.STATE_OPEN and self.application_queue.qsize() > MOST_UNREAD_FRAMES
        )
        if self.is_throttled:
            self.transport.pauseProducing()
            self.factory.reactor.callLater(0.05, self.throttle)
        elif was_throttled:
            self.transport.resumeProducing()

    def sendCloseFrame(
        self, code: int | None = None, reasonUtf8: bytes | None = None, isReply: bool = False
    ) -> None:
        """Name our limit in the user's language. Autobahn's documented `sendClose` refuses the code 1009."""
        if code == self.CLOSE_STATUS_CODE_MESSAGE_TOO_BIG and not isReply:
            reasonUtf8 = self.too_long().encode()[:LONGEST_REASON_BYTES].decode(errors="ignore").encode()
            # A browser answers the close only once it has sent the rest of its frame, which is thrown away.
            self.closeHandshakeTimeout = STALL_SECONDS
        super().sendCloseFrame(code, reasonUtf8, isReply)

    def too_long(self) -> str:
        request = HttpRequest()
        request.COOKIES = parse_cookie(self.http_headers.get("cookie", ""))
        request.META["HTTP_ACCEPT_LANGUAGE"] = self.http_headers.get("accept-language", "")
        with translation.override(translation.get_language_from_request(request)):
            reason = _(
                "The message is too long. The limit is %(limit)s characters (TOOLTRAIL_MAX_MESSAGE_CHARS)."
            )
            return reason % {"limit": count(config().max_message_chars)}
