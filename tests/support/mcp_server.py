"""A real MCP server, with the tools and the bad habits that tests need. Given a port, it serves HTTP."""

import asyncio
import io
import os
import sys
import threading
import time
from pathlib import Path

import PIL.Image
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.types import CallToolResult, TextContent, ToolAnnotations

server = MCPServer("test", log_level="ERROR")
marks = Path(os.environ["MARKS"])

for odd_name in "a.b", "a_b", "n" * 200:
    server.add_tool(lambda name=odd_name: f"I am {name}", name=odd_name, description="Odd.")
for tool_name, schema in {
    "either": {
        "type": "object",
        "anyOf": [{"properties": {key: {"type": "integer"}}, "required": [key]} for key in "xy"],
    },
    "broken": {"type": "object", "properties": {"x": {"type": "nonsense"}}},
}.items():
    server.add_tool(lambda x=0, y=0: x + y, name=tool_name, description="Odd.")
    server._tool_manager.get_tool(tool_name).parameters = schema


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
async def hold(name: str, context: Context) -> str:
    """Report progress, then wait until released."""
    await context.report_progress(1, 4, "Holding")
    try:
        while not (marks / f"{name}.go").exists():  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    except asyncio.CancelledError:
        (marks / f"{name}.cancelled").write_text("x")
        raise
    return name


@server.tool()
def mixed() -> CallToolResult:
    """Return empty text, an image and structured content."""
    PIL.Image.new("RGB", (8, 8)).save(file := io.BytesIO(), "PNG")
    image = Image(data=file.getvalue(), format="png").to_image_content()
    return CallToolResult(content=[TextContent(type="text", text=""), image], structured_content={"n": 1})


@server.tool()
def leak() -> CallToolResult:
    """Fail, quoting a configured value."""
    return CallToolResult(
        content=[TextContent(type="text", text=f"No: {os.environ['GIVEN']}")], is_error=True
    )


@server.tool()
def about(context: Context) -> dict:
    """Describe this process and request."""
    headers = getattr(context.request_context.request, "headers", {})
    return {"pid": os.getpid(), "env": dict(os.environ), "token": headers.get("x-token")}


@server.tool()
def die() -> str:
    """Exit in the middle of a call."""
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=time.sleep, args=[120]).start()  # So it doesn't exit when its input closes.
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
