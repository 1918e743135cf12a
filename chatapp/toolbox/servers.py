"""This process's connections to MCP servers."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from django.db import Error

from chatapp.db import thread_pools
from chatapp.toolbox import addresses, catalog, credentials
from tools.mcp.config import ServerConfig

if TYPE_CHECKING:
    from tools.mcp.connection import Connection, Health

logger = logging.getLogger(__name__)

FIRST_CONTACT_SECONDS = 4
STORE_AGAIN_SECONDS = 5


Report = Callable[[str, "Health"], Awaitable[None]]


def connection_to(
    config: ServerConfig, report: Report, report_own: Callable[[str, str, "Health"], Awaitable[None]]
) -> "Connection":
    from tools.mcp.accounts import PersonalConnection  # The SDK takes a second to import.
    from tools.mcp.connection import Connection

    if config.oauth:
        try:
            return PersonalConnection(credentials.accounts_at(config), report, report_own)
        except ValueError as error:  # A bad entry disables only itself.
            config = replace(config, oauth=None, problem=config.mask(str(error)))
    return Connection(config, report)


class McpServers:
    def __init__(self) -> None:
        self.connections: dict[str, Connection] = {}
        # Set once the catalogue is up to date, and each server has had a moment to list its tools.
        self.is_ready = asyncio.Event()
        self._unstored: dict[str, Health] = {}  # By server, its latest health until the database has it.
        self._storing = asyncio.Lock()

    async def run(self) -> None:
        """Until cancelled, which ends the servers' processes."""
        try:
            configs = catalog.mcp_configs()
            await thread_pools.write(catalog.record_local_tools, [config.name for config in configs])
            await thread_pools.write(addresses.record, configs)
            self.connections |= {each.name: connection_to(each, self.report, _report_own) for each in configs}
            async with asyncio.TaskGroup() as tasks:
                for connection in self.connections.values():
                    tasks.create_task(connection.run())
                    tasks.create_task(_look_for_accounts(connection))
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(FIRST_CONTACT_SECONDS):
                        for connection in self.connections.values():
                            await connection.has_tried.wait()
                self.is_ready.set()
                while True:
                    await asyncio.sleep(STORE_AGAIN_SECONDS)
                    await self.store()
        finally:
            self.connections.clear()
            self.is_ready.set()  # After a failure, runs go on with the catalogue as it is.

    async def report(self, name: str, health: "Health") -> None:
        level = logging.WARNING if health.error else logging.INFO
        logger.log(level, "MCP server %r is %s. %s", name, health.state, " ".join(health.error.split()))
        async with self._storing:
            self._unstored[name] = health
        await self.store()

    async def store(self) -> None:
        """A write that fails is made again later, or a server that has recovered would stay "down"."""
        async with self._storing:
            for name, health in list(self._unstored.items()):
                try:
                    await thread_pools.write(catalog.record_server, name, health)
                    del self._unstored[name]
                except Error as error:  # Its calls work all the same.
                    logger.error("The health of MCP server %r can't be stored: %s", name, error)


async def _report_own(user: str, name: str, health: "Health") -> None:
    try:
        await thread_pools.write(catalog.record_listing, user, name, health)
    except Error as error:  # The user keeps their last listing.
        logger.error("What MCP server %r lists for user=%s can't be stored: %s", name, user, error)


async def _look_for_accounts(connection: "Connection") -> None:
    """So that Account offers a server which asks for a token only when a tool is called."""
    await connection.has_tried.wait()
    if connection.config.oauth and await credentials.accounts_at(connection.config).are_offered():
        with contextlib.suppress(Error):
            await thread_pools.write(catalog.note_accounts, connection.config.name)
