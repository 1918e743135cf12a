"""Mermaid and SVG as images. A transcript holds only each one's address, so it never waits for a drawing."""

import hashlib
import re
from collections.abc import Callable
from functools import lru_cache

from django.template.loader import render_to_string

from chatapp.files import child_process

LONGEST_SOURCE = 20_000
LONGEST_SVG = 500_000
MOST_CPU_SECONDS = 5
MOST_SECONDS = 30
MOST_MEMORY = 2**30

AddressOf = Callable[[str], str]  # Gives the address of a source's picture.


_SVG = re.compile(
    r"\s*+(?:<\?xml[^>]*+>\s*+|<!--.*?-->\s*+|<!DOCTYPE svg[^>[]*+>\s*+){0,10}+<svg\b([^>]*+)", re.DOTALL
)
_NAMESPACES = {"xmlns": "http://www.w3.org/2000/svg", "xmlns:xlink": "http://www.w3.org/1999/xlink"}


def is_drawn(language: str, source: str) -> bool:
    if language.lower() in ("svg", "xml", "html", ""):
        return bool(_SVG.match(source)) and source.rstrip().endswith("</svg>")
    return language.lower() == "mermaid"


def figure(source: str, address_of: AddressOf) -> str:
    is_svg = bool(_SVG.match(source))
    address = address_of(source) if len(source) <= (LONGEST_SVG if is_svg else LONGEST_SOURCE) else ""
    context = {"source": source, "address": address, "is_svg": is_svg}
    return render_to_string("tooltrail/transcript/diagram.html", context).strip()


def hash_of(source: str) -> str:
    """It names a diagram within its message."""
    return hashlib.sha256(source.encode()).hexdigest()[:16]


def draw(source: str) -> bytes | None:
    """SVG, or None if it can't be drawn."""
    if root := _SVG.match(source):  # Claude often leaves out the namespaces, as one may inside HTML.
        lacking = [name for name in _NAMESPACES if not re.search(rf"\b{name}\s*=", root[1])]
        added = "".join(f' {name}="{_NAMESPACES[name]}"' for name in lacking)
        return f"<svg{added}{source[root.start(1) :]}".encode()
    try:
        return _drawn_in_child(source)
    except child_process.TimedOut:  # This isn't cached, since the machine may only be busy.
        return None


@lru_cache(maxsize=64)
def _drawn_in_child(source: str) -> bytes | None:
    try:
        svg: bytes | None = child_process.call(
            "chatapp.files.mermaid:draw",
            source,
            timeout=MOST_SECONDS,
            max_cpu=MOST_CPU_SECONDS,
            max_memory=MOST_MEMORY,
        )
    except child_process.TimedOut:
        raise
    except child_process.Failed:
        return None
    return svg
