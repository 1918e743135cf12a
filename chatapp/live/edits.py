"""The difference between two lists of parts, as edits that static/tooltrail/js/patch.js applies in order."""

from bisect import bisect_left
from collections.abc import Iterator
from difflib import SequenceMatcher

from chatapp.claude.blocks import Json


def between(old: list[str], new: list[str]) -> list[Json]:
    same = next(
        (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new))
    )
    old = old[same:]
    new = new[same:]
    if len(old) <= 1:  # Nearly always: the tail grew.
        return list(_replace(same, old, new))
    return [
        edit
        for kind, old_start, old_end, start, end in SequenceMatcher(None, old, new).get_opcodes()
        if kind != "equal"
        for edit in _replace(same + start, old[old_start:old_end], new[start:end])
    ]


def _replace(at: int, old: list[str], new: list[str]) -> Iterator[Json]:
    for offset, html in enumerate(new):
        if offset >= len(old):
            yield {"at": at + offset, "insert": html}
        elif html != old[offset]:
            yield {"at": at + offset, **_splice(old[offset], html)}
    if len(old) > len(new):
        yield {"at": at + len(new), "remove": len(old) - len(new)}


def _splice(old: str, new: str) -> Json:
    """Keep the `head` and `tail` of the old text, counted as JavaScript counts, and put `html` between."""
    shortest = min(len(old), len(new))
    head = bisect_left(range(1, shortest + 1), True, key=lambda n: not new.startswith(old[:n]))
    tail = bisect_left(range(1, shortest - head + 1), True, key=lambda n: not new.endswith(old[-n:]))
    end = len(new) - tail
    return {"head": _length(new[:head]), "html": new[head:end], "tail": _length(new[end:])}


def _length(text: str) -> int:
    if text.isascii():
        return len(text)
    return len(text.encode("utf-16-le")) // 2
