"""Running Python tools in this process: a thread for each blocking call, and this loop for async ones."""

import asyncio
import contextlib
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

from tools.context import Reference
from tools.execution import Call, until
from tools.masking import Mask
from tools.results import Outcome, raised, returned


@dataclass(frozen=True)
class Host:
    longest_result: int
    around_blocking: Callable[[], AbstractContextManager[Any]] = contextlib.nullcontext
    around_async: Callable[[], AbstractAsyncContextManager[Any]] = contextlib.nullcontext

    async def run(self, call: Call) -> Outcome | None:
        """A `tools.execution.Runner`."""
        if call.stopped.is_set() or call.context.is_cancelled:
            return None
        call.clock.start()
        mask = Mask(call.context.secrets.values())
        try:
            outcome = await self._outcome_of(replace(call, context=mask.context(call.context)), mask)
        finally:
            call.context.ended.set()
        if outcome and call.context.secrets:
            return await asyncio.to_thread(mask.outcome, outcome)
        return outcome

    async def _outcome_of(self, call: Call, mask: Mask) -> Outcome | None:
        if call.tool.takes_context and isinstance(call.context.about, Reference):
            about = await self._on_a_thread(call, call.context.about.load, mask)
            if isinstance(about, Outcome):
                return about
            if call.context.is_cancelled:
                return None
            call = replace(call, context=replace(call.context, about=about))

        def begin() -> Any:
            return call.tool.call(call.given, call.context)

        def begin_and_encode() -> Any:
            value = begin()  # A plain decorator over an async function returns its coroutine.
            if inspect.isawaitable(value):
                return value
            return returned(value, self.longest_result)

        if not call.tool.is_blocking:
            return await self._on_the_loop(call, begin, mask)
        begun = await self._on_a_thread(call, begin_and_encode, mask)
        if isinstance(begun, Outcome):
            return begun
        return await self._on_the_loop(call, lambda: begun, mask)

    async def _on_the_loop(
        self, call: Call, begin: Callable[[], Awaitable[object]], mask: Mask
    ) -> Outcome | None:
        values: list[object] = []  # It keeps a result, even if the clean-up after it is cancelled.

        async def work() -> None:
            try:
                async with self.around_async():
                    if not call.context.is_cancelled:  # Another tool may have held the loop until after Stop.
                        values.append(await begin())
            except BaseException as error:  # Even SystemExit: a tool may not end its process by raising.
                if not (call.stopped.is_set() and isinstance(error, asyncio.CancelledError)):
                    values.append(raised(error, mask))

        task = asyncio.create_task(work())
        await until(call.stopped, task)
        if not task.done():
            call.context.ended.set()
            task.cancel()
            await asyncio.wait([task])  # It may shield its last steps, and still have a result.
        if not values:
            return None
        # Encoding can take long, and a QuerySet refuses to query on an event loop.
        encoded: Outcome = await self._on_a_thread(
            call, lambda: returned(values[0], self.longest_result), mask
        )
        return encoded

    async def _on_a_thread(self, call: Call, work: Callable[[], object], mask: Mask) -> Any:
        """What `work` returns, or an Outcome for what it raises."""
        ended: Future[object] = Future()
        ended.set_running_or_notify_cancel()

        def target() -> None:
            try:
                with self.around_blocking():
                    value = work()
            except BaseException as error:
                value = raised(error, mask)
            ended.set_result(value)

        threading.Thread(target=target, name=f"tool-{call.tool.name}", daemon=True).start()
        result = asyncio.wrap_future(ended)
        await until(call.stopped, result)
        if not result.done():
            call.context.ended.set()  # A thread can't be killed, but it can ask.
        return await result
