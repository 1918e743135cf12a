"""Run the benchmarks, or those named, and print each as a table. Everything stays on loopback."""

import argparse
import asyncio
import math
import resource
import subprocess
import sys
from collections.abc import Iterable, Sequence
from contextlib import AsyncExitStack
from functools import partial

from benchmarks import baseline, browser, comparison, crowds, heavy, load, long_history, tool_process, turns
from benchmarks.bystander import TARGET_RATIO, can_run, measure
from benchmarks.model import Model
from benchmarks.servers import Chainlit, Relay, Server, Tooltrail
from benchmarks.storing_chainlit import StoringChainlit


def table(title: str, columns: Sequence[str], rows: dict[str, Sequence[object]]) -> None:
    def cell(value: object) -> str:
        if value is None or value == math.inf:
            return "not finished"
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 20 else f"{value:.2f}"
        return str(value)

    print(f"\n| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, values in rows.items():
        print(f"| {name} | {' | '.join(map(cell, values))} |", flush=True)


async def streams(model: Model, url: str, is_pinned: bool = False) -> None:
    found = []
    kinds: list[type[Server]] = [Tooltrail, Chainlit, Relay]
    for kind in kinds:
        async with kind(url, is_pinned) as server:
            found.append(await load.streams(server, model))
    rows: dict[str, Sequence[object]] = {
        "Server CPU for each delta, µs": [each.cpu_microseconds for each in found],
        "Tooltrail's, as a multiple": [found[0].cpu_microseconds / each.cpu_microseconds for each in found],
        "Delay added, p99, ms": [each.p99_milliseconds for each in found],
        "Beyond the bare relay's, ms": [each.p99_milliseconds - found[-1].p99_milliseconds for each in found],
        "Deltas lost": [each.lost for each in found],
    }
    title = "Each pinned to one core" if is_pinned else "100 streams of 50 deltas/s"
    table(title, ["Tooltrail", "Chainlit", "Bare relay"], rows)


async def pinned(model: Model, url: str) -> None:
    await streams(model, url, is_pinned=True)


async def idle(model: Model, url: str) -> None:
    async with Tooltrail(url) as server:
        ours = await load.idle_sockets(server, model, then_stream=True)
    async with Chainlit(url) as peer:
        theirs = await load.idle_sockets(peer, model, then_stream=False)
    assert ours.beside is not None
    rows: dict[str, Sequence[object]] = {
        "Memory for each, KB": [ours.kilobytes_each, theirs.kilobytes_each],
        "CPU for all, % of a core": [ours.cpu_percent, theirs.cpu_percent],
        "Streams beside them: CPU for each delta, µs": [ours.beside.cpu_microseconds, ""],
        "Streams beside them: delay added, p99, ms": [ours.beside.p99_milliseconds, ""],
    }
    table("2,000 idle sockets", ["Tooltrail", "Chainlit"], rows)


async def page(model: Model, url: str) -> None:
    found = []
    kinds: list[type[Server]] = [Tooltrail, Chainlit]
    for kind in kinds:
        async with kind(url) as server:
            found.append(await browser.measure(server, model))
    names = {
        "First load, KB": "load_kilobytes",
        "Requests to third parties": "third_parties",
        "80 KB answer: done after the last delta, s": "lag_seconds",
        "Longest task (0 if under 50), ms": "longest_task_milliseconds",
        "Main thread's time, s": "main_thread_seconds",
        "Bytes for each character": "bytes_per_character",
    }
    table(
        "In Chromium",
        ["Tooltrail", "Chainlit"],
        {k: [getattr(each, v) for each in found] for k, v in names.items()},
    )


async def tools(model: Model, url: str) -> None:
    async with Tooltrail(url) as server:
        seconds = await load.parallel_tools(server, model)
    table("32 parallel one-second tools", ["Seconds"], {"End of response to next request": [seconds]})


async def turn(model: Model, url: str) -> None:
    servers: dict[str, Server] = {"Tooltrail": turns.with_tools(Tooltrail(url))}
    if baseline.is_available():
        servers[f"At {baseline.COMMIT[:7]}"] = turns.with_tools(baseline.Baseline(url))
    else:
        print(f"\n{baseline.MISSING}")
    servers["Chainlit with its data layer"] = StoringChainlit(url)
    rows: dict[str, Sequence[object]] = {}
    async with AsyncExitStack() as stack:
        for server in servers.values():
            await stack.enter_async_context(server)
        for pace in turns.AT_ONCE, turns.PACED:
            found = await turns.compare(list(servers.values()), model, pace)
            cpu = [each.cpu_milliseconds for each in found]
            rows[f"{pace.title}: server CPU for each turn, ms"] = cpu
            rows[f"{pace.title}: Tooltrail's, as a multiple"] = [cpu[0] / each for each in cpu]
            if pace is turns.AT_ONCE:
                rows[f"{pace.title}: turns a second, one by one"] = [1 / each.seconds for each in found]
    table("A question, three calls and 300 words", list(servers), rows)


async def peers(model: Model, url: str) -> None:
    found = await comparison.measure(turns.with_tools(Tooltrail(url)), model)
    table("Work", ["Tooltrail"], {name: [value] for name, value in found.items()})


async def early(model: Model, url: str) -> None:
    async with Tooltrail(url) as server:
        seconds = await turns.early_call(server, model)
    rows: dict[str, Sequence[object]] = {
        "End of response to next request": [seconds, 100 * seconds / turns.SLOW_READ_SECONDS]
    }
    table("A 3 s read-only call, then 3 s more of response", ["Seconds", "% of the call's time"], rows)


async def history(model: Model, url: str) -> None:
    async with turns.with_tools(Tooltrail(url)) as server:
        short, long = await long_history.further_turns(server, model)
    rows: dict[str, Sequence[object]] = {
        name: [before, after, after / before]
        for name, before, after in (
            ("Server CPU, ms", short.cpu_milliseconds, long.cpu_milliseconds),
            ("Wall time, ms", short.seconds * 1000, long.seconds * 1000),
        )
    }
    table("A further turn", [*(f"After {count} turns" for count in long_history.LENGTHS), "Multiple"], rows)


async def process(model: Model, url: str) -> None:
    async with tool_process.tool_process() as executor:
        found = await tool_process.calls(executor)
    rows: dict[str, Sequence[object]] = {name: [*times, times[1] - times[0]] for name, times in found.items()}
    table("Milliseconds", ["In the caller's process", "In the tool process", "Added"], rows)
    table("MB added to the peak of", ["The caller", "The tool process"], {**tool_process.peaks()})
    at_rest = await tool_process.megabytes_at_rest(url)
    table("At rest", ["Server", "Tool process", "Its guard"], {"MB": at_rest})


async def growth(model: Model, url: str) -> None:
    rows: dict[str, Sequence[object]] = {}
    for name, kind in (
        ("Answer, from 20 KB", "markdown"),
        ("Input, from 20 KB", "input"),
        ("History, from 200 messages", "history"),
    ):
        async with Tooltrail(url) as server:
            rows[name] = await load.growth(server, kind)
    table("Ten times the size", ["× CPU time", "MB added by the small job", "By the large one"], rows)


async def admin(model: Model, url: str) -> None:
    print(flush=True)
    await asyncio.to_thread(subprocess.run, [sys.executable, "-m", "benchmarks.admin_lists"], check=True)


async def bystander(model: Model, url: str, cases: Iterable[heavy.Case] = heavy.CASES.values()) -> None:
    rows: dict[str, Sequence[object]] = {}
    for case in cases:
        if not can_run(case):
            rows[case.title] = ["", "", "", 0, "PostgreSQL isn't installed", "**Not measured**"]
            continue
        found = await measure(case, url)
        ratios = [found.median_ratio, found.worst_ratio]
        rows[case.title] = [found.alone * 1000, *ratios, len(found.beside), found.note, found.verdict]
    columns = ["Alone, ms", "Median, × alone", "Worst, × alone", "Turns", "The heavy job"]
    table("A bystander's turn beside", [*columns, f"At most {TARGET_RATIO} ×"], rows)


async def crowd(model: Model, url: str, cases: Iterable[heavy.Case] = crowds.CASES.values()) -> None:
    rows: dict[str, Sequence[object]] = {}
    for case in cases:
        found = await crowds.measure(case, url)
        verdict = found.verdict
        if verdict == "Met" and found.median_ratio > crowds.TARGET_RATIO:
            verdict = "**Missed**"
        ratios = [found.median_ratio, found.worst_ratio]
        rows[case.title] = [found.alone * 1000, *ratios, len(found.beside), found.note, verdict]
    columns = ["Alone, ms", "Median, × alone", "Worst, × alone", "Turns", "The last crowd"]
    table("A bystander's turn beside", [*columns, f"At most {crowds.TARGET_RATIO} ×"], rows)


async def main() -> None:
    in_order = (
        streams,
        pinned,
        idle,
        page,
        tools,
        process,
        turn,
        early,
        history,
        growth,
        admin,
        bystander,
        crowd,
    )
    parts = {each.__name__: each for each in in_order}
    cases = {f"bystander:{name}": partial(bystander, cases=[case]) for name, case in heavy.CASES.items()}
    cases |= {f"crowd:{name}": partial(crowd, cases=[case]) for name, case in crowds.CASES.items()}
    known = parts | cases | {"peers:tooltrail": peers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(known))
    names = parser.parse_args().names or list(parts)
    if unknown := set(names) - set(known):
        parser.error(f"unknown: {', '.join(unknown)}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (10_000, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    model = Model()
    url = await model.start()
    for name in names:
        await known[name](model, url)
    await model.runner.cleanup()


if __name__ == "__main__":
    asyncio.run(main())
