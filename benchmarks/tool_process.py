"""What the tool process costs: for each call, for large results, at the start, and at rest."""

import asyncio
import statistics
import time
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


async def calls() -> dict[str, list[float]]:
    """For each kind of call: its milliseconds in the caller's own process, and through the tool process."""

    async def ignore(loaded: object) -> None:
        pass

    tools, keeper = set_up().installed, Keeper(lambda: ToolProcess(f"{__name__}:set_up"), ignore)
    keeping = asyncio.create_task(keeper.keep())
    executors = Executor(60, HOST.run), Executor(60, keeper.run)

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
    keeping.cancel()
    await keeper.close()
    return rows


async def megabytes_at_rest(model_url: str) -> list[float]:
    """Of the server, its tool process and that one's guard. Shared pages count once, in parts."""
    async with Tooltrail(model_url) as server:
        await server.settle()
        family = [server.process, *sorted(server.process.children(), key=lambda each: each.pid)]
        return [psutil.Process(each.pid).memory_full_info().pss / 1e6 for each in family]
