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
