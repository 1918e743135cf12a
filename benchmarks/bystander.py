"""How long one user's turn takes beside another user's heavy job, as a multiple of its time alone.

Turns start at a fixed pace, whether or not the last has ended. If each waited for the one before, a stall of
20 s would count as one slow turn, and the median would hide it.
"""

import asyncio
import math
import statistics
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

import aiohttp

from benchmarks.heavy_jobs import CALL_STATE, Case, Progress, started_file
from benchmarks.model import Model
from benchmarks.servers import Tooltrail
from tests.support.services import PostgreSQL, find

PACE_SECONDS = 0.4
TURNS_ALONE = 7
ENOUGH_TURNS = 15
START_SECONDS = 15  # For a job to get under way.
GRACE_SECONDS = 3  # For the last turns to end.
TOOLS = ["instant", "instant", "instant_async"]


@dataclass(frozen=True)
class Result:
    alone: float  # The median, in seconds.
    beside: list[float]  # Each turn that began while the job was under way. Infinite if it didn't end well.
    note: str

    @property
    def median_ratio(self) -> float:
        return statistics.median(self.beside or [math.inf]) / self.alone

    @property
    def worst_ratio(self) -> float:
        return max(self.beside, default=math.inf) / self.alone


def can_run(case: Case) -> bool:
    return not case.needs_postgresql or bool(find("initdb"))


async def measure(case: Case, model: Model) -> Result:
    """Each case has a new server, so that what one leaves running can't slow the next."""
    async with AsyncExitStack() as stack:
        server = Tooltrail(model, tools="bystander_tools.py")
        server.environment["BENCHMARK_STARTED_FILE"] = str(started_file(server))
        if case.needs_postgresql:
            database = PostgreSQL()
            stack.callback(database.close)
            server.environment["DATABASE_URL"] = database.new_database()
        await stack.enter_async_context(server)
        bystander = await stack.enter_async_context(server.another_user())
        alone = await _time_alone(bystander)
        return await _time_beside(case, server, bystander, alone)


async def _turn(user: Tooltrail) -> float:
    """Seconds to open a conversation, ask, have three calls run, and get the answer."""
    start = time.perf_counter()
    try:
        async with user.open_tab() as tab:
            html = await tab.ask(f"calls:{','.join(TOOLS)} 1 0")
            seconds = time.perf_counter() - start
    except (AssertionError, aiohttp.ClientError):  # The server refused the message, or the socket.
        return math.inf
    last_states = dict(CALL_STATE.findall(html))
    if "w0" not in html or list(last_states.values()) != ["success"] * len(TOOLS):
        return math.inf
    return seconds


async def _time_alone(user: Tooltrail) -> float:
    times = []
    async with asyncio.timeout(20):
        await _turn(user)  # Past first uses.
        for _ in range(TURNS_ALONE):
            seconds, _paced = await asyncio.gather(_turn(user), asyncio.sleep(PACE_SECONDS))
            times.append(seconds)
    assert math.inf not in times, "A turn failed with nothing beside it."
    return statistics.median(times)


async def _time_beside(case: Case, server: Tooltrail, bystander: Tooltrail, alone: float) -> Result:
    """A job that ends before there are enough turns is started again."""
    turns: list[asyncio.Task[float]] = []
    end = math.inf
    pace = max(PACE_SECONDS, 2 * alone)  # On a slow machine, turns mustn't be each other's load.
    while True:
        progress = Progress()
        job = asyncio.ensure_future(case.job(server, progress))
        began = asyncio.create_task(progress.under_way.wait())
        await asyncio.wait([job, began], timeout=START_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        began.cancel()
        end = min(end, time.perf_counter() + case.seconds)
        while progress.under_way.is_set() and not job.done() and time.perf_counter() < end:
            turns.append(asyncio.create_task(_turn(bystander)))
            await asyncio.sleep(pace)
        if not job.done() or job.exception():
            break
        if len(turns) >= ENOUGH_TURNS or time.perf_counter() >= end:
            break
    if turns:
        await asyncio.wait(turns, timeout=max(GRACE_SECONDS, 4 * alone))
    times = [turn.result() if turn.done() else math.inf for turn in turns]
    if job.done() and job.exception():
        note = f"failed: {job.exception()!r}"
    elif not progress.under_way.is_set():
        note = f"not under way within {START_SECONDS} s. {progress.note}"
    else:
        note = progress.note
    await _abandon(server, [job, *turns])
    return Result(alone, times, note)


async def _abandon(server: Tooltrail, tasks: list[asyncio.Future[Any]]) -> None:
    """The server goes first, because a socket's polite close would wait for one that is stalled."""
    server.process.kill()
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
