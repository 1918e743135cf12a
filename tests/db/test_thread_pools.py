"""The order in which database work is done."""

import asyncio
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from chatapp.db import thread_pools


async def order_of_work():
    pool, done = thread_pools.ThreadPool("test", 1), []
    is_busy, may_go_on = threading.Event(), threading.Event()

    def hold_the_thread():
        is_busy.set()
        may_go_on.wait()

    run = contextvars.copy_context()
    run.run(thread_pools.keep_place)
    tasks = [asyncio.create_task(pool(hold_the_thread))]
    await asyncio.to_thread(is_busy.wait)
    tasks += [asyncio.create_task(pool(done.append, each)) for each in ("other", "cancelled")]
    tasks += [asyncio.create_task(pool(done.append, each), context=run) for each in ("kept", "kept too")]
    await asyncio.sleep(0)  # All are queued.
    tasks[2].cancel()
    await asyncio.wait([tasks[2]])
    may_go_on.set()
    await asyncio.wait(tasks)
    return done


@pytest.mark.parametrize(
    ("seconds", "expected"), [(60, ["kept", "kept too", "other"]), (0, ["other", "kept", "kept too"])]
)
def test_a_task_keeps_its_place_only_for_a_moment(monkeypatch, seconds, expected):
    monkeypatch.setattr(thread_pools, "KEEPS_PLACE_SECONDS", seconds)
    with ThreadPoolExecutor(1) as thread:  # This one may have Playwright's loop.
        assert thread.submit(asyncio.run, order_of_work()).result() == expected
