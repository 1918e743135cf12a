"""What one node can hold: many answers at once, and many tabs at rest."""

import asyncio
import gc
import statistics
import time
import uuid
from contextlib import AsyncExitStack

from benchmarks.model import WORD, Model
from benchmarks.servers import Server, Tab, Tooltrail

STREAMS = 100
DELTAS = 1000
RATE = 50
RAMP_SECONDS = 5
IDLE_TABS = 2000
IDLE_SECONDS = 20


async def measure_streams(server: Server, model: Model) -> dict[str, float]:
    async with server, AsyncExitStack() as stack:
        await server.ask("markdown 1000 0")  # Past imports and first uses.
        tabs = [await stack.enter_async_context(server.open_tab()) for _ in range(STREAMS)]
        await server.settle()

        gc.disable()  # A pause of ours would count as the server's delay.
        stack.callback(gc.enable)
        before = server.cpu_seconds()
        async with asyncio.timeout(300):
            streams = await asyncio.gather(
                *(_delays(tab, model, RAMP_SECONDS * number / STREAMS) for number, tab in enumerate(tabs))
            )
        cpu_seconds = server.cpu_seconds() - before
    delays = [delay for stream in streams for delay in stream]
    return {
        "CPU for each delta, µs": cpu_seconds / (STREAMS * DELTAS) * 1e6,
        "A delta's delay, median, ms": statistics.median(delays) * 1000,
        "The same, p99, ms": statistics.quantiles(delays, n=100)[-1] * 1000,
        "Deltas lost": STREAMS * DELTAS - len(delays),
    }


async def _delays(tab: Tab, model: Model, start_after: float) -> list[float]:
    """For each word of an answer, the seconds from the model server's write to the client's read."""
    await asyncio.sleep(start_after)
    prompt = f"words {DELTAS} {RATE} {uuid.uuid4().hex}"
    seen_at: dict[str, float] = {}
    async for text in tab.reply(prompt):
        now = time.perf_counter()
        for number in WORD.findall(text):
            seen_at.setdefault(number, now)
    [exchange] = model.exchanges[prompt]
    return [at - exchange.deltas_at[int(number)] for number, at in seen_at.items()]


async def measure_idle_tabs(server: Tooltrail, model: Model) -> dict[str, float]:
    may_connect = asyncio.Semaphore(20)

    async def listen() -> None:
        async with server.open_tab() as tab:
            may_connect.release()
            async for _message in tab.socket:  # Reading answers the server's pings.
                pass

    async with server, asyncio.TaskGroup() as group:
        await server.ask("markdown 1000 0")  # Past imports and first uses.
        memory_before = server.memory()
        listeners = []
        for _ in range(IDLE_TABS):
            await may_connect.acquire()
            listeners.append(group.create_task(listen()))
        await asyncio.sleep(3)
        cpu_before = server.cpu_seconds()
        await asyncio.sleep(IDLE_SECONDS)
        figures = {
            "Memory for each, KB": (server.memory() - memory_before) / IDLE_TABS / 1000,
            "CPU for all, % of a core": (server.cpu_seconds() - cpu_before) / IDLE_SECONDS * 100,
        }
        for listener in listeners:
            listener.cancel()
    return figures
