"""What the tool process costs: for each call, for large results, at the start, and at rest."""

import asyncio
import multiprocessing
import statistics
import time
from collections.abc import AsyncIterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path

import psutil

from benchmarks.servers import Tooltrail
from tools import File, Table, ToolContext, tool
from tools.execution import Executor
from tools.hosting import Host
from tools.process.child import Setup
from tools.process.handle import ToolProcess
from tools.process.keeper import Keeper
from tools.python.loading import load_tools

HOST = Host(10_000_000)


@tool
def instant() -> str:
    """Return at once."""
    return "Done"


@tool
def file(megabytes: int) -> File:
    """Return a file."""
    return File(b"x" * megabytes * 1_000_000, name="a.bin")


@tool
def table(rows: int) -> Table:
    """Return a table."""
    return Table({"number": n, "name": f"Row {n}"} for n in range(rows))


def set_up() -> Setup:
    return Setup(load_tools([__name__], Path.cwd()), [], HOST)


@asynccontextmanager
async def tool_process() -> AsyncIterator[Executor]:
    async def ignore(loaded: object) -> None:
        pass

    keeper = Keeper(lambda: ToolProcess(f"{__name__}:set_up"), ignore)
    keeping = asyncio.create_task(keeper.keep())
    try:
        yield Executor(60, keeper.run)
    finally:
        keeping.cancel()
        await keeper.close()


async def calls(elsewhere: Executor) -> dict[str, list[float]]:
    """For each kind of call: its milliseconds in the caller's own process, and through the tool process."""
    tools, executors = set_up().installed, (Executor(60, HOST.run), elsewhere)

    async def median(name: str, times: int, **given: int) -> list[float]:
        seconds: list[list[float]] = [[], []]
        for _ in range(times):
            for executor, found in zip(executors, seconds, strict=True):
                start = time.perf_counter()
                assert (await executor.run(tools[name], given, ToolContext())).state == "success"
                found.append(time.perf_counter() - start)
        return [1000 * statistics.median(each) for each in seconds]

    rows = {"An instant call": await median("instant", 500)}
    for megabytes in 5, 50:
        rows[f"A file of {megabytes} MB"] = await median("file", 5, megabytes=megabytes)
    for count in 50_000, 500_000:
        rows[f"A table of {count:,} rows"] = await median("table", 3, rows=count)
    return rows


def in_a_new_caller(name: str, **given: int) -> list[float]:
    """The MB by which one call raises the peaks of its caller and of the tool process."""

    async def measure() -> list[float]:
        tools = set_up().installed
        async with tool_process() as executor:
            await executor.run(tools["instant"], {}, ToolContext())
            both = [psutil.Process(), min(psutil.Process().children(), key=lambda each: each.pid)]
            before = [peak_megabytes(each) for each in both]
            assert (await executor.run(tools[name], given, ToolContext())).state == "success"
            return [peak_megabytes(each) - at_rest for each, at_rest in zip(both, before, strict=True)]

    return asyncio.run(measure())


def peak_megabytes(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def peaks() -> dict[str, list[float]]:
    """A peak never falls, so each size is measured in processes of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        jobs = {f"A file of {n} MB": pool.submit(in_a_new_caller, "file", megabytes=n) for n in (5, 50)}
        for count in 50_000, 500_000:
            jobs[f"A table of {count:,} rows"] = pool.submit(in_a_new_caller, "table", rows=count)
        return {name: job.result() for name, job in jobs.items()}


async def megabytes_at_rest(model_url: str) -> list[float]:
    """Of the server, its tool process and that one's guard. Shared pages count once, in parts."""
    async with Tooltrail(model_url) as server:
        await server.settle()
        family = [server.process, *sorted(server.process.children(), key=lambda each: each.pid)]
        return [psutil.Process(each.pid).memory_full_info().pss / 1e6 for each in family]
