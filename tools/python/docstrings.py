"""Splitting a docstring between a tool's parameters and its description, so that no line is lost.

Docstring libraries drop what doesn't fit their grammar, and Claude needs that too. griffe, for one, drops a
sentence under `Args:` or `Raises:` that has no colon, and finds no `Args:` without a blank line above it.
"""

import re
from collections.abc import Container

_HEADING = re.compile(r"\s*(?:Keyword |Other )?(?:Args|Arguments|Parameters|Params):?\s*", re.IGNORECASE)
_UNDERLINE = re.compile(r"\s*-{3,}\s*")
_GOOGLE = re.compile(r"\s*(?:[-*] )?`?(?P<name>\w+)`?\s*(?:\((?P<type>.*?)\))?\s*:(?P<text>.*)")
_NUMPY = re.compile(r"\s*(?P<name>\w+)\s*(?::(?P<type>.*))?(?P<text>)")
_SPHINX = re.compile(r"\s*[:@](?:param|parameter|arg) (?P<type>[^:]* )?(?P<name>\w+):(?P<text>.*)")
_SPHINX_TYPE = re.compile(r"\s*[:@]type (?P<name>\w+):(?P<type>.*)(?P<text>)")
_PYTHON_TYPE = re.compile(
    r"(?:\b(?:str|int|float|bool|list|dict|tuple|set|any|none|optional|union)\b|[\[\]|, ])*", re.IGNORECASE
)


def split(docstring: str, names: Container[str]) -> tuple[str, dict[str, str]]:
    """The docstring without its entries for `names`, and those entries. Google, NumPy or Sphinx style."""
    lines = docstring.splitlines()
    kept: list[str] = []
    described: dict[str, str] = {}
    style = None  # Inside a section of parameters, the pattern of its entries.
    heading: list[str] = []  # That section's. It is kept only if something under it is.
    heading_indent = 0
    while lines:
        line = lines.pop(0)
        is_underlined = bool(lines and _UNDERLINE.fullmatch(lines[0]))
        if not line.strip():
            kept.append(line)
            continue
        if _HEADING.fullmatch(line):
            style = _GOOGLE
            heading = [line]
            heading_indent = _indent(line)
            if is_underlined:
                style = _NUMPY
                heading.append(lines.pop(0))
            continue
        continuation = _take_indented_under(line, lines)
        entry = _entry(line, style)
        if entry and entry["name"] in names:
            earlier = described.get(entry["name"], "")
            described[entry["name"]] = f"{earlier} {_text_of(entry, continuation)}".strip()
            continue
        if is_underlined or (style is _GOOGLE and _indent(line) <= heading_indent):
            style = None  # Another section begins.
        else:
            kept += heading
        heading = []
        kept += [line, *continuation]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(kept)).strip(), described


def _entry(line: str, style: re.Pattern[str] | None) -> re.Match[str] | None:
    """Sphinx's entries need no section."""
    found = _SPHINX.fullmatch(line) or _SPHINX_TYPE.fullmatch(line)
    if style and not found:
        return style.fullmatch(line)
    return found


def _text_of(entry: re.Match[str], continuation: list[str]) -> str:
    text = "\n".join(line.strip() for line in [entry["text"], *continuation]).strip()
    kind = (entry["type"] or "").strip()
    if _PYTHON_TYPE.fullmatch(kind):
        return text
    return f"({kind}) {text}"  # People write units and choices where the type goes.


def _take_indented_under(first: str, lines: list[str]) -> list[str]:
    """Removes them from the start of `lines`."""
    count = 0
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        if _indent(line) <= _indent(first):
            break
        count = number
    taken = lines[:count]
    del lines[:count]
    return taken


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
