"""Sub-agents of five one-second rounds: eight beside one, and a tab that watches 32."""

import shutil
import statistics
import time
import uuid

from playwright.async_api import Page, async_playwright, expect

from benchmarks.model import Model
from benchmarks.servers import Tooltrail

_WATCH = """() => {
    window.longest = 0;
    new PerformanceObserver((list) => {
        for (const task of list.getEntries()) longest = Math.max(longest, task.duration);
    }).observe({ type: "longtask" });
}"""


async def measure(server: Tooltrail, model: Model) -> dict[str, float]:
    async with server:
        await _seconds(server, 1)  # Past imports and first uses.
        one = statistics.median([await _seconds(server, 1) for _ in range(3)])
        eight = statistics.median([await _seconds(server, 8) for _ in range(3)])
        figures = {"One sub-agent, s": one, "Eight, s": eight, "Eight, % of one": 100 * eight / one}
        async with async_playwright() as playwright:
            browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = await browser.new_page()
            for name, value in server.cookies.items():
                await page.context.add_cookies([{"name": name, "value": value, "url": server.url}])
            figures["A tab that watches 32: its longest task (0 if under 50), ms"] = await _watch(
                page, server, 0
            )
            figures["The same, with eight rows open"] = await _watch(page, server, 8)
            await browser.close()
    return figures


async def _seconds(server: Tooltrail, count: int) -> float:
    await server.settle()
    start = time.perf_counter()
    await server.ask(f"delegate {count} 0 {uuid.uuid4().hex}")
    return time.perf_counter() - start


async def _watch(page: Page, server: Tooltrail, opened: int) -> float:
    await page.goto(server.url)
    await page.locator("#message").fill(f"delegate 32 0 {uuid.uuid4().hex}")
    await server.settle()
    await page.evaluate(_WATCH)
    await page.locator("#message").press("Enter")
    for number in range(opened):
        await page.locator(".delegated > details > summary").nth(4 * number).click()
    await expect(page.locator('.delegated[data-state="success"]')).to_have_count(32, timeout=120_000)
    await expect(page.locator("#log")).to_have_attribute("data-run-state", "idle")
    await expect(page.locator('.nested [data-state="success"]')).to_have_count(5 * opened)
    return float(await page.evaluate("longest"))
