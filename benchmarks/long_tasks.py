"""A task of many rounds: its time, its page and its bill. And the bill of a chat with pauses."""

import asyncio
import json
import shutil
import statistics
import time
import uuid
from itertools import pairwise

import anthropic
from playwright.async_api import async_playwright

from benchmarks.model import MODEL_NAME, Exchange, Model
from benchmarks.servers import Server, Tooltrail
from benchmarks.turn_tools import read_file
from tests.support.cache import PromptCache

PAUSE_SECONDS = 360
QUESTION = "What does our handbook say on this point, and what follows from it for us? " * 3


async def measure(server: Server, model: Model) -> dict[str, float]:
    server.environment["TOOLTRAIL_MAX_STEPS"] = "2000"
    async with server:
        await _rounds(server, model, 3)  # Past imports and first uses.
        await server.settle()
        start = time.perf_counter()
        exchanges = await _rounds(server, model, 100)
        figures = {"100 rounds of two calls with 5 KB results, s": time.perf_counter() - start}
        bare = await asyncio.to_thread(_bare_loop, model)
        for number in 10, 100:
            beyond = _round_ms(exchanges, number) - _round_ms(bare, number)
            figures[f"A round's time beyond the bare SDK loop's, at round {number}, ms"] = beyond
        figures["The input bill for the 100 rounds, thousand tokens"] = _bill(exchanges, pause=0)
        figures["The input bill for ten turns with pauses, thousand tokens"] = await _chat(server, model)
        await server.withdraw_tools()
        figures["The same, with no tools"] = await _chat(server, model)
    return figures


async def measure_page(server: Tooltrail, model: Model) -> dict[str, float]:
    server.environment["TOOLTRAIL_MAX_STEPS"] = "2000"
    figures = {}
    async with server, async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = await browser.new_page()
        for name, value in server.cookies.items():
            await page.context.add_cookies([{"name": name, "value": value, "url": server.url}])
        for count in 1, 100, 1000:
            conversation = str(uuid.uuid4())
            async with server.open_tab(conversation) as tab:
                await tab.ask(f"rounds {count} 0 {uuid.uuid4().hex}")
            await server.settle()
            response = await page.goto(f"{server.url}/c/{conversation}/")
            assert response is not None
            figures[f"After round {count}: HTML, KB"] = len(await response.body()) / 1000
            figures[f"After round {count}: elements"] = await page.locator("*").count()
            loads = []
            for _ in range(5):
                await server.settle()
                await page.reload()
                loads.append(await page.evaluate("performance.getEntriesByType('navigation')[0].toJSON()"))
            figures[f"After round {count}: the HTML has come, ms"] = statistics.median(
                e["responseEnd"] for e in loads
            )
            figures[f"After round {count}: a reload, ms"] = statistics.median(
                each["duration"] for each in loads
            )
        await browser.close()
    return figures


async def _rounds(server: Server, model: Model, count: int) -> list[Exchange]:
    prompt = f"rounds {count} 0 {uuid.uuid4().hex}"
    await server.ask(prompt)
    assert len(model.exchanges[prompt]) == count + 1
    assert model.exchanges[prompt][-1].body.count(read_file(1).encode()) == 2 * count
    return model.exchanges[prompt]


def _bare_loop(model: Model) -> list[Exchange]:
    """The least that a program can do: it stores nothing, and shows nothing."""
    prompt = f"rounds 100 0 {uuid.uuid4().hex}"
    client = anthropic.Anthropic(base_url=model.url, api_key="not-a-real-key")
    messages = [{"role": "user", "content": prompt}]
    while True:
        with client.messages.stream(model=MODEL_NAME, max_tokens=1000, messages=messages) as stream:
            response = stream.get_final_message()
        if response.stop_reason != "tool_use":
            return model.exchanges[prompt]
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": read_file(1)}
            for call in response.content
        ]
        blocks = [block.to_dict() for block in response.content]
        messages += [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]


def _round_ms(exchanges: list[Exchange], number: int) -> float:
    """From one request to the next: the median of the nine rounds up to that one."""
    times = [later.requested_at - earlier.requested_at for earlier, later in pairwise(exchanges)]
    return statistics.median(times[number - 9 : number]) * 1000


async def _chat(server: Server, model: Model) -> float:
    prompts = [f"words 400 0 {uuid.uuid4().hex} {QUESTION}" for _ in range(10)]
    async with server.open_tab() as tab:
        for prompt in prompts:
            await tab.ask(prompt)
    return _bill([model.exchanges[prompt][0] for prompt in prompts], PAUSE_SECONDS)


def _bill(exchanges: list[Exchange], pause: int) -> float:
    """By the API's rules for its cache, on a clock that only pretends to wait."""
    cache = PromptCache()
    for exchange in exchanges:
        cache.usage(json.loads(exchange.body))
        cache.now += pause
    return cache.bill / 1000
