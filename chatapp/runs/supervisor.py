"""The runs that this process works on: one task for each conversation, outliving any socket."""

import asyncio
import contextlib
import contextvars
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any
from uuid import UUID

from django.db import Error

from chatapp.db import events, thread_pools
from chatapp.models import Conversation, Reason, Run
from chatapp.runs import lifecycle, ownership
from chatapp.runs.lease import Lease, LeaseLost

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 2
DRAIN_SECONDS = 3


def spawn(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """Start a task that inherits nothing from the request that happened to cause it."""
    context = contextvars.Context()
    context.run(thread_pools.use_script_prefix)
    return asyncio.create_task(work, context=context)


class Supervisor:
    def __init__(self, drive: Callable[[Lease], Awaitable[None]], may_begin: asyncio.Event) -> None:
        self._drive = drive
        self._may_begin = may_begin
        self._tasks: dict[UUID, asyncio.Task[None]] = {}
        self._woken: dict[UUID, asyncio.Event] = {}
        self._leases: dict[UUID, Lease] = {}
        self._draining = False

    def hear(self, event: events.Event) -> None:
        if isinstance(event, events.Woken):
            self._wake(event.conversation_id)

    async def sweep(self) -> None:
        """Renew our leases, and find the work that no event told us of."""
        wary_until = 0.0
        while True:
            claims = [lease.claim for lease in self._leases.values()]
            try:
                for conversation_id in await thread_pools.renew(
                    ownership.renew, claims, time.monotonic() > wary_until
                ):
                    self._wake(conversation_id)
            except Error as error:
                logger.error("Leases can't be renewed: %s", error)
                # The other nodes couldn't renew theirs either, so a lapse doesn't mean that they are dead.
                wary_until = time.monotonic() + ownership.LEASE_SECONDS
            await asyncio.sleep(SWEEP_SECONDS)

    async def drain(self, until_writes_end: Callable[[], Awaitable[None]]) -> None:
        """Let calls with side effects end, and other work for a moment. Hand the rest to the next server."""
        logger.info("Shutting down, with %d runs to hand over", len(self._leases))
        self._draining = True
        for lease in self._leases.values():
            lease.draining = True
            lease.woken.set()
        await until_writes_end()
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=DRAIN_SECONDS)
        unfinished = list(self._leases.values())
        await self.abandon()
        for lease in unfinished:
            with contextlib.suppress(LeaseLost):
                await lease.write(lifecycle.hand_over)

    async def abandon(self) -> None:
        """Stop working, and store nothing more."""
        self._draining = True
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _wake(self, conversation_id: UUID) -> None:
        if conversation_id in self._tasks:
            self._woken[conversation_id].set()
        elif not self._draining:
            self._woken[conversation_id] = asyncio.Event()
            self._tasks[conversation_id] = spawn(self._serve(conversation_id))

    async def _serve(self, conversation_id: UUID) -> None:
        woken = self._woken[conversation_id]
        try:
            await self._may_begin.wait()
            while not self._draining:
                woken.clear()
                if claim := await thread_pools.write(ownership.claim, conversation_id):
                    self._leases[conversation_id] = Lease(claim, woken, self._draining)
                    await self._drive_or_fail(self._leases[conversation_id])
                    del self._leases[conversation_id]
                if not woken.is_set():
                    return
        except (LeaseLost, Conversation.DoesNotExist):
            pass
        except Exception:  # The lease lapses, and a later sweep tries again.
            logger.exception("conversation=%s can't go on for now", conversation_id)
            events.publish(events.WriteFailed(conversation_id))
        finally:
            del self._tasks[conversation_id], self._woken[conversation_id]
            self._leases.pop(conversation_id, None)

    async def _drive_or_fail(self, lease: Lease) -> None:
        try:
            await self._drive(lease)
        except LeaseLost:
            logger.info("run=%s was deleted, or taken over", lease.claim.run_id)
            lease.woken.set()  # The conversation may have another run by now.
        except Exception as error:
            logger.exception("run=%s failed", lease.claim.run_id)
            reason = Reason.DATABASE if isinstance(error, Error) else Reason.INTERNAL
            await lease.write(lifecycle.end, Run.State.FAILED, reason)
