"""Handing a task to a sub-agent. The chat starts one for each call itself, so only the definition is used."""

from typing import Annotated

from pydantic import Field

from tools import tool


@tool(read_only=True)
def delegate(task: Annotated[str, Field(pattern=r"\S")]) -> str:
    """Hand a task to a sub-agent, a copy of you with your other tools, whose final answer is this call's
    result. It sees only its task and the files that the user has attached: no message of this conversation,
    and no result. Delegating pays when a job splits into independent parts that each take several tool calls,
    or when a part means reading much more than you need to keep, but never for only a call or two. Delegate
    all the parts in one response: eight work at once, and a turn can have 32.

    Args:
        task: A short title on the first line, which the user sees. Then all that the sub-agent needs: the
            goal, the facts and ids that you know, what it may change, and what to report.
    """
    raise RuntimeError("Only a chat can start a sub-agent.")
