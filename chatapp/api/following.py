"""Waiting for a turn, with no thread and no database connection meanwhile."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from typing import Generic, TypeVar

from django.utils import translation
from ninja.errors import AuthenticationError

from chatapp.api import turns
from chatapp.api.schemas import Answer
from chatapp.api.turns import Progress, TurnPath
from chatapp.conf import config
from chatapp.db import thread_pools
from chatapp.db.transactions import snapshot
from chatapp.live import feed
from chatapp.live.follower import Follower, Waiter
from chatapp.live.logins import Login, still_valid
from chatapp.models import ApiToken, Run
from chatapp.runs import notices
from chatapp.server import runtime

T = TypeVar("T")

LONGEST_PAUSE_SECONDS = 1


async def on(pool: thread_pools.ThreadPool, work: Callable[[], T]) -> T:
    """In the request's language."""
    return await pool(translation.override(translation.get_language())(work))


class Following(Generic[T]):
    """`read` runs in a snapshot, and takes from the turn's progress whatever its caller needs."""

    def __init__(
        self, follower: Follower, waiter: Waiter, turn: TurnPath, read: Callable[[Progress], T]
    ) -> None:
        self.follower = follower
        self.waiter = waiter
        self._turn = turn
        self._read = read
        self._changes = -1
        self._load_seconds = 0.0

    @property
    def is_stale(self) -> bool:
        return self._changes != self.follower.changes

    async def load(self) -> T:
        self._changes = self.follower.changes
        began_at = time.monotonic()
        self.waiter.revision, found = await on(thread_pools.render, self._load)
        self._load_seconds = time.monotonic() - began_at
        return found

    async def load_with_others(self) -> T:
        """One load serves all who wait for this turn. Their `read` must be the same."""
        self._changes = self.follower.changes
        loads = self.follower.loads
        turn = tuple(self._turn.path), self._turn.is_whole_run
        key = turn, self.waiter.login, translation.get_language()
        if key not in loads:
            loads[key] = asyncio.create_task(on(thread_pools.render, self._load))
        found: T
        self.waiter.revision, found = await asyncio.shield(loads[key])
        return found

    @snapshot()
    def _load(self) -> tuple[int, T]:
        if not still_valid([self.waiter.login]):
            raise AuthenticationError
        progress = turns.progress(self._turn)
        return progress.conversation.revision, self._read(progress)

    async def news(self, seconds: float | None) -> None:
        """Wait for some, that long at most."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.waiter.nudged.wait()
                # A long turn is slow to load, and so is loaded less often, as by a feed.
                pause = feed.PAUSE_FACTOR * self._load_seconds if self.is_stale else 0
                await self.follower.gather_news(max(feed.BATCH_SECONDS, min(pause, LONGEST_PAUSE_SECONDS)))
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

    async with follow(token, turn, _answer_if_settled) as following:
        found = await following.load()  # Its own, since another's may be older than what this request did.
        while not found and (until is None or clock() < until):
            await following.news(None if until is None else until - clock())
            if following.is_stale:
                found = await following.load_with_others()
    if found:
        if config().mail:
            await thread_pools.write(notices.seen, token.user_id, turn.conversation_id)
        return found
    async with follow(token, turn, Progress.answer) as late:
        return await late.load()


def _answer_if_settled(progress: Progress) -> Answer | None:
    if progress.state == Run.State.RUNNING:
        return None
    return progress.answer()
