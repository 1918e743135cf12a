"""The check of a conversion: which of the file's passages are not in its text.

It assumes nothing about what a converter drops. It reads every part but those known to hold no content.
"""

import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, pairwise

from chatapp.files.office.package import Package
from chatapp.files.office.passages import EQUATION, passages

_CONTENT = re.compile(r"(word|ppt|xl)/.*\.xml")
_NO_CONTENT = re.compile(
    r"/(theme|glossary|slideLayouts|slideMasters|notesMasters|handoutMasters)/"  # Templates.
    r"|/(revisions|externalLinks|pivotCache)/|/diagrams/drawing"  # Copies of other content.
    r"|/(styles|numbering|settings|calcChain)[^/]*$"
    r"|(?i:^xl/(sharedStrings|\w*sheets/))"  # A workbook's cells are listed apart.
)
_GRAPHICS = re.compile(r"/(charts|diagrams)/|^(word|ppt)/drawings/")
# A number, a word or a sign. Markdown and CSV add punctuation, so most of that doesn't count.
_TOKEN = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+|[-%$]|[^\w\s\0-\x7f]")
# What converters put inside a passage, and characters that they may drop because nobody sees them.
_INSERTED = re.compile(
    r"\[\^[fe]?n?\d+]|(?<=])\((<[^<>]*>|[^()\s]*)\)|<a id=[^<>]*></a>"  # A note's mark, a link, an anchor.
    r"|[][*~`\\\xad\u200b-\u200f\u2060\ufeff]"
)


def held_by(package: Package) -> Iterator[str]:
    for name in _content(package):
        if not _GRAPHICS.search(name):
            yield from passages(package.tree(name))


def held_in_graphics(package: Package) -> Iterator[str]:
    """Charts and diagrams are marked as left out anyway."""
    for name in filter(_GRAPHICS.search, _content(package)):
        yield from passages(package.tree(name))


def _content(package: Package) -> list[str]:
    return [name for name in package.names if _CONTENT.fullmatch(name) and not _NO_CONTENT.search(name)]


def missed(held: Counter[str], text: str) -> dict[str, str]:
    """Those that `text` has less often than the file, each with the passage before it in the file.

    A passage is there if each of its words is, and each pair of neighbours. Each place in `text` counts for
    one passage only, and the longest choose first: a lost "84" is missed although another 84 came through.
    """
    if not held:
        return {}
    doubts, text = _without_whole_paragraphs(held, text)
    keys = {passage: _keys(passage) for passage in doubts}
    needed = Counter(chain.from_iterable(keys[passage] * times for passage, times in doubts.items()))
    found = Counter(filter(needed.__contains__, _keys_in(text)))
    short = {key for key, count in needed.items() if found[key] < count}
    doubted = [passage for passage in doubts if not short.isdisjoint(keys[passage])]
    lacking = set()
    for passage in sorted(doubted, key=len, reverse=True):
        uses = Counter(key for key in keys[passage] if key in short)
        times = min(doubts[passage], *(found[key] // count for key, count in uses.items()))
        for key, count in uses.items():
            found[key] -= count * times
        if times < doubts[passage]:
            lacking.add(passage)
    return {passage: before for before, passage in pairwise(["", *held]) if passage in lacking}


def _without_whole_paragraphs(held: Counter[str], text: str) -> tuple[dict[str, int], str]:
    """A paragraph that came through as it was needs no comparison word by word."""
    doubts = dict(held)
    rest = []
    for paragraph in text.split("\n\n"):
        plain = paragraph if paragraph in doubts else _INSERTED.sub("", paragraph)
        if doubts.get(plain):
            doubts[plain] -= 1
        else:
            rest.append(paragraph)
    return {passage: times for passage, times in doubts.items() if times}, "\n".join(rest)


def _keys(passage: str) -> tuple[str, ...]:
    tokens = _tokens(passage)
    if passage.startswith(EQUATION):  # It becomes LaTeX, which keeps only its numbers as they are.
        return ("$", *filter(str.isdecimal, tokens))
    return (*tokens, *map(" ".join, pairwise(tokens)))


def _keys_in(text: str) -> Iterator[str]:
    last = [""]
    for line in io.StringIO(text):
        if tokens := _tokens(line):
            yield from tokens
            yield from map(" ".join, pairwise(last + tokens))
            last = tokens[-1:]


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(_INSERTED.sub("", text.replace("<br>", " ")))
