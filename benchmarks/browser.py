"""The page in Chromium: its first load, and a long answer."""

import asyncio
import contextlib
import math
import shutil
import time
import uuid

from playwright.async_api import CDPSession, Page, async_playwright
from playwright.async_api import TimeoutError as GaveUp

from benchmarks.model import END, Model, markdown
from benchmarks.servers import Server

SIZE = 80_000
RATE = 500
PATIENCE_SECONDS = 45
_WATCH = """(end) => {
    window.longest = 0;
    new PerformanceObserver((list) => {
        for (const task of list.getEntries()) longest = Math.max(longest, task.duration);
    }).observe({ type: "longtask" });
    window.timer = setInterval(() => {
        const shown = [...document.querySelectorAll("p:last-of-type, [role=article]:last-of-type")];
        const isOver = !document.querySelector("[data-run-state=running], #stop-button");
        if (isOver && shown.some((each) => each.textContent.endsWith(end))) {
            clearInterval(timer);
            requestAnimationFrame(() => console.log(`finished ${longest}`));
        }
    }, 100);
}"""


async def measure(server: Server, model: Model) -> dict[str, float]:
    async with server, async_playwright() as playwright:
        await server.ask("markdown 1000 0")  # Past imports and first uses.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[offline])
        page = await browser.new_page()
        for name, value in server.cookies.items():
            await page.context.add_cookies([{"name": name, "value": value, "url": server.url}])
        devtools = await page.context.new_cdp_session(page)
        await devtools.send("Network.enable")
        await devtools.send("Performance.enable")
        figures = await _first_load(page, devtools, server.url)
        figures |= await _long_answer(page, devtools, model)
        await browser.close()
    return figures


async def _first_load(page: Page, devtools: CDPSession, home: str) -> dict[str, float]:
    sizes: list[int] = []
    urls: list[str] = []
    devtools.on("Network.loadingFinished", lambda event: sizes.append(event["encodedDataLength"]))
    devtools.on("Network.requestWillBeSent", lambda event: urls.append(event["request"]["url"]))
    await page.goto(home, wait_until="networkidle")
    third_parties = [url for url in urls if url.startswith("http") and not url.startswith(home)]
    return {"First load, KB": sum(sizes) / 1000, "Requests to third parties": len(third_parties)}


async def _long_answer(page: Page, devtools: CDPSession, model: Model) -> dict[str, float]:
    """A figure stays infinite if the page is still busy when our patience ends."""

    async def busy_seconds() -> float:
        metrics = (await devtools.send("Performance.getMetrics"))["metrics"]
        return float(next(each["value"] for each in metrics if each["name"] == "TaskDuration"))

    frames: list[str] = []
    devtools.on(
        "Network.webSocketFrameReceived", lambda event: frames.append(event["response"]["payloadData"])
    )
    prompt = f"markdown {SIZE} {RATE} {uuid.uuid4().hex}"
    box = page.locator("#message, #chat-input")
    await box.fill(prompt)
    await page.evaluate(_WATCH, END)
    busy_before = await busy_seconds()

    lag = longest_task = main_thread = bytes_each = math.inf
    patience = (SIZE / 10 / RATE + PATIENCE_SECONDS) * 1000
    with contextlib.suppress(GaveUp):
        finished = page.expect_console_message(
            lambda line: line.text.startswith("finished"), timeout=patience
        )
        async with finished as line:
            await box.press("Enter")
        lag = time.perf_counter() - model.exchanges[prompt][0].ended_at
        longest_task = float((await line.value).text.split()[1])
        bytes_each = len("".join(frames).encode()) / len(markdown(SIZE))
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(20):
            main_thread = await busy_seconds() - busy_before
    return {
        "An 80 KB answer: done after the last delta, s": lag,
        "Its longest task (0 if under 50), ms": longest_task,
        "Its time on the main thread, s": main_thread,
        "Its bytes for each character": bytes_each,
    }
