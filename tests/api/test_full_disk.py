import math
import shutil
from types import SimpleNamespace

import pytest
from django.db import connection

from chatapp.db import full_disk, thread_pools
from tests.support.tab import eventually


def limit_pages(count):
    with connection.cursor() as cursor:
        cursor.execute(f"PRAGMA max_page_count = {count}")


@pytest.mark.skipif(connection.vendor != "sqlite", reason="It fills SQLite.")
def test_a_send_names_a_full_database_and_healthz_says_so(server, tab, bot, client, monkeypatch, caplog):
    def fill():
        """The limit is the connection's own, and the server reconnects after an error."""
        with connection.cursor() as cursor:
            cursor.execute("VACUUM")
        limit_pages(1)

    monkeypatch.setattr(full_disk, "_failed_at", -math.inf)
    assert client.get("/healthz").status_code == 200
    server.on_loop(thread_pools.write(fill))
    tab.act("send", text="word " * 15_000)
    eventually(lambda: any("disk is full" in frame.get("message", "") for frame in tab.frames))
    health = client.get("/healthz")
    assert (health.status_code, health.text) == (503, "The disk is full.\n")
    server.on_loop(thread_pools.write(fill))
    answer = bot.say("word " * 15_000)
    assert (answer.status_code, "disk is full" in answer.json()["error"]) == (507, True)
    monkeypatch.setattr(full_disk, "REMEMBER_SECONDS", 0)
    assert (client.get("/healthz").status_code, bot.ask()["state"]) == (200, "done")
    caplog.clear()


def test_healthz_sees_a_full_disk_before_any_write_fails(db, client, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(total=10**9, free=4096))
    health = client.get("/healthz")
    assert (health.status_code, health.text) == (503, "The disk is full.\n")
