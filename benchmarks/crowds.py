"""Heavy jobs that are many requests for one thing. Each crowd comes again as soon as it is served."""

import asyncio
import itertools
import re
import time
import uuid
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial

import aiohttp
from bs4 import BeautifulSoup

from benchmarks.heavy_jobs import Case, Progress
from benchmarks.model import markdown
from benchmarks.servers import Tooltrail

STRANGERS = 100
DOWNLOADERS = 20
WAITERS = 1_000


def _strangers() -> aiohttp.ClientSession:
    """Bodies aren't unpacked, to leave the cores to the server."""
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), auto_decompress=False)


async def _crowd(size: int, request: Callable[[], Awaitable[aiohttp.ClientResponse]]) -> str:
    """Send `size` requests at once, and say how they fared."""

    async def status() -> int:
        async with await request() as response:
            await response.read()
            return response.status

    start = time.perf_counter()
    statuses = Counter(await asyncio.gather(*(status() for _ in range(size))))
    assert statuses[200], statuses
    assert statuses.keys() <= {200, 429}, statuses
    return f"{statuses[200]} served and {statuses[429]} refused in {time.perf_counter() - start:.1f} s"


async def share(server: Tooltrail, progress: Progress) -> None:
    pair = [{"role": "user", "content": "Go on."}, {"role": "assistant", "content": markdown(4000)}]
    conversation = await server.import_json(pair * 50)
    form = {"public": "on", "csrfmiddlewaretoken": server.cookies["csrftoken"]}
    async with server.http.post(f"{server.url}/c/{conversation}/share/", data=form) as page:
        link = re.findall(r"/s/[\w-]+/", await page.text())[0]
    async with _strangers() as http:
        progress.note = "the first is still being served"
        progress.under_way.set()
        while True:
            progress.note = await _crowd(STRANGERS, partial(http.get, server.url + link))


async def downloads(suffix: str, server: Tooltrail, progress: Progress) -> None:
    """Each crowd asks for another order of the rows, so that its file has to be made."""
    html = await server.ask("calls:orders 1 0")
    address = server.url + re.findall(r"/calls/\d+/outputs/0/download/", html)[0]
    async with _strangers() as http:
        progress.note = "the first is still being served"
        progress.under_way.set()
        for column in itertools.cycle(range(5)):
            query = {"format": suffix, "sort": str(column)}
            request = partial(http.get, address, params=query, cookies=server.cookies)
            progress.note = await _crowd(DOWNLOADERS, request)


async def waiters(server: Tooltrail, progress: Progress) -> None:
    """The run streams for five seconds."""
    form = {"name": "Crowd", "csrfmiddlewaretoken": server.cookies["csrftoken"]}
    async with server.http.post(f"{server.url}/account/tokens/", data=form) as page:
        token = BeautifulSoup(await page.text(), "html.parser").select(".copyable pre")[0].text
    async with _strangers() as http:
        http.headers["Authorization"] = f"Bearer {token}"
        progress.note = "the first is still being served"
        progress.under_way.set()
        while True:
            address = f"{server.url}/api/conversations/{uuid.uuid4()}/messages"
            message = {"id": str(uuid.uuid4()), "text": "words 250 50"}
            progress.note = await _crowd(WAITERS, partial(http.post, address, json=message))


CASES = {
    "share": Case("100 strangers who open a share of 100 messages", share, seconds=12),
    "csv": Case("20 downloads of 250,000 cells as CSV", partial(downloads, "csv"), seconds=12),
    "xlsx": Case("20 downloads of 250,000 cells as XLSX", partial(downloads, "xlsx"), seconds=12),
    "waiters": Case("1,000 API requests that wait on one run", waiters, seconds=12),
}
