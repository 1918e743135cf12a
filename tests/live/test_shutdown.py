"""SIGTERM on a node that is talking to Redis."""

import asyncio
import contextlib
import random
import signal
import sqlite3
import time
import uuid

import httpx2
import pytest
from channels_redis.pubsub import RedisPubSubChannelLayer

from chatapp.db import events
from chatapp.server import cluster
from tests.support import fetch
from tests.support.replies import reply, text
from tests.support.servers import missing
from tests.support.services import Redis, find


class DeafLayer(RedisPubSubChannelLayer):
    """Like Redis's client at a bad moment, it loses the cancellation that comes while it sends."""

    def __init__(self):
        self.is_sending, self.breaks, self.flushes = asyncio.Event(), asyncio.Event(), 0

    async def new_channel(self):
        return "channel"

    async def group_add(self, group, channel):
        pass

    async def group_send(self, group, message):
        self.is_sending.set()
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(60)

    async def receive(self, channel):
        await self.breaks.wait()
        raise ConnectionResetError

    async def flush(self):
        self.flushes += 1


@pytest.mark.parametrize("is_broken_first", [False, True])
def test_the_link_ends_though_a_cancellation_is_lost(server, monkeypatch, is_broken_first):
    async def cancel_while_sending():
        layer = DeafLayer()
        link = asyncio.create_task(cluster.Cluster(lambda: layer, dict).run())
        await layer.is_sending.wait()
        if is_broken_first:  # The same loss would keep it from ever connecting again.
            layer.breaks.set()
            await asyncio.sleep(0.2)
        link.cancel()
        await asyncio.wait([link], timeout=5)
        return link.cancelled(), layer.flushes

    assert server.on_loop(cancel_while_sending()) == (True, 1)


@pytest.fixture
def redis():
    if not find("redis-server"):
        missing("redis-server isn't installed.")
    redis = Redis()
    yield redis
    redis.stop()


@pytest.mark.slow
def test_the_link_to_a_real_redis_ends_at_whichever_step_it_is_cancelled(server, redis, monkeypatch):
    monkeypatch.setattr(cluster, "TICK_SECONDS", 0)

    async def cancel_after(steps):
        link = cluster.Cluster(lambda: RedisPubSubChannelLayer([redis.url]), dict)
        task = asyncio.create_task(link.run())
        await asyncio.sleep(0.02)
        for _ in range(steps):
            link._on_event(events.Changed(uuid.uuid4()))
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task], timeout=5)
        return task.cancelled()

    assert all(server.on_loop(cancel_after(steps)) for steps in range(25))


def terminate_while_busy(process, chance):
    """Returns its exit status, and the seconds that it took."""
    tabs = [process.tab() for _ in range(3)]
    for tab in tabs:
        tab.act("send", text="Hello")
    time.sleep(chance.uniform(0.1, 0.5))
    start = time.monotonic()
    return process.kill(signal.SIGTERM), time.monotonic() - start


def test_a_busy_node_ends_in_time(api, process, redis):
    api.default = lambda body: reply(text(*["word "] * 200))
    process.environment |= {"REDIS_URL": redis.url, "TOOLTRAIL_MAX_RUNS": "50"}
    process.start().create_admin()
    status, seconds = terminate_while_busy(process, random.Random(1))
    assert (status, seconds < 10) == (0, True), process.log.read_text()


def test_a_request_that_cannot_be_cancelled_does_not_keep_the_server(process):
    process.environment["DATABASE_URL"] = ""
    process.start().create_admin()
    with contextlib.closing(sqlite3.connect(process.home / "tooltrail.sqlite3")) as database:
        database.execute("BEGIN IMMEDIATE")  # The request's write waits 20 s for this lock.
        cookies, form = (
            {"sessionid": process.session, "csrftoken": "a" * 32},
            {"csrfmiddlewaretoken": "a" * 32},
        )
        with pytest.raises(httpx2.ReadTimeout):
            fetch.post(f"{process.url}/account/tokens/", data=form, cookies=cookies, timeout=1)
        start = time.monotonic()
        process.kill(signal.SIGTERM)
        assert time.monotonic() - start < 12
    assert "most recent call first" in process.log.read_text()
