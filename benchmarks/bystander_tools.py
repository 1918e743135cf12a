"""The tools that Tooltrail is given beside a bystander. A heavy one leaves a file when it starts."""

import ctypes
import os
import re
import threading
import time
from pathlib import Path

from django.contrib.auth import get_user_model
from django.db import transaction

from tools import Table, tool


def _say_started() -> None:
    Path(os.environ["BENCHMARK_STARTED_FILE"]).touch()


@tool
def instant() -> str:
    """Return at once."""
    return "Done"


@tool
async def instant_async() -> str:
    """Return at once."""
    return "Done"


@tool
async def block_loop() -> str:
    """Block the event loop for 20 seconds."""
    _say_started()
    time.sleep(20)  # noqa: ASYNC251
    return "Done"


@tool
def hold_lock() -> bool:
    """Hold the interpreter lock for good, in a regular expression."""
    _say_started()
    return bool(re.match(r"(a+)+$", "a" * 64 + "!"))


@tool
def exit_now() -> None:
    """End the process."""
    _say_started()
    os._exit(1)


@tool
def segfault() -> None:
    """Crash the process."""
    _say_started()
    ctypes.string_at(0)


@tool
def take_memory() -> int:
    """Hold 2 GB for 30 seconds."""
    taken = b"x" * 2_000_000_000
    _say_started()
    time.sleep(30)
    return len(taken)


@tool
def never_return() -> None:
    """Wait for good."""
    _say_started()
    threading.Event().wait()


@tool
def spin() -> None:
    """Compute for good, in Python."""
    _say_started()
    while True:
        pass


@tool
def read_in_transaction() -> int:
    """Read, and keep the transaction open for 30 seconds."""
    with transaction.atomic():
        users = get_user_model().objects.count()
        _say_started()
        time.sleep(30)
    return users


@tool
def read_and_wait() -> int:
    """Read, and then work for two seconds."""
    users = get_user_model().objects.count()
    _say_started()
    time.sleep(2)
    return users


@tool
def many_rows() -> list[dict[str, object]]:
    """Return 200 MB of JSON. It is one row repeated, so that the cost is the server's and not the tool's."""
    _say_started()
    return [{"id": 1234567, "name": "n" * 63, "ok": True}] * 2_000_000


@tool
def orders() -> Table:
    """Return a table of 250,000 cells."""
    return Table(
        {"Order": n, "Customer": f"Customer {n % 977}", "Day": "2026-03-14", "Total": n / 8, "Note": "Paid"}
        for n in range(50_000)
    )
