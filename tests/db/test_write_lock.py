"""Sharing SQLite's one write lock with tools, and with a site's own pages."""

import threading

import pytest
from django.db import connection

from chatapp.db import transactions
from chatapp.db.batches import short_transaction
from chatapp.db.transactions import writing


class Clock:
    def __init__(self):
        self.now, self.pauses = 0, []

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        assert not connection.connection.in_transaction
        self.now += seconds
        self.pauses.append(seconds)


@pytest.fixture
def clock(owner, monkeypatch):
    clock = Clock()
    monkeypatch.setattr(transactions, "time", clock)
    monkeypatch.setattr(transactions, "_thread", threading.local())
    return clock


@pytest.mark.parametrize(
    ("length", "idle", "pauses"),
    [(0.125, 0, [0.125 / 4]), (0.25, 0.25 / 8, [0.25 / 8]), (0.125, 0.125, []), (8, 0, [0.2])],
    ids=["at once", "soon", "later", "after a long one"],
)
def test_the_next_transaction_leaves_the_lock_free_first(clock, length, idle, pauses):
    with writing():
        for _ in range(2):
            with writing():  # An inner one has the lock already, and mustn't pause with it.
                clock.now += length / 2
    clock.now += idle
    with writing():
        pass
    assert clock.pauses == pytest.approx(pauses if connection.vendor == "sqlite" else [])


def test_work_that_can_wait_leaves_it_free_for_longer(clock):
    for _ in range(3):
        with short_transaction():
            clock.now += 1 / 16
    assert clock.pauses == ([1 / 8, 1 / 8] if connection.vendor == "sqlite" else [])
