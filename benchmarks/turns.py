"""The waits that people feel in a turn: a question, a response with three instant calls, and an answer."""

import asyncio
import json
import statistics
import time
import uuid
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass

from benchmarks.model import TYPICAL_CALLS, WORD, Model
from benchmarks.servers import Server, Tab, Tooltrail

USERS = 20
TURNS = 3  # In each conversation.
WORDS = 40


@dataclass(frozen=True)
class Turn:
    to_next_request: float  # Milliseconds from the end of the response with the calls.
    to_done: float  # Milliseconds from the end of the answer.


async def measure(server: Server, model: Model) -> dict[str, float]:
    async with server, AsyncExitStack() as stack:
        await _warm_up(server, model)
        assert server.has_stored(f"w{WORDS - 1}"), f"{server.title} didn't store its answers"
        memory = server.memory()
        memory_with_children = sum(each.memory_info().rss for each in server.processes())

        alone = await _one_user(server, model)
        cpu_seconds = await _cpu_for_a_long_turn(server, model)
        users = [await stack.enter_async_context(server.another_user()) for _ in range(USERS)]
        await server.settle()
        together = await _paced_users(users, model)
        await server.settle()
        turns_a_second = await _turns_a_second(users, model)

        figures = {
            "A response's end to the next request, ms": statistics.median(t.to_next_request for t in alone),
            "The same, with 20 users, ms": statistics.median(t.to_next_request for t in together),
            "An answer's end to the client's `done`, ms": statistics.median(t.to_done for t in alone),
            "Tool turns a second, 20 users": turns_a_second,
            "CPU for a turn with 300 words, ms": cpu_seconds * 1000,
            "The server's memory after a first start, MB": memory / 1e6,
            "The same, with its child processes, MB": memory_with_children / 1e6,
        }
        if isinstance(server, Tooltrail):
            await server.restart()
            await _warm_up(server, model)
            figures["The server's memory after a restart, MB"] = server.memory() / 1e6
        return figures


async def play(tab: Tab, model: Model, rate: int, words: int = WORDS) -> Turn:
    """Play a turn at `rate` deltas a second, and check that the tools ran and that every word arrived."""
    prompt = f"typical {words} {rate} {uuid.uuid4().hex}"
    async with asyncio.timeout(120):
        shown = await tab.ask(prompt)
    done_at = time.perf_counter()
    calls, answer = model.exchanges[prompt]
    added = json.dumps(answer.messages[len(calls.messages) :])
    for _given, result in TYPICAL_CALLS.values():
        assert result in added, added
    assert len(set(WORD.findall(shown))) == words, shown
    return Turn(
        to_next_request=(answer.requested_at - calls.ended_at) * 1000,
        to_done=(done_at - answer.ended_at) * 1000,
    )


async def _converse(user: Server, model: Model) -> None:
    """With no pauses, by the model or by the user."""
    async with user.open_tab() as tab:
        for _ in range(TURNS):
            await play(tab, model, rate=0)


async def _warm_up(server: Server, model: Model) -> None:
    """Get past imports and first uses."""
    await _converse(server, model)
    await server.settle()


async def _one_user(server: Server, model: Model) -> list[Turn]:
    turns = []
    for _ in range(4):
        async with server.open_tab() as tab:
            for _ in range(TURNS):
                await server.settle()
                turns.append(await play(tab, model, rate=200))
    return turns


async def _cpu_for_a_long_turn(server: Server, model: Model) -> float:
    """The mean of six, in seconds, until the server is at rest."""
    async with server.open_tab() as tab:
        await server.settle()
        before = server.cpu_seconds()
        for _ in range(6):
            await play(tab, model, rate=0, words=300)
        await server.settle()
        return (server.cpu_seconds() - before) / 6


async def _paced_users(users: Sequence[Server], model: Model) -> list[Turn]:
    """Everybody streams for seven seconds. Four times a second, one of them begins a turn with calls."""

    async def stream(user: Server, words_before: int) -> Turn:
        async with user.open_tab() as tab:
            await tab.ask(f"words {words_before} 50 {uuid.uuid4().hex}")
            return await play(tab, model, rate=50, words=350 - words_before)

    async with asyncio.timeout(120):
        return await asyncio.gather(*(stream(user, 100 + 12 * number) for number, user in enumerate(users)))


async def _turns_a_second(users: Sequence[Server], model: Model) -> float:
    start = time.perf_counter()
    await asyncio.gather(*(_converse(user, model) for user in users))
    return USERS * TURNS / (time.perf_counter() - start)
