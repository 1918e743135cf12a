"""The tools that Tooltrail is given in the benchmarks."""

import time

from tools import tool


@tool
def sleep() -> str:
    """Block for one second."""
    time.sleep(1)
    return "Slept"


@tool
def count(text: str) -> int:
    """Count the characters."""
    return len(text)


@tool(read_only=True)
def slow_read() -> str:
    """Block for three seconds."""
    time.sleep(3)
    return "Read"
