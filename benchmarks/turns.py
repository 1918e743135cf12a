"""What a typical turn costs: a question, a response with three instant calls, and an answer of 300 words.

Each word is a delta. At `AT_ONCE` the model server writes them without a pause, which leaves the turn's
fixed cost. At `PACED` it writes 100 a second, which adds the cost of showing the answer as it grows.
"""

import asyncio
import statistics
import time
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.heavy import CALL_STATE
from benchmarks.load import WORD
from benchmarks.model import TYPICAL_CALLS, Model, words
from benchmarks.servers import HERE, Server, Socket, Tooltrail
from benchmarks.storing_chainlit import StoringChainlit

WORDS = 300
SLOW_READ_SECONDS = 3  # As in bench_tools.py.
_RESULTS = [result for _given, result in TYPICAL_CALLS.values()]


@dataclass(frozen=True)
class Pace:
    title: str
    words_a_second: int  # 0 for no pauses.
    rounds: int
    turns: int  # In each round.


AT_ONCE = Pace("Words at once", words_a_second=0, rounds=6, turns=4)
PACED = Pace("100 words/s", words_a_second=100, rounds=3, turns=1)


@dataclass(frozen=True)
class Cost:
    """Of one turn."""

    cpu_milliseconds: float  # Until the server is at rest again.
    seconds: float  # Until the client has the whole answer.

    @classmethod
    def median(cls, costs: Sequence["Cost"]) -> "Cost":
        cpu = statistics.median(each.cpu_milliseconds for each in costs)
        return cls(cpu, statistics.median(each.seconds for each in costs))


def with_tools(server: Tooltrail) -> Tooltrail:
    server.environment["TOOLTRAIL_TOOLS"] = str(HERE / "turn_tools.py")
    return server


def question(words_a_second: int = 0) -> str:
    return f"typical {WORDS} {words_a_second} {uuid.uuid4().hex}"


async def compare(servers: Sequence[Server], model: Model, pace: Pace) -> list[Cost]:
    """Each server's median round. They take turns, so that a change in the machine's speed hits all alike."""

    async def play_round(server: Server, prompts: list[str]) -> Cost:
        async with await server.connect() as tab:
            cost = await play(server, tab, model, prompts)
        await server.settle()
        if isinstance(server, StoringChainlit):
            _check_stored(server, prompts)
        return cost

    costs: dict[Server, list[Cost]] = {server: [] for server in servers}
    for server in servers:
        await play_round(server, [question()])  # Past first uses.
    for number in range(pace.rounds):
        first = number % len(servers)
        for server in [*servers[first:], *servers[:first]]:
            prompts = [question(pace.words_a_second) for _ in range(pace.turns)]
            costs[server].append(await play_round(server, prompts))
    return [Cost.median(each) for each in costs.values()]


async def play(server: Server, tab: Socket, model: Model, prompts: list[str]) -> Cost:
    """Play typical turns one after another, and return their mean. Opening the tab doesn't count."""
    await server.settle()
    cpu, start = server.cpu_seconds(), time.perf_counter()
    shown = [await _shown(server, tab, prompt) for prompt in prompts]
    seconds = time.perf_counter() - start
    await server.settle()
    cpu = server.cpu_seconds() - cpu
    for prompt, text in zip(prompts, shown, strict=True):
        _check_turn(server, text, model, prompt, _RESULTS)
    return Cost(cpu * 1000 / len(prompts), seconds / len(prompts))


async def early_call(server: Tooltrail, model: Model) -> float:
    """Seconds from a response's end to the next request. The median of three.

    The response is a slow read-only call, and then words for as long as that call takes.
    """
    prompts = [f"early {WORDS} {WORDS // SLOW_READ_SECONDS} {number}" for number in range(3)]
    for prompt in prompts:
        async with await server.connect() as tab:
            _check_turn(server, await _shown(server, tab, prompt), model, prompt, ["Read"])
    return statistics.median(model.results_at[prompt] - model.ended_at[prompt] for prompt in prompts)


async def _shown(server: Server, tab: Socket, prompt: str) -> str:
    async with asyncio.timeout(60):
        return "".join([text async for text in server.reply(tab, prompt)])


def _check_turn(server: Server, shown: str, model: Model, prompt: str, expected: list[str]) -> None:
    name, results = type(server).__name__, model.results.get(prompt, [])
    assert [each["content"] for each in results] == expected, f"{name} sent the model {results}"
    lost = {str(number) for number in range(WORDS)} - set(WORD.findall(shown))
    assert not lost, f"{name} didn't show {len(lost)} words of the answer"
    if isinstance(server, Tooltrail):
        states = dict(CALL_STATE.findall(shown))
        assert all(states.get(each["tool_use_id"]) == "success" for each in results), f"{name}: {states}"


def _check_stored(server: StoringChainlit, prompts: list[str]) -> None:
    stored = Counter(server.stored_steps(prompts[0]))
    each_turn = [*(("tool", name) for name in TYPICAL_CALLS), ("assistant_message", "".join(words(WORDS)))]
    missing = Counter([*(("user_message", prompt) for prompt in prompts), *each_turn * len(prompts)]) - stored
    assert not missing, f"Chainlit didn't store these steps: {missing}"
