"""Keeping a tool process ready for new calls.

There is one remedy for a process that has died, is frozen or busy, has a call that never returns, or runs old
code: start a new one for new calls, and let the old one finish its calls or be killed.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable

from tools.definition import Tool
from tools.execution import Call, until
from tools.process.handle import Died, ToolProcess
from tools.process.pipe import Loaded
from tools.results import Outcome, failed

logger = logging.getLogger(__name__)

ANSWER_SECONDS = 1  # A process that takes longer to acknowledge a call counts as frozen.
# One that is merely slow to do so is replaced if it then computes for most of a second. Under a load that
# keeps every process busy, a new one helps nobody, so there is a limit to their number.
SLOW_SECONDS = 0.01
BUSY_SECONDS = 1
BUSY_SHARE = 0.7
MOST_WHEN_BUSY = 3
LOAD_SECONDS = 120
STEADY_SECONDS = 10  # One that has lasted this long ends a series of failures.
FAILURES_TO_REPORT = 3
FIRST_BACKOFF_SECONDS = 0.5
LONGEST_BACKOFF_SECONDS = 30
MOST_ALONE = 4  # Processes for calls that are run again. Each takes as much memory as the first.


class Keeper:
    def __init__(
        self,
        launch: Callable[[], ToolProcess],
        on_loaded: Callable[[Loaded], Awaitable[None]],
    ) -> None:
        """`on_loaded` hears of each attempt to load the tools, before any call goes to that process."""
        self._launch = launch
        self._on_loaded = on_loaded
        self._current: ToolProcess | None = None
        self._alive: set[ToolProcess] = set()
        self._wants_new = asyncio.Event()
        self._alone = asyncio.Semaphore(MOST_ALONE)
        self._failures = 0  # How many processes have failed in a row.
        self._is_loading = False
        self._measuring: asyncio.Task[None] | None = None

    @property
    def keeps_failing(self) -> bool:
        return self._failures >= FAILURES_TO_REPORT

    async def keep(self) -> None:
        """Until cancelled."""
        while True:
            self._wants_new.clear()
            self._is_loading = True
            await self._load_new()
            self._is_loading = False
            if self._current:
                await self._while_in_use(self._current)
            if self._failures:
                await self._back_off()

    def renew(self) -> None:
        """The code has changed. The present process serves until the new one has loaded."""
        self._wants_new.set()

    async def close(self) -> None:
        if self._measuring:
            self._measuring.cancel()
        ending = [asyncio.wrap_future(process.ended) for process in self._alive]
        for process in list(self._alive):
            process.end()
        if ending:
            await asyncio.wait(ending, timeout=5)

    async def run(self, call: Call) -> Outcome | None:
        """A `tools.execution.Runner`."""
        process = await self._answering(call)
        if call.stopped.is_set():
            return None
        if process is None:
            return failed(
                "This call was not run: the process for tools keeps failing. An admin must see the log."
            )
        try:
            return await process.run(call)
        except asyncio.CancelledError:
            # The process may be well otherwise, so it serves until the new one does.
            if call.clock.is_up.is_set() and process is self._current:
                self._want_new(f"a call of {call.tool.name} doesn't end")
            raise
        except Died as death:
            if call.tool.read_only and not call.tool.background:
                return await self._run_alone(call)
            return _interrupted(call.tool, death)

    async def _load_new(self) -> None:
        process = self._start()
        try:
            loaded = await _loaded(process)
            await self._on_loaded(loaded)
            if loaded.error and self._current:
                logger.error("The tools can't be loaded, so the old ones stay: %s", loaded.error)
            elif loaded.error:
                logger.error("The tools can't be loaded: %s", loaded.error)
                self._failures += 1
            else:
                if self._current:
                    logger.info("The tools are loaded again")
                    self._current.retire()
                self._current = process
        finally:
            if process is not self._current:
                process.end()

    async def _back_off(self) -> None:
        doubled = FIRST_BACKOFF_SECONDS * 2 ** min(self._failures - 1, 10)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(doubled, LONGEST_BACKOFF_SECONDS)):
                await self._wants_new.wait()

    async def _while_in_use(self, process: ToolProcess) -> None:
        ended = asyncio.wrap_future(process.ended)
        steady = asyncio.get_running_loop().call_later(STEADY_SECONDS, setattr, self, "_failures", 0)
        await until(self._wants_new, ended)
        steady.cancel()
        if ended.done() and not process.is_retired:
            logger.error("The tool process ended with %s", ended.result())
            self._current = None
            self._wants_new.clear()
            # A death under a call is that tool's doing, and a backoff would punish everybody else.
            self._failures += process.died_idle

    async def _answering(self, call: Call) -> ToolProcess | None:
        while not call.stopped.is_set():
            process = self._current
            asked_at = time.monotonic()
            if process is None:
                if self.keeps_failing:
                    return None
                await asyncio.sleep(0.02)
            elif not await process.answers_within(ANSWER_SECONDS):
                self._give_up_on(process)
            elif process is self._current:
                if time.monotonic() - asked_at > SLOW_SECONDS and not self._measuring:
                    self._measuring = asyncio.create_task(self._replace_if_busy(process))
                return process
        return None

    async def _replace_if_busy(self, process: ToolProcess) -> None:
        """Tools that compute in Python keep the interpreter lock from other calls, a moment at a time."""
        before = process.cpu_seconds()
        await asyncio.sleep(BUSY_SECONDS)
        self._measuring = None
        is_busy = process.cpu_seconds() - before > BUSY_SHARE * BUSY_SECONDS
        alive = sum(not each.ended.done() for each in self._alive)
        if is_busy and process is self._current and alive < MOST_WHEN_BUSY:
            self._want_new("tools keep its interpreter busy")

    async def _run_alone(self, call: Call) -> Outcome | None:
        """Whichever of the calls killed their process, it takes no other with it a second time."""
        call.clock.pause()
        async with self._alone:
            if call.stopped.is_set():
                return None
            process = self._start()
            try:
                loaded = await _loaded(process)
                if loaded.error:
                    return _interrupted(call.tool, Died("and a new one can't load the tools"))
                return None if call.stopped.is_set() else await process.run(call)
            except Died as death:
                words = "This call ended the process for tools twice, so it was given up."
                return Outcome("interrupted", f"Error: {words} Don't call the tool again. ({death})")
            finally:
                process.retire()

    def _give_up_on(self, process: ToolProcess) -> None:
        if process is self._current:
            self._current = None
            if not process.ended.done():
                self._want_new("a tool blocks its event loop, or holds the interpreter lock")
                process.retire()

    def _want_new(self, why: str) -> None:
        if not self._is_loading:
            logger.warning("New calls go to a new tool process, because %s", why)
            self._wants_new.set()

    def _start(self) -> ToolProcess:
        self._alive = {each for each in self._alive if not each.ended.done()}
        process = self._launch()
        self._alive.add(process)
        return process


async def _loaded(process: ToolProcess) -> Loaded:
    try:
        async with asyncio.timeout(LOAD_SECONDS):
            return await asyncio.wrap_future(process.loaded)
    except TimeoutError:
        process.end()
        return Loaded({}, f"Importing them took over {LOAD_SECONDS} s.", [])


def _interrupted(tool: Tool, death: Died) -> Outcome:
    words = "The process for tools ended while this call was running."
    if not tool.read_only:
        words += " Its outcome is unknown: it may or may not have taken effect."
    return Outcome("interrupted", f"Error: {words} ({death})")
