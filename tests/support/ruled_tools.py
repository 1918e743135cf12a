"""Tools whose approval rules answer in every way."""

import time
from datetime import timedelta

from tests.support.tools import Marks, block
from tools import Ask, ToolContext, tool


def by_amount(amount: int, expires: float):
    if amount <= 10:
        return False
    if amount <= 100:
        return True
    return Ask(group="Finance", summary=f"Refund €{amount}", expires=timedelta(seconds=expires))


@tool(needs_approval=by_amount)
def refund(amount: int, context: ToolContext, expires: float = 3600):
    """Have a side effect."""
    Marks().note(context.tool_use_id)
    return f"Refunded {amount}"


@tool(read_only=True, needs_approval=lambda: Ask(permission="auth.change_group"))
def salaries(context: ToolContext):
    """Read something that is not for everyone."""
    Marks().note(context.tool_use_id)
    return "Salaries"


@tool(needs_approval=lambda: Ask(group="Finance"))
def transfer(context: ToolContext):
    """Block until released, as a side effect."""
    return block(context)


async def by_name(context: ToolContext):
    return Ask(summary=f"{context.user.username} asks")


@tool(needs_approval=by_name)
def sign():
    """Have an async rule."""
    return "Signed"


def misbehave(how: str):
    match how:
        case "raise":
            raise KeyError("order")
        case "hang":
            time.sleep(2)
        case "blank group":
            return Ask(group="")
        case "no group":
            return Ask(group="Nobody")
    return {"none": None, "word": "Finance", "number": 0}.get(how, False)


@tool(needs_approval=misbehave)
def risky(how: str, context: ToolContext):
    """Must never run."""
    Marks().note(context.tool_use_id)
