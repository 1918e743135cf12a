"""A claimed run, as its owner works on it."""

import asyncio
import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, TypeVar

from django.db import InterfaceError, OperationalError

from chatapp.claude.blocks import HistoryMessage
from chatapp.db import events, thread_pools
from chatapp.models import Conversation, Run
from chatapp.runs.ownership import Claim

P = ParamSpec("P")
T = TypeVar("T")
logger = logging.getLogger(__name__)

RETRY_SECONDS = (0.2, 0.8, *[2] * 15)


class LeaseLost(Exception):
    """Another process owns the run now, or it was deleted."""


@dataclass
class Lease:
    claim: Claim
    woken: asyncio.Event  # Set when a person may have done something to the run.
    draining: bool = False  # The server is shutting down: finish what runs, start nothing.
    writes: int = 0
    history: Sequence[HistoryMessage] = ()  # Of its last request. Finished messages never change.

    async def write(
        self, transition: Callable[Concatenate[Run, P], T], /, *args: P.args, **kw: P.kwargs
    ) -> T:
        """Call `transition(run, …)` in a transaction, unless the lease was lost.

        If the transaction fails, the transition is called again. So give it plain values, and no model
        instance: a rollback doesn't undo what was done to one, such as giving it an id.
        """
        self.writes += 1
        number = self.writes  # An attempt that was cancelled can still be on its thread when the next begins.
        results: list[T] = []

        def attempt() -> T:
            with self.claim.changing() as run:
                if run.writes < number:  # Else an attempt did commit, and only its answer was lost.
                    run.writes = number
                    results.append(transition(run, *args, **kw))
                elif not results:  # This write was cancelled, and the next has overtaken it.
                    raise LeaseLost
                return results[-1]

        return await self.with_retries(thread_pools.write, attempt)

    async def wait(self, tasks: Collection[asyncio.Future[Any]], seconds: float | None) -> bool:
        """Wait for one of `tasks`, for `seconds`, or until a person acts. Returns whether one did."""
        waking = asyncio.create_task(self.woken.wait())
        try:
            await asyncio.wait([waking, *tasks], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            waking.cancel()
        was_woken = self.woken.is_set()
        self.woken.clear()
        return was_woken

    def report(self, error: Exception) -> None:
        logger.error("run=%s can't write to the database: %s", self.claim.run_id, error)
        events.publish(events.WriteFailed(self.claim.conversation_id))

    async def with_retries(self, pool: thread_pools.ThreadPool, work: Callable[[], T]) -> T:
        """What is in memory may be a tool's only result, so an outage is waited out for a while."""
        try:
            for delay in RETRY_SECONDS:
                try:
                    return await pool(work)
                except (OperationalError, InterfaceError) as error:
                    self.report(error)
                    await asyncio.sleep(delay)
            return await pool(work)
        except (Conversation.DoesNotExist, Run.DoesNotExist):
            raise LeaseLost from None
