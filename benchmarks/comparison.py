"""The waits that people feel in a turn: a question, a response with three instant calls, and an answer."""

import asyncio
import statistics
import time
import uuid
from contextlib import AsyncExitStack
from dataclasses import dataclass

from benchmarks.load import WORD
from benchmarks.model import TYPICAL_CALLS, Model
from benchmarks.servers import Server

USERS = 20
WORDS = 40


@dataclass(frozen=True)
class Turn:
    to_next_request: float  # From the end of the response with the calls, in milliseconds.
    to_done: float  # From the end of the answer, in milliseconds.


async def measure(server: Server, model: Model) -> dict[str, float]:
    async with server, AsyncExitStack() as stack:
        await _converse(server, model, turns=3, rate=0)  # Past imports and first uses.
        await server.settle()
        first_start = server.memory()
        with_children = sum(each.memory_full_info().pss for each in server.family())

        alone = []
        for _ in range(3):
            alone += await _converse(server, model, turns=5, rate=200, pause=0.1)

        users = [await stack.enter_async_context(server.another_user()) for _ in range(USERS)]
        await server.settle()
        conversations = [
            _converse(user, model, turns=3, rate=50, delay=number / USERS)
            for number, user in enumerate(users)
        ]
        paced = [turn for turns in await asyncio.gather(*conversations) for turn in turns]

        await server.settle()
        start = time.perf_counter()
        await asyncio.gather(*(_converse(user, model, turns=5, rate=0) for user in users))
        turns_a_second = 5 * USERS / (time.perf_counter() - start)

        await server.restart()
        await _converse(server, model, turns=3, rate=0)
        await server.settle()
        return {
            "A response's end to the next request, ms": statistics.median(t.to_next_request for t in alone),
            "The same, with 20 users, ms": statistics.median(t.to_next_request for t in paced),
            "An answer's end to the client's `done`, ms": statistics.median(t.to_done for t in alone),
            "Tool turns a second, 20 users": turns_a_second,
            "The server's memory after a first start, MB": first_start / 1e6,
            "The same, with its child processes, MB": with_children / 1e6,
            "The server's memory after a restart, MB": server.memory() / 1e6,
        }


async def _converse(
    user: Server, model: Model, turns: int, rate: int, pause: float = 0, delay: float = 0
) -> list[Turn]:
    """Play turns in a new conversation, while the model writes `rate` deltas a second (0 for no limit)."""
    played = []
    await asyncio.sleep(delay)
    async with asyncio.timeout(120), await user.connect() as tab:
        for _ in range(turns):
            await asyncio.sleep(pause)
            prompt = f"typical {WORDS} {rate} {uuid.uuid4().hex}"
            shown = "".join([text async for text in user.reply(tab, prompt)])
            done_at = time.perf_counter()
            results = [each["content"] for each in model.results[prompt]]
            assert results == [result for _given, result in TYPICAL_CALLS.values()], results
            assert len(set(WORD.findall(shown))) == WORDS, shown
            to_next_request = model.results_at[prompt] - model.ended_at[prompt]
            to_done = done_at - model.ended_at[prompt.replace("typical", "words")]
            played.append(Turn(to_next_request * 1000, to_done * 1000))
    return played
