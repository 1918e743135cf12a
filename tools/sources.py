"""A passage that a tool has found, and that Claude can cite."""

from collections.abc import Iterable
from typing import Any

from tools.encoding import ForTheUser
from tools.text import clean, shorten

MOST_SOURCES = 1_000  # Of one call.


class Source(ForTheUser):
    """A tool may return one, or a list that mixes sources with other values."""

    def __init__(self, text: str, title: str = "", url: str = "") -> None:
        if not isinstance(text, str):
            raise TypeError(f"Source takes the passage as text, not a {type(text).__name__}.")
        self.text = clean("".join(text))  # No subclass, since the server couldn't import that.
        self.url = _one_line(url).replace(" ", "%20")
        self.title = shorten(_one_line(title) or self.url or _one_line(text[:60]) or "Untitled", 200)

    def __repr__(self) -> str:
        return f"<Source {self.title}>"


def heading(title: str, url: str) -> str:
    return f"[Source: {title} <{url}>]" if url else f"[Source: {title}]"


def append(text: str, sources: Iterable[Source]) -> tuple[str, list[dict[str, Any]]]:
    """A result's text with the sources at its end, and where each lies, from its heading on.

    So the limits, the trace and the search take them as they do any text.
    """
    parts = [text] if text else []
    at = len(text) + 2 * len(parts)
    places = []
    for source in sources:
        parts.append(f"{heading(source.title, source.url)}\n{source.text}")
        places.append({"title": source.title, "url": source.url, "start": at, "end": at + len(parts[-1])})
        at += len(parts[-1]) + 2
    return "\n\n".join(parts), places


def _one_line(value: object) -> str:
    return " ".join(clean(str(value or "")).split())
