"""What one socket shows, and the frames on their way to it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from uuid import UUID

from django.utils import timezone

from chatapp.live.logins import Login
from chatapp.live.outgoing import Outgoing, Waiting

HEARTBEAT_SECONDS = 15
SIGNED_OUT = 4401
GONE = 4404
BROKEN = 4500


class Tab:
    """A feed passes over a tab that still has frames to send, so a slow reader holds up only itself."""

    def __init__(
        self, conversation_id: UUID, login: Login, language: str, since: int | None, in_panel: bool = False
    ) -> None:
        self.conversation_id = conversation_id
        self.login = login
        self.language = language
        self.in_panel = in_panel
        self.revision = since or 0
        self.changes: int | None = None  # The follower's count when it was last brought up to date.
        self.failed_writes = 0
        self.shown: dict[str, list[str]] = {}  # The parts of each item. Only those of the present run.
        # A client that names no revision is a program, not our page. It is told each reply as text.
        self.replied_until = timezone.now() if since is None else None
        self.waiting: Waiting | None = None  # What such a program was last told to decide.
        self.when_ready: asyncio.Event | None = None  # Set by a feed that had to pass it over.
        self._frames: list[Outgoing] = []
        self._close_code: int | None = None
        self._has_work = asyncio.Event()
        self._sent_at = time.monotonic()

    @property
    def is_ready(self) -> bool:
        return not self._has_work.is_set()

    def put(self, frame: Outgoing) -> None:
        self._frames.append(frame)
        self._has_work.set()

    def keep_alive(self) -> None:
        if self.is_ready and time.monotonic() - self._sent_at > HEARTBEAT_SECONDS:
            self.put({"type": "heartbeat"})

    def close(self, code: int) -> None:
        self._close_code = code
        self._has_work.set()

    async def run(self, send: Callable[[Outgoing], Awaitable[None]]) -> int:
        """Returns the code to close the socket with."""
        while await self._has_work.wait():
            while self._frames and not self._close_code:
                await send(self._frames.pop(0))
            if self._close_code:
                break
            self._sent_at = time.monotonic()
            self._has_work.clear()
            if self.when_ready:
                self.when_ready.set()
                self.when_ready = None
        return self._close_code or BROKEN
