"""Measurements in Chromium."""

import asyncio
import contextlib
import shutil
import time
import uuid
from dataclasses import dataclass

from playwright.async_api import TimeoutError as GaveUp
from playwright.async_api import async_playwright

from benchmarks.model import END, Model, markdown
from benchmarks.servers import Server

SIZE, RATE, PATIENCE_SECONDS = 80_000, 500, 45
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


@dataclass
class Page:
    load_kilobytes: float = 0
    third_parties: int = 0
    lag_seconds: float | None = None  # None if it hadn't finished when we gave up.
    longest_task_milliseconds: float | None = None
    main_thread_seconds: float | None = None
    bytes_per_character: float = 0


async def measure(server: Server, model: Model) -> Page:
    result, prompt = Page(), f"markdown {SIZE} {RATE} {uuid.uuid4().hex}"
    async with async_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[offline])
        page = await browser.new_page()
        await page.context.add_cookies(
            [{"name": k, "value": v, "url": server.url} for k, v in server.cookies.items()]
        )
        tools, sizes, urls = await page.context.new_cdp_session(page), list[int](), list[str]()
        tools.on("Network.loadingFinished", lambda event: sizes.append(event["encodedDataLength"]))
        tools.on("Network.requestWillBeSent", lambda event: urls.append(event["request"]["url"]))
        await tools.send("Network.enable")
        await tools.send("Performance.enable")
        await page.goto(server.url, wait_until="networkidle")
        result.load_kilobytes = sum(sizes) / 1000
        result.third_parties = sum(url.startswith("http") and not url.startswith(server.url) for url in urls)

        async def busy_seconds() -> float:
            metrics = (await tools.send("Performance.getMetrics"))["metrics"]
            return float(next(each["value"] for each in metrics if each["name"] == "TaskDuration"))

        sizes.clear()
        tools.on(
            "Network.webSocketFrameReceived",
            lambda event: sizes.append(len(event["response"]["payloadData"].encode())),
        )
        box = page.locator("#message, #chat-input")
        await box.fill(prompt)
        await page.evaluate(_WATCH, END)
        before = await busy_seconds()
        patience = (SIZE / 10 / RATE + PATIENCE_SECONDS) * 1000
        with contextlib.suppress(GaveUp):
            async with page.expect_console_message(
                lambda line: line.text.startswith("finished"), timeout=patience
            ) as line:
                await box.press("Enter")
            result.lag_seconds = time.perf_counter() - model.sent_at[prompt][-1]
            result.longest_task_milliseconds = float((await line.value).text.split()[1])
        with contextlib.suppress(TimeoutError):
            result.main_thread_seconds = await asyncio.wait_for(busy_seconds(), 20) - before
        result.bytes_per_character = sum(sizes) / len(markdown(SIZE))
        await browser.close()
    return result
