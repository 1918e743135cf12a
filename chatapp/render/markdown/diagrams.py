"""Mermaid diagrams as images. A transcript holds only each one's address, so it never waits for a drawing."""

import hashlib
from collections.abc import Callable
from functools import lru_cache

from django.template.loader import render_to_string

from chatapp.files import child_process

LONGEST_SOURCE = 20_000
MOST_SECONDS = 5
MOST_MEMORY = 2**30

AddressOf = Callable[[str], str]  # Gives the address of a source's picture.


def figure(source: str, address_of: AddressOf) -> str:
    address = address_of(source) if len(source) <= LONGEST_SOURCE else ""
    return render_to_string(
        "tooltrail/transcript/diagram.html", {"source": source, "address": address}
    ).strip()


def hash_of(source: str) -> str:
    """It names a diagram within its message."""
    return hashlib.sha256(source.encode()).hexdigest()[:16]


def draw(source: str) -> bytes | None:
    """SVG, or None if it can't be drawn."""
    try:
        return _drawn_in_child(source)
    except child_process.TimedOut:  # This isn't cached, since the machine may only be busy.
        return None


@lru_cache(maxsize=64)
def _drawn_in_child(source: str) -> bytes | None:
    try:
        svg: bytes | None = child_process.call(
            "chatapp.files.mermaid:draw", source, timeout=MOST_SECONDS, max_memory=MOST_MEMORY
        )
    except child_process.TimedOut:
        raise
    except child_process.Failed:
        return None
    return svg
