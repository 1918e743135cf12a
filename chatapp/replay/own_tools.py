"""Today's tools for the command, which may share its database with a server that has yesterday's."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from django.db import transaction

from chatapp.db import lanes
from chatapp.toolbox import catalog, servers

if TYPE_CHECKING:
    from tools.mcp.connection import Connection, Health

T = TypeVar("T")


@dataclass
class OwnTools:
    servers: dict[str, "Connection"] = field(default_factory=dict)
    health: dict[str, "Health"] = field(default_factory=dict)

    async def consult(self, work: Callable[[], T]) -> T:
        """Call `work` while the stored catalogue has this process's tools. That change is never committed."""

        def with_our_tools() -> T:
            with transaction.atomic():
                catalog.record_local_tools(list(self.servers))
                for name, health in list(self.health.items()):
                    catalog.record_server(name, health)
                result = work()
                transaction.set_rollback(True)
            return result

        return await lanes.write(with_our_tools)

    async def note(self, name: str, health: "Health") -> None:
        if health.tools is not None or name not in self.health or self.health[name].tools is None:
            self.health[name] = health


@asynccontextmanager
async def connected() -> AsyncIterator[OwnTools]:
    """Once each MCP server has listed its tools, or has failed to."""
    found = OwnTools()
    catalog.installed_tools()  # Importing them may take long, so not in a transaction.
    found.servers = {
        config.name: servers.connection_to(config, found.note, lambda *_: asyncio.sleep(0))
        for config in catalog.mcp_configs()
    }
    tasks = [asyncio.create_task(server.run()) for server in found.servers.values()]
    try:
        for server in found.servers.values():
            await server.has_tried.wait()
        yield found
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
