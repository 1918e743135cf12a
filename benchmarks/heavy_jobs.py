"""What one user can do that might hold up another. Each job goes through the page's own HTTP and socket."""

import asyncio
import json
import re
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import aiohttp

from benchmarks.model import markdown
from benchmarks.servers import Socket, Tooltrail

UPLOAD_MEGABYTES = 1000
IMPORT_BYTES = 89_000_000
QUOTES = 100_000
TABS = 200
CALL_STATE = re.compile(r'data-tool-use-id="(\w+)"\s+data-state="(\w+)"')


@dataclass
class Progress:
    """A job sets `under_way` once it has seen its load begin, and is under way until it returns."""

    under_way: asyncio.Event = field(default_factory=asyncio.Event)
    note: str = ""  # How the job itself is faring, for the table.


@dataclass(frozen=True)
class Case:
    title: str
    job: Callable[[Tooltrail, Progress], Awaitable[None]]
    seconds: float = 8  # How long turns are started beside it, at most.
    needs_postgresql: bool = False


def started_file(server: Tooltrail) -> Path:
    return server.folder / "tool-started"


async def upload(server: Tooltrail, progress: Progress) -> None:
    megabyte = b"x" * 1_000_000
    sent = 0

    async def body() -> AsyncIterator[bytes]:
        nonlocal sent
        progress.under_way.set()
        while sent < UPLOAD_MEGABYTES:
            yield megabyte
            sent += 1
            progress.note = f"{sent} MB sent"

    headers = {
        "Content-Length": str(UPLOAD_MEGABYTES * len(megabyte)),
        "X-CSRFToken": server.cookies["csrftoken"],
    }
    url = f"{server.url}/c/{uuid.uuid4()}/files/?name=large.txt"
    try:
        async with server.http.post(url, data=body(), headers=headers) as answer:
            assert answer.status == 413, f"the upload got a {answer.status}"
            progress.note = f"refused after {sent} MB"
    except aiohttp.ClientConnectionError:  # A server that refuses early may close before its answer is read.
        progress.note = f"cut off after {sent} MB"


async def large_import(server: Tooltrail, progress: Progress) -> None:
    pair = [{"role": "user", "content": "Go on."}, {"role": "assistant", "content": markdown(8000)}]
    text = json.dumps(pair)[1:-1]
    path = server.folder / "import.json"
    await asyncio.to_thread(path.write_text, f"[{','.join([text] * (IMPORT_BYTES // len(text)))}]")
    with path.open("rb") as file:
        sending = asyncio.ensure_future(server.submit(f"{server.url}/import/", {"file": file}))
        try:
            while not (sending.done() or file.closed or file.tell()):
                await asyncio.wait([sending], timeout=0.005)
            progress.under_way.set()
            progress.note = "importing"
            await sending
        finally:
            sending.cancel()
    progress.note = "imported"


async def call_tool(tool: str, server: Tooltrail, progress: Progress, runs: int = 1, each: int = 1) -> None:
    states: dict[tuple[int, str], str] = {}

    async def run(number: int) -> None:
        async with server.open_tab() as tab:
            async for html in tab.reply(f"calls:{tool} {each} 0"):
                states.update({(number, call): state for call, state in CALL_STATE.findall(html)})
                found = list(states.values())
                progress.note = ", ".join(f"{found.count(state)} {state}" for state in sorted(set(found)))

    started_file(server).unlink(missing_ok=True)
    async with asyncio.TaskGroup() as group:
        running = [group.create_task(run(number)) for number in range(runs)]
        while not started_file(server).exists():
            assert not all(task.done() for task in running), f"{tool} never started"
            await asyncio.wait(running, timeout=0.005)
        progress.under_way.set()


async def call_harmful_tool(
    tool: str, server: Tooltrail, progress: Progress, each: int = 1, swap_seconds: float = 0
) -> None:
    """Under way once the server has replaced the tool process, which a later call's answer shows.

    Some tools only slow that call down. For those, `swap_seconds` waits for the replacement.
    """
    begun = Progress()
    async with asyncio.TaskGroup() as group:
        group.create_task(call_tool(tool, server, begun, each=each))
        await begun.under_way.wait()
        start = time.perf_counter()
        await asyncio.sleep(0.1)
        await server.ask("calls:instant 1 0")
        progress.note = f"the first call after it took {time.perf_counter() - start:.1f} s"
        await asyncio.sleep(swap_seconds)
        progress.under_way.set()
        await asyncio.Event().wait()


async def deep_quotes(server: Tooltrail, progress: Progress) -> None:
    log = [{"role": "user", "content": "Quote."}, {"role": "assistant", "content": ">" * QUOTES + " deepest"}]
    form = aiohttp.FormData()
    form.add_field("file", json.dumps(log).encode(), filename="log.json")
    headers = {"X-CSRFToken": server.cookies["csrftoken"]}
    importing = server.http.post(f"{server.url}/import/", data=form, headers=headers, allow_redirects=False)
    async with importing as answer:
        path = answer.headers["Location"]
    progress.under_way.set()
    loads = 0
    while True:  # As a reload does: the page, and then its socket.
        progress.note = f"{loads} loads"
        async with server.http.get(server.url + path, raise_for_status=True) as page:
            assert b"deepest" in await page.read(), "the page lacks the reply"
        async with server.open_tab(path.split("/")[2]):
            loads += 1


async def many_tabs(server: Tooltrail, progress: Progress) -> None:
    conversation = str(uuid.uuid4())
    streaming: set[Socket] = set()

    async def watch(tab: Socket) -> None:
        async for message in tab:  # Frames aren't parsed, to leave the cores to the server.
            if tab not in streaming and "w0" in message.data:
                streaming.add(tab)
                progress.note = f"{len(streaming)} tabs streaming"
                if len(streaming) == TABS:
                    progress.under_way.set()
        raise AssertionError("a tab was disconnected")

    async with AsyncExitStack() as stack:
        tabs = [await stack.enter_async_context(server.open_tab(conversation)) for _ in range(TABS)]
        async with asyncio.TaskGroup() as group:
            watching = [group.create_task(watch(tab.socket)) for tab in tabs]
            async with server.open_tab(conversation) as sender:
                await sender.ask("words 1000 50")
            for task in watching:
                task.cancel()


CASES = {
    "upload": Case("A 1 GB upload", upload),
    "blocking": Case("An `async def` tool in `time.sleep(20)`", partial(call_harmful_tool, "block_loop")),
    "lock": Case("A tool that holds the interpreter lock", partial(call_harmful_tool, "hold_lock")),
    "exit": Case("A tool that exits", partial(call_harmful_tool, "exit_now")),
    "segfault": Case("A tool that segfaults", partial(call_harmful_tool, "segfault")),
    "memory": Case("A tool that takes 2 GB", partial(call_harmful_tool, "take_memory")),
    "hang": Case("A tool that never returns", partial(call_harmful_tool, "never_return")),
    "spin": Case(
        "Eight tools that compute in Python for good",
        partial(call_harmful_tool, "spin", each=8, swap_seconds=4),
    ),
    "import": Case("An 89 MB import", large_import, seconds=45),
    "atomic": Case(
        "A tool that reads inside `atomic()` for 30 s, on PostgreSQL",
        partial(call_tool, "read_in_transaction"),
        needs_postgresql=True,
    ),
    "orm": Case(
        "200 two-second ORM tools, on PostgreSQL",
        partial(call_tool, "read_and_wait", runs=8, each=25),
        needs_postgresql=True,
    ),
    "quotes": Case("A reply of 100,000 `>`, loaded again and again", deep_quotes),
    "dicts": Case("A tool that returns 200 MB of dicts", partial(call_tool, "many_rows")),
    "tabs": Case("200 tabs on one streaming conversation", many_tabs),
}
