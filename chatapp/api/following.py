"""Waiting for a turn, with no thread and no database connection meanwhile."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from typing import Generic, TypeVar

from django.utils import translation
from ninja.errors import AuthenticationError

from chatapp.api import turns
from chatapp.api.schemas import Answer
from chatapp.api.turns import Progress, TurnPath
from chatapp.db import lanes
from chatapp.db.transactions import snapshot
from chatapp.live import feed
from chatapp.live.follower import Follower, Waiter
from chatapp.live.logins import Login, still_valid
from chatapp.models import ApiToken, Run
from chatapp.server import runtime

T = TypeVar("T")


async def on(lane: lanes.Lane, work: Callable[[], T]) -> T:
    """In the request's language."""
    return await lane(translation.override(translation.get_language())(work))


class Following(Generic[T]):
    """`read` runs in a snapshot, and takes from the turn's progress whatever its caller needs."""

    def __init__(
        self, follower: Follower, waiter: Waiter, turn: TurnPath, read: Callable[[Progress], T]
    ) -> None:
        self.follower, self.waiter, self._turn, self._read = follower, waiter, turn, read
        self._changes = -1

    @property
    def is_stale(self) -> bool:
        return self._changes != self.follower.changes

    async def load(self) -> T:
        self._changes = self.follower.changes
        return await on(lanes.render, self._load)

    @snapshot()
    def _load(self) -> T:
        if not still_valid([self.waiter.login]):
            raise AuthenticationError
        progress = turns.progress(self._turn)
        self.waiter.revision = progress.conversation.revision
        return self._read(progress)

    async def news(self, seconds: float | None) -> None:
        """Wait for some, that long at most."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.waiter.nudged.wait()
                await asyncio.sleep(feed.BATCH_SECONDS)
                self.waiter.nudged.clear()


@contextlib.asynccontextmanager
async def follow(
    token: ApiToken, turn: TurnPath, read: Callable[[Progress], T]
) -> AsyncIterator[Following[T]]:
    waiter = Waiter(turn.conversation_id, Login(token.user_id, token_id=token.pk))
    with runtime.current().hub.waiting(waiter) as follower:
        yield Following(follower, waiter, turn, read)


async def answer(token: ApiToken, turn: TurnPath, seconds: float | None) -> Answer:
    """Once the turn has ended or needs a person, or as it stands after `seconds`."""
    clock = asyncio.get_running_loop().time
    until = None if seconds is None else clock() + seconds

    def read(progress: Progress) -> Answer | None:
        return progress.answer() if progress.run.state != Run.State.RUNNING or is_late() else None

    def is_late() -> bool:
        return until is not None and clock() >= until

    async with follow(token, turn, read) as following:
        while True:
            if (following.is_stale or is_late()) and (found := await following.load()):
                return found
            await following.news(None if until is None else until - clock())
