"""What the tool process costs: for each call, for large results, and at rest."""

import asyncio
import multiprocessing
import statistics
import time
from collections.abc import AsyncIterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path

import psutil

from benchmarks.model import Model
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


async def call_milliseconds() -> dict[str, list[float]]:
    """For each kind of call: its median in the caller's own process, and through the tool process."""
    tools = set_up().installed
    here = Executor(60, HOST.run)

    async def milliseconds(executor: Executor, name: str, given: dict[str, int]) -> float:
        start = time.perf_counter()
        result = await executor.run(tools[name], given, ToolContext())
        assert result.state == "success"
        return (time.perf_counter() - start) * 1000

    async def medians(name: str, times: int, **given: int) -> list[float]:
        inside = []
        outside = []
        for _ in range(times):
            inside.append(await milliseconds(here, name, given))
            outside.append(await milliseconds(elsewhere, name, given))
        return [statistics.median(inside), statistics.median(outside)]

    async with tool_process() as elsewhere:
        rows = {"An instant call": await medians("instant", 500)}
        for megabytes in 5, 50:
            rows[f"A file of {megabytes} MB"] = await medians("file", 5, megabytes=megabytes)
        for count in 50_000, 500_000:
            rows[f"A table of {count:,} rows"] = await medians("table", 3, rows=count)
    return rows


def peak_rises(name: str, **given: int) -> list[float]:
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
        jobs = {f"A file of {n} MB": pool.submit(peak_rises, "file", megabytes=n) for n in (5, 50)}
        for count in 50_000, 500_000:
            jobs[f"A table of {count:,} rows"] = pool.submit(peak_rises, "table", rows=count)
        return {name: job.result() for name, job in jobs.items()}


async def megabytes_at_rest(model: Model) -> list[float]:
    """Of the server, its tool process and that one's guard. Shared pages count once, in parts."""
    async with Tooltrail(model) as server:
        for _ in range(3):
            await server.ask("typical 40 0")
        await server.settle()
        family = [server.process, *sorted(server.process.children(), key=lambda each: each.pid)]
        return [psutil.Process(each.pid).memory_full_info().pss / 1e6 for each in family]
