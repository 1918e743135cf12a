"""Letting a crowd in one by one, before Django spends a thread or a query on any of it.

A crowd is the requests that are open at once for one share, or from one login for one download or
one address of the API.
"""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from django.utils import translation
from django.utils.translation import gettext as _

from chatapp.conf import config
from chatapp.live.consumer import as_request, language_of

BUSY_SHARE = 0.25
SHORTEST_PAUSE_SECONDS = 0.01
LONGEST_PAUSE_SECONDS = 0.15
FEW = 6  # What one browser asks for at once.
LARGEST = 1_000
LARGEST_FOR_A_CONVERSATION = 100

Application = Callable[[Any, Any, Any], Awaitable[None]]


@dataclass
class _Crowd:
    size: int = 0
    door: asyncio.Lock = field(default_factory=asyncio.Lock)


class Crowds:
    """The first few requests aren't delayed."""

    def __init__(self, application: Application) -> None:
        self._application = application
        self._crowds: dict[tuple[str, bytes], _Crowd] = {}

    async def serve(self, path: str, scope: Any, receive: Any, send: Any) -> None:
        """`path` is the part below Tooltrail's prefix."""
        if path.startswith("/s/"):
            key = path.split("/")[2], b""
        elif path.startswith("/api/"):
            key = path, dict(scope["headers"]).get(b"authorization", b"")
        elif path.startswith("/calls/") and path.endswith("/download/"):
            key = path, dict(scope["headers"]).get(b"cookie", b"")
        else:
            await self._application(scope, receive, send)
            return
        crowd = self._crowds.setdefault(key, _Crowd())
        if crowd.size >= _largest_crowd(path):
            await _refuse(path, scope, send)
            return
        crowd.size += 1
        try:
            if crowd.size > _let_in_at_once(path):
                async with crowd.door:
                    await _pause()
            await self._application(scope, receive, send)
        finally:
            crowd.size -= 1
            if not crowd.size:
                del self._crowds[key]


def _largest_crowd(path: str) -> int:
    if path.startswith("/api/conversations/"):
        return LARGEST_FOR_A_CONVERSATION
    return LARGEST


def _let_in_at_once(path: str) -> int:
    if path == "/api/ag-ui":  # Each of a user's runs may have a stream at this one address.
        return max(FEW, int(config().max_runs))
    return FEW


async def _pause() -> None:
    """Wait until the process was busy for only a small share of the wait, so dear requests wait longer."""
    start = time.monotonic()
    cpu_at_start = time.process_time()
    while True:
        await asyncio.sleep(SHORTEST_PAUSE_SECONDS)
        paused = time.monotonic() - start
        busy = time.process_time() - cpu_at_start
        if busy <= BUSY_SHARE * paused or paused >= LONGEST_PAUSE_SECONDS:
            return


async def _refuse(path: str, scope: Any, send: Any) -> None:
    with translation.override(language_of(as_request(scope))):
        text = _("Too many requests are waiting for this. Try again in a moment.")
    media_type = b"text/plain; charset=utf-8"
    if path.startswith("/api/"):
        text = json.dumps({"error": text, "field": None})
        media_type = b"application/json"
    headers = [(b"content-type", media_type), (b"retry-after", b"10"), (b"cache-control", b"no-store")]
    await send({"type": "http.response.start", "status": 429, "headers": headers})
    await send({"type": "http.response.body", "body": text.encode()})
