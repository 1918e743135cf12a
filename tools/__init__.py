"""What a tool is and how one runs. Tool authors need only `tool` and `ToolContext`."""

from tools.context import ToolContext
from tools.definition import tool

__all__ = ["ToolContext", "tool"]
