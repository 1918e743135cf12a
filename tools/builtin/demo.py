"""Tools that only the scripted demo model is offered."""

import asyncio
from typing import Annotated

from pydantic import Field

from tools import ToolContext, tool


@tool(read_only=True)
async def pause(seconds: Annotated[float, Field(ge=0, le=10)], context: ToolContext) -> str:
    """Wait, and do nothing else. It stands in for a slow tool, so that overlapping calls can be seen.
    It returns how long it really waited.

    Args:
        seconds: How long to wait.
    """
    return f"Waited {await _spend(seconds, context):.1f} s"


@tool(background=True)
async def build_report(seconds: Annotated[float, Field(ge=0, le=60)], context: ToolContext) -> str:
    """Take a while, and do nothing else. It stands in for a long job that runs in the background.
    It returns how long it really took.

    Args:
        seconds: How long to take.
    """
    return f"Report built in {await _spend(seconds, context):.1f} s"


async def _spend(seconds: float, context: ToolContext) -> float:
    loop = asyncio.get_running_loop()
    start = loop.time()
    while (left := start + seconds - loop.time()) > 0:
        context.progress(f"{1 - left / seconds:.0%}")
        await asyncio.sleep(min(left, 0.25))
    return loop.time() - start


@tool(needs_approval=True)
def stamp_note(text: str, context: ToolContext) -> str:
    """Sign a note with the user's name. It stands in for a tool that needs approval, and changes nothing.
    It returns the signed note.

    Args:
        text: The note.
    """
    return f"{text} (signed by {context.user})"
