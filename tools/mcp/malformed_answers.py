"""The SDK refuses a whole answer for one malformed tool or block. This middleware keeps the rest usable."""

import json
from typing import Any

from mcp.types import ContentBlock
from pydantic import TypeAdapter, ValidationError

from tools.json_values import as_object
from tools.mcp.definitions import why_withheld

_BLOCK: TypeAdapter[ContentBlock] = TypeAdapter(ContentBlock)


async def repair(message: Any, call_next: Any) -> Any:
    result = await call_next(message)
    if message.method == "tools/list" and isinstance(result.get("tools"), list):
        named = [tool for tool in result["tools"] if isinstance(as_object(tool).get("name"), str)]
        return {**result, "tools": [_tool(tool) for tool in named]}
    if message.method == "tools/call" and ("content" in result or "structuredContent" in result):
        content = result.get("content") or []
        if not isinstance(content, list):
            content = [content]
        return {**result, "content": [_block(block) for block in content]}
    return result


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    """The server's own schema goes in `_meta` for `describe`, with any reason to withhold the tool."""
    schema = as_object(tool.get("inputSchema"))
    # The SDK reads the properties to learn which arguments also travel as HTTP headers.
    properties = {name: as_object(each) for name, each in as_object(schema.get("properties")).items()}
    return {
        "name": tool["name"],
        "description": str(tool.get("description") or ""),
        "inputSchema": {"type": "object", "properties": properties},
        "_meta": {"schema": schema, "withheld": why_withheld(tool)},
    }


def _block(block: Any) -> Any:
    """A block that MCP doesn't define becomes text: its own JSON."""
    try:
        if "type" in as_object(block):
            _BLOCK.validate_python(block, by_name=False)
            return block
    except ValidationError:
        pass
    if not isinstance(block, str):
        block = json.dumps(block, ensure_ascii=False)
    return {"type": "text", "text": block}
