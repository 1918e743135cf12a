"""Starting the tool process, and what it sets up as it starts. This module loads before Django does."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import cache
from typing import Any

import django
from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.conf import settings
from django.db import connections

from chatapp.conf import SQLITE_LOCKING, config
from tools.hosting import Host
from tools.process.child import Setup
from tools.process.handle import ToolProcess


@cache
def first() -> ToolProcess:
    """`serve` starts it at once, so that it loads while the server does."""
    return launch()


def launch() -> ToolProcess:
    return ToolProcess(f"{__name__}:set_up")


def set_up() -> Setup:
    """In the tool process, which has the server's variables and so finds the same settings."""
    for database in settings.DATABASES.values():
        if database.get("ENGINE", "").endswith("sqlite3"):
            database["OPTIONS"] = SQLITE_LOCKING | database.get("OPTIONS", {})
    if pool := getattr(settings, "TOOLTRAIL_TOOLS_POOL", None):  # The standalone server's share for tools.
        default: dict[str, Any] = settings.DATABASES["default"]
        default["OPTIONS"]["pool"] |= pool
    django.setup()
    return load()


def load() -> Setup:
    from chatapp.toolbox import catalog

    return Setup(catalog.installed_tools(), list(catalog.demo_tools().values()), host())


def host() -> Host:
    return Host(config().max_stored_result_bytes, on_a_thread, on_a_loop)


@contextmanager
def on_a_thread() -> Iterator[None]:
    """Around a blocking call, whose thread ends with it."""
    try:
        yield
    finally:
        connections.close_all()


@asynccontextmanager
async def on_a_loop() -> AsyncIterator[None]:
    """Around an async call. Its queries get a thread of their own, and so wait for no other call's."""
    async with ThreadSensitiveContext():
        try:
            yield
        finally:
            await sync_to_async(connections.close_all)()
