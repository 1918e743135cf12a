"""Mermaid diagrams as images. A transcript holds only each one's address, so it never waits for a drawing."""

import hashlib
import subprocess
import sys
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from django.template.loader import render_to_string

LONGEST_SOURCE = 20_000
MOST_SECONDS = 5
MOST_BYTES = 2**20
_CHILD = Path(__file__).with_name("diagram_process.py")

AddressOf = Callable[[str], str]  # Gives the address of a source's picture.


def figure(source: str, address_of: AddressOf) -> str:
    address = address_of(source) if len(source) <= LONGEST_SOURCE else ""
    return render_to_string("transcript/diagram.html", {"source": source, "address": address}).strip()


def hash_of(source: str) -> str:
    """It names a diagram within its message."""
    return hashlib.sha256(source.encode()).hexdigest()[:16]


@lru_cache(maxsize=64)
def draw(source: str) -> bytes | None:
    """SVG, or None if the source is wrong. A timeout is raised and so not kept: the machine may be busy."""
    child = subprocess.run(
        [sys.executable, "-P", _CHILD], input=source.encode(), capture_output=True, timeout=MOST_SECONDS
    )
    return child.stdout if child.returncode == 0 and len(child.stdout) <= MOST_BYTES else None
