"""Running one call of a tool, so that nothing it does can harm another."""

import asyncio
import contextlib
import inspect
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from tools.context import ToolContext
from tools.definition import Tool
from tools.loops import SharedLoop, Unavailable, on_a_new_loop
from tools.masking import Mask
from tools.needs import Need
from tools.results import Outcome, failed, raised, returned

T = TypeVar("T")

# A thread can't be killed, so a tool that hangs keeps one for good. Counting per tool bounds them,
# and leaves every other tool its own share.
MAX_THREADS_PER_TOOL = 512


class Executor:
    """Runs each blocking call on a daemon thread of its own, and async ones as tools.loops says."""

    def __init__(
        self,
        default_timeout: float,
        longest_result: int,
        around_blocking: Callable[[], AbstractContextManager[None]] = contextlib.nullcontext,
        around_async: Callable[[], AbstractAsyncContextManager[None]] = contextlib.nullcontext,
    ) -> None:
        self._default_timeout, self._longest_result = default_timeout, longest_result
        self._around_blocking, self._around_async = around_blocking, around_async
        self._shared_loop = SharedLoop()
        self._threads: Counter[str] = Counter()
        self._tasks: set[asyncio.Task[Outcome]] = set()

    async def run(self, tool: Tool, given: Mapping[str, Any], context: ToolContext) -> Outcome:
        """Never raises, unless it is cancelled."""
        timeout = tool.seconds_allowed(self._default_timeout)
        # A task apart, so that a tool which ignores cancellation can't hold up a timeout or Stop.
        clock = asyncio.timeout(timeout)
        task = asyncio.create_task(self._with_secrets(tool, given, _pausing(clock, timeout, context)))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        try:
            with contextlib.suppress(TimeoutError):
                async with clock:
                    await asyncio.wait([task])
            return task.result() if task.done() else _timed_out(tool, timeout)
        finally:
            task.cancel()
            context.ended.set()

    async def _with_secrets(self, tool: Tool, given: Mapping[str, Any], context: ToolContext) -> Outcome:
        if not tool.secrets:
            return await self._call(tool, given, context, Mask())
        try:
            tool.arguments(given)  # Nobody should be asked for a secret by a call that can't run.
            known = await tool.load_secrets(context.user) if tool.load_secrets else context.secrets
        except Exception as error:
            return raised(error)
        if missing := [name for name in tool.secrets if name not in known]:
            text = f"Error: This call was not run. Enter {', '.join(missing)} under Account first."
            return Outcome("error", text, need=Need(kind="secret", names=missing))
        secrets = {name: known[name] for name in tool.secrets}
        mask = Mask(secrets.values())
        own = mask.context(replace(context, secrets=secrets))
        return await asyncio.to_thread(mask.outcome, await self._call(tool, given, own, mask))

    async def _call(self, tool: Tool, given: Mapping[str, Any], context: ToolContext, mask: Mask) -> Outcome:
        def call() -> Any:
            return tool.call(given, context)

        def call_and_encode() -> Any:
            with self._around_blocking():
                value = call()  # A plain decorator over an async function returns its coroutine.
                return value if inspect.isawaitable(value) else returned(value, self._longest_result)

        try:
            if tool.is_remote:
                return returned(await call())
            if not tool.is_blocking:
                return await self._on_a_loop(tool.name, call, mask)
            started = await self._on_thread(tool.name, call_and_encode, mask)
            return (
                started
                if isinstance(started, Outcome)
                else await self._on_a_loop(tool.name, lambda: started, mask)
            )
        except BaseException as error:
            return raised(error, mask)

    async def _on_a_loop(self, name: str, call: Callable[[], Awaitable[object]], mask: Mask) -> Outcome:
        async def work() -> object:
            try:
                async with self._around_async():
                    return await call()
            except BaseException as error:
                return raised(error, mask)

        def encode() -> Outcome:
            with self._around_blocking():
                return returned(value, self._longest_result)

        cancelled: Future[None] = Future()
        try:
            value = await self._shared_loop.run(name, work)
        except Unavailable:
            value = await self._on_thread(name, partial(on_a_new_loop, work, cancelled), mask)
        finally:
            cancelled.set_result(None)
        # Encoding can take long, and a QuerySet refuses to query on an event loop.
        return await self._on_thread(name, encode, mask)

    async def _on_thread(self, name: str, work: Callable[[], T], mask: Mask) -> T | Outcome:
        if self._threads[name] >= MAX_THREADS_PER_TOOL:
            return failed(f"{name} was not run: {MAX_THREADS_PER_TOOL} earlier calls of it haven't returned.")
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T | Outcome] = loop.create_future()

        def deliver(result: T | Outcome) -> None:
            self._threads[name] -= 1
            if not future.done():
                future.set_result(result)

        def target() -> None:
            result: T | Outcome
            try:
                result = work()
            except BaseException as error:  # Even SystemExit: a tool may not end the server.
                result = raised(error, mask)
            with contextlib.suppress(RuntimeError):  # The loop closed meanwhile.
                loop.call_soon_threadsafe(deliver, result)

        threading.Thread(target=target, name=f"tool-{name}", daemon=True).start()
        self._threads[name] += 1
        return await future


def _pausing(clock: asyncio.Timeout, seconds: float, context: ToolContext) -> ToolContext:
    """The time that a person takes to answer isn't the tool's, whose limit then starts anew."""
    if (ask := context.on_question) is None:
        return context

    async def on_question(need: Need) -> dict[str, Any]:
        with contextlib.suppress(RuntimeError):  # The call has ended.
            clock.reschedule(None)
        try:
            return await ask(need)
        finally:
            with contextlib.suppress(RuntimeError):
                clock.reschedule(asyncio.get_running_loop().time() + seconds)

    return replace(context, on_question=on_question)


def _timed_out(tool: Tool, seconds: float) -> Outcome:
    message = f"{tool.name} timed out after {seconds:g} s."
    if tool.read_only:
        return failed(message)
    return Outcome("interrupted", f"Error: {message} Its outcome is unknown: it may still have taken effect.")
