"""Listing a server's tools, page by page."""

import asyncio

import mcp
from mcp.shared.exceptions import MCPError

from tools.mcp.definitions import RemoteTool, describe

MOST_PAGES = 100


async def list_tools(client: mcp.Client, server: str) -> list[RemoteTool]:
    """The client must have `malformed_answers.repair` as middleware, which keeps each schema in `meta`."""
    tools = await fetch(client)
    return await asyncio.to_thread(
        lambda: [describe(server, t.name, t.description, **t.meta or {}) for t in tools]
    )


async def fetch(client: mcp.Client) -> list[mcp.types.Tool]:
    tools: dict[str, mcp.types.Tool] = {}
    cursors: list[str | None] = [None]
    while True:
        try:
            page = await client.list_tools(cursor=cursors[-1])
        except MCPError as error:
            if error.code == mcp.types.METHOD_NOT_FOUND and client.server_capabilities.tools is None:
                return []
            raise
        tools |= {tool.name: tool for tool in page.tools}
        if not page.next_cursor or page.next_cursor in cursors:
            return list(tools.values())
        if len(cursors) == MOST_PAGES:
            raise ValueError(f"Its list of tools has more than {MOST_PAGES} pages.")
        cursors.append(page.next_cursor)
