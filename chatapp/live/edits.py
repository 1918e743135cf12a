"""The difference between two lists of parts, as edits that static/tooltrail/js/patch.js applies in order."""

from bisect import bisect_left
from collections.abc import Iterator
from difflib import SequenceMatcher

from chatapp.claude.blocks import Json

MOST_PIECES = 300  # Comparing them can take the square of their number.


def between(old: list[str], new: list[str]) -> list[Json]:
    """Parts are paired by their opening tags, so sources stay in place while paragraphs come above them."""
    old = list(old)
    new = list(new)
    while old and new and old[-1] == new[-1]:
        old.pop()
        new.pop()
    paired = 0
    for before, after in zip(old, new, strict=False):
        if before != after and _opening_tag(before) != _opening_tag(after):
            break
        paired += 1
    edits = list(_replace(0, old[:paired], new[:paired]))
    old = old[paired:]
    new = new[paired:]
    rest = SequenceMatcher(None, list(map(_opening_tag, old)), list(map(_opening_tag, new)))
    for _, old_start, old_end, start, end in rest.get_opcodes():
        edits += _replace(paired + start, old[old_start:old_end], new[start:end])
    return edits


def _opening_tag(part: str) -> str:
    return part[: part.find(">")]


def _replace(at: int, old: list[str], new: list[str]) -> Iterator[Json]:
    for offset, html in enumerate(new):
        if offset >= len(old):
            yield {"at": at + offset, "insert": html}
        elif html != old[offset]:
            for splice in _splices(old[offset], html):
                yield {"at": at + offset, **splice}
    if len(old) > len(new):
        yield {"at": at + len(new), "remove": len(old) - len(new)}


def _splices(old: str, new: str) -> Iterator[Json]:
    """Each keeps a `head` and a `tail`, counted as JavaScript counts, and puts `html` between them.

    A group of calls changes in a few of its rows at once. The rows between those aren't sent again.
    """
    old_pieces = _cut_at_ids(old)
    new_pieces = _cut_at_ids(new)
    head = 0
    tail = _length(old)
    for kind, old_start, old_end, start, end in SequenceMatcher(None, old_pieces, new_pieces).get_opcodes():
        before = "".join(old_pieces[old_start:old_end])
        after = "".join(new_pieces[start:end])
        tail -= _length(before)
        if kind != "equal":
            same_start, html, same_end = _around_the_change(before, after)
            yield {"head": head + _length(same_start), "html": html, "tail": _length(same_end) + tail}
        head += _length(after)


def _cut_at_ids(html: str) -> list[str]:
    first, *others = html.split(' id="', MOST_PIECES)
    return [first, *(f' id="{each}' for each in others)]


def _around_the_change(old: str, new: str) -> tuple[str, str, str]:
    """The new text in three, of which the first and the last are as they were."""
    shortest = min(len(old), len(new))
    head = bisect_left(range(1, shortest + 1), True, key=lambda n: not new.startswith(old[:n]))
    tail = bisect_left(range(1, shortest - head + 1), True, key=lambda n: not new.endswith(old[-n:]))
    end = len(new) - tail
    return new[:head], new[head:end], new[end:]


def _length(text: str) -> int:
    if text.isascii():
        return len(text)
    return len(text.encode("utf-16-le")) // 2
