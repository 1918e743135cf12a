"""The database as a tool's own code gets it: through a connection that can't hold up the server."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections
from django.utils.module_loading import import_string

from tools.execution import Executor

# By name, because PostgreSQL's driver is loaded only where it is used.
_CONNECTIONS = {
    "sqlite": "chatapp.db.tool_sqlite.ToolConnection",
    "postgresql": "chatapp.db.tool_postgresql.ToolConnection",
}


def executor() -> Executor:
    """One whose tools have the server's limits, and reach the database this way."""
    limits = settings.LIMITS
    return Executor(limits.tool_timeout, limits.max_stored_result_bytes, on_a_thread, on_a_loop)


@contextmanager
def on_a_thread() -> Iterator[None]:
    """Around a blocking call, on the thread that runs it."""
    usual = _enter()
    try:
        yield
    finally:
        _leave(usual)


@asynccontextmanager
async def on_a_loop() -> AsyncIterator[None]:
    """Around an async call. Its queries get a thread of their own, not the one that all sockets share."""
    async with ThreadSensitiveContext():
        usual = await sync_to_async(_enter)()
        try:
            yield
        finally:
            await sync_to_async(_leave)(usual)


def _enter() -> Any:
    """Returns the thread's usual connection. The tool's opens nothing before its first query."""
    usual = connections[DEFAULT_DB_ALIAS]
    connections[DEFAULT_DB_ALIAS] = import_string(_CONNECTIONS[usual.vendor])(usual.settings_dict)
    return usual


def _leave(usual: Any) -> None:
    try:
        connections.close_all()
    finally:
        connections[DEFAULT_DB_ALIAS] = usual
