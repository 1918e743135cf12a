"""Run the benchmarks, or those named, and print each as a table. Everything stays on loopback."""

import argparse
import asyncio
import math
import resource
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import (
    browser,
    bystander,
    crowds,
    heavy_jobs,
    long_tasks,
    streams,
    sub_agents,
    tool_process,
    turns,
)
from benchmarks.model import Model
from benchmarks.peers import PEERS, CachingDjangoAGUI, Chainlit, DjangoAGUI
from benchmarks.servers import Server, Tooltrail

Figures = dict[str, float]  # By the title of their row.


def cell(value: object) -> str:
    if value == math.inf:
        return "Not finished"
    if not isinstance(value, float):
        return str(value)
    if abs(value) >= 20:
        return f"{value:,.0f}"
    if abs(value) >= 1:
        return f"{value:.1f}"
    return f"{value:.2f}"


def print_table(title: str, columns: Sequence[str], rows: Mapping[str, Sequence[object]]) -> None:
    print(f"\n| {title} | {' | '.join(columns)} |")
    print("|" + "---|" * (len(columns) + 1))
    for name, values in rows.items():
        print(f"| {name} | {' | '.join(map(cell, values))} |", flush=True)


def with_ratio(ours: float, theirs: float | None) -> str:
    if theirs is None:
        return ""
    if theirs == 0 or math.inf in (ours, theirs):
        return cell(theirs)
    return f"{cell(theirs)} ({cell(ours / theirs)} ×)"


async def compare(
    title: str,
    measure: Callable[[Any, Model], Awaitable[Figures]],
    peers: Iterable[type[Server]],
    model: Model,
    before: Path | None,
) -> None:
    """Measure one server at a time. Beside another server's figure stands Tooltrail's as a multiple of it."""
    ours = await measure(Tooltrail(model), model)
    others: dict[str, Figures] = {}
    if before:
        others["Before"] = await measure(Tooltrail(model, checkout=before), model)
    for peer in peers:
        others[peer.title] = await measure(peer(model), model)
    rows = {}
    for name, value in ours.items():
        rows[name] = [value, *(with_ratio(value, theirs.get(name)) for theirs in others.values())]
    print_table(title, ["Tooltrail", *others], rows)


async def process(model: Model) -> None:
    columns = ["In the caller's process", "In the tool process"]
    print_table("Milliseconds", columns, await tool_process.call_milliseconds())
    print_table("MB added to the peak of", ["The caller", "The tool process"], tool_process.peaks())
    at_rest = await tool_process.megabytes_at_rest(model)
    print_table("At rest", ["The server", "The tool process", "Its guard"], {"MB": at_rest})


async def beside(cases: Iterable[heavy_jobs.Case], model: Model) -> None:
    rows: dict[str, Sequence[object]] = {}
    for case in cases:
        if bystander.can_run(case):
            found = await bystander.measure(case, model)
            ratios = [found.median_ratio, found.worst_ratio]
            rows[case.title] = [found.alone * 1000, *ratios, len(found.beside), found.note]
        else:
            rows[case.title] = ["", "", "", 0, "PostgreSQL isn't installed"]
    columns = ["Alone, ms", "Median, × alone", "Worst, × alone", "Turns", "The heavy job"]
    print_table("A bystander's turn beside", columns, rows)


def parts(model: Model, before: Path | None) -> dict[str, Callable[[], Awaitable[None]]]:
    """A name with a colon is one column or row of the part before the colon."""
    compare_turns = partial(compare, "Work", turns.measure, model=model, before=before)
    found = {
        "peers": partial(compare_turns, PEERS.values()),
        "page": partial(compare, "In Chromium", browser.measure, [Chainlit], model, before),
        "long": partial(compare, "Work", long_tasks.measure, [DjangoAGUI, CachingDjangoAGUI], model, before),
        "long:tooltrail": partial(compare, "Work", long_tasks.measure, [], model, before),
        "long-page": partial(compare, "In Chromium", long_tasks.measure_page, [], model, before),
        "sub-agents": partial(compare, "Sub-agents", sub_agents.measure, [], model, None),
        "streams": partial(compare, "100 streams", streams.measure_streams, [], model, before),
        "idle": partial(compare, "2,000 idle tabs", streams.measure_idle_tabs, [], model, before),
        "process": partial(process, model),
        "bystander": partial(beside, heavy_jobs.CASES.values(), model),
        "crowd": partial(beside, crowds.CASES.values(), model),
        "peers:tooltrail": partial(compare_turns, []),
    }
    for name, peer in PEERS.items():
        found[f"peers:{name}"] = partial(compare_turns, [peer])
    for name, case in heavy_jobs.CASES.items():
        found[f"bystander:{name}"] = partial(beside, [case], model)
    for name, case in crowds.CASES.items():
        found[f"crowd:{name}"] = partial(beside, [case], model)
    return found


async def main() -> None:
    model = Model()
    known = list(parts(model, before=None))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(known))
    parser.add_argument(
        "--before",
        type=Path,
        metavar="CHECKOUT",
        help="a checkout of Tooltrail with its own .venv. Adds a column to peers, page, streams and idle",
    )
    arguments = parser.parse_args()
    names = arguments.names or [name for name in known if ":" not in name]
    for name in names:
        if name not in known:
            parser.error(f"There is no part named {name}. The parts are {', '.join(known)}.")
    if arguments.before and not (arguments.before / ".venv/bin/tooltrail").exists():
        parser.error(f"{arguments.before} has no .venv/bin/tooltrail. Run `uv sync` there.")

    _soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (10_000, hard_limit))
    async with model:
        for name in names:
            await parts(model, arguments.before)[name]()


if __name__ == "__main__":
    asyncio.run(main())
