"""Measurements over sockets."""

import asyncio
import gc
import re
import statistics
import time
import uuid
from dataclasses import dataclass

from benchmarks.model import Model
from benchmarks.servers import Server, Tooltrail

STREAMS, RATE, DELTAS, RAMP_SECONDS = 100, 50, 1000, 5
IDLE_SOCKETS, IDLE_SECONDS = 2000, 20
WORD = re.compile(r"\bw(\d+)\b")


@dataclass(frozen=True)
class Streams:
    cpu_microseconds: float  # For each delta, with all that the runs cost from their start to their end.
    p99_milliseconds: float
    lost: int


@dataclass(frozen=True)
class Idle:
    kilobytes_each: float
    cpu_percent: float
    beside: Streams | None


async def streams(server: Server, model: Model) -> Streams:
    clients = [await server.connect() for _ in range(STREAMS)]

    async def chat(number: int) -> list[float]:
        await asyncio.sleep(RAMP_SECONDS * number / STREAMS)
        prompt, seen_at = f"words {DELTAS} {RATE} {uuid.uuid4().hex}", dict[str, float]()
        async for text in server.reply(clients[number], prompt):
            now = time.perf_counter()
            for word in WORD.findall(text):
                seen_at.setdefault(word, now)
        await clients[number].close()
        return [at - model.sent_at[prompt][int(word)] for word, at in seen_at.items()]

    gc.disable()  # A pause of ours would count as the server's delay.
    before = server.cpu_seconds()
    async with asyncio.timeout(180):
        delays = [delay for each in await asyncio.gather(*map(chat, range(STREAMS))) for delay in each]
    cpu, total = server.cpu_seconds() - before, STREAMS * DELTAS
    gc.enable()
    return Streams(cpu / total * 1e6, statistics.quantiles(delays, n=100)[-1] * 1000, total - len(delays))


async def idle_sockets(server: Server, model: Model, then_stream: bool) -> Idle:
    async def listen() -> None:
        client = await server.connect()
        connected.release()
        async for message in client:
            if message.data == "2":  # Socket.IO's ping.
                await client.send_str("3")

    before, connected, listeners = server.memory(), asyncio.Semaphore(20), []
    try:
        async with asyncio.timeout(180):
            for _ in range(IDLE_SOCKETS):
                await connected.acquire()
                listeners.append(asyncio.create_task(listen()))
        await asyncio.sleep(3)
        cpu = server.cpu_seconds()
        await asyncio.sleep(IDLE_SECONDS)
        percent = (server.cpu_seconds() - cpu) / IDLE_SECONDS * 100
        each = (server.memory() - before) / IDLE_SOCKETS / 1000
        return Idle(each, percent, await streams(server, model) if then_stream else None)
    finally:
        for listener in listeners:
            listener.cancel()


async def parallel_tools(server: Tooltrail, model: Model) -> float:
    """Seconds from a response with 32 one-second calls to the next request. The median of nine."""
    prompts = [f"sleeps 32 0 {number}" for number in range(9)]
    for prompt in prompts:
        await server.ask(prompt)
    return statistics.median(model.results_at[prompt] - model.ended_at[prompt] for prompt in prompts)


async def growth(server: Tooltrail, kind: str) -> tuple[float, float, float]:
    """A job's CPU time as a multiple of that for a tenth of it, and the MB by which each raises the peak."""
    costs, at_rest = [], server.memory()
    for scale in 1, 10:
        conversation, prompt = "", f"{kind} {20_000 * scale} 5000"
        if kind == "history":
            log = [
                {"role": ("user", "assistant")[n % 2], "content": "word " * 100} for n in range(200 * scale)
            ]
            conversation, prompt = await server.import_json(log), "words 1 0"
        before, peak = server.cpu_seconds(), at_rest
        asking = asyncio.create_task(server.ask(prompt, conversation))
        while not asking.done():
            peak = max(peak, server.memory())
            await asyncio.wait([asking], timeout=0.01)
        asking.result()
        costs.append((server.cpu_seconds() - before, (peak - at_rest) / 1e6))
    return costs[1][0] / costs[0][0], costs[0][1], costs[1][1]
