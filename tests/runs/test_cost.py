"""What a turn costs the database. `make bench ARGS=peers` measures its time."""

import threading
from collections import Counter

from django.db.backends.utils import CursorWrapper

from chatapp.db import thread_pools
from chatapp.live import feed
from tests.support.replies import Gate, call, reply, text
from tests.support.tab import eventually


def test_a_typical_turn_makes_five_transactions_and_few_queries(api, server, open_tab, monkeypatch):
    """Every statement counts, BEGIN and those for the watching tab too. The checks every 2 s don't."""
    execute, pool_call, counts, periodic = (
        CursorWrapper._execute_with_wrappers,
        thread_pools.ThreadPool.__call__,
        Counter(),
        set(),
    )

    def counting(cursor, sql, *arguments, **options):
        thread = threading.current_thread()
        if thread.name.startswith("db-") and thread not in periodic:
            counts["all"] += 1
            counts["write transactions"] += sql == "BEGIN IMMEDIATE"
        return execute(cursor, sql, *arguments, **options)

    def uncounted(work, *arguments):
        periodic.add(threading.current_thread())
        try:
            return work(*arguments)
        finally:
            periodic.remove(threading.current_thread())

    def telling_apart(pool, work, *arguments):
        is_periodic = getattr(work, "__name__", "") in (
            "renew",
            "still_valid",
            "_revisions",
            "changed",
            "overdue",
        )
        return pool_call(pool, *([uncounted] if is_periodic else []), work, *arguments)

    def turn():
        tab, asking, answering = open_tab(), Gate(), Gate()
        calls = [call("echo", f"c{n}", value=n) for n in range(3)]
        api.will(reply(asking, *calls), reply(text("First ", answering, *["word "] * 300)))
        counts.clear()
        tab.send()
        asking.open()
        tab.shows("First").has_calls(c0="success", c1="success", c2="success")
        answering.open()
        tab.until("idle")
        eventually(lambda: not server.busy_conversations)
        return counts["all"], counts["write transactions"]

    monkeypatch.setattr(CursorWrapper, "_execute_with_wrappers", counting)
    monkeypatch.setattr(thread_pools.ThreadPool, "__call__", telling_apart)
    # Changes that follow one another at once are rendered as one. On a slow machine they need longer for it.
    monkeypatch.setattr(feed, "GATHER_SECONDS", 0.2)
    # A busy machine can also come between two results that are otherwise stored as one.
    queries, transactions = min(turn() for _ in range(8))
    assert 40 < queries <= 85
    assert transactions <= 5
