"""Showing as plain text the Markdown whose cost would grow faster than its length."""

import re

# Put before a mark, it turns the mark into text. Unlike a backslash, it can be taken out of the HTML again
# wherever it landed, in code too. Unicode reserves this character for a program's internal use.
INERT = "\ufdd0"
DEEPEST = 20

_MARK = r"[ \t\ufeff]*+(?:>|(?:[-+*]|\d{1,9}[.)])[ \t])"
_RULE = r"[-* \t]*+$"
_TOO_DEEP = re.compile(rf"^(?!{_RULE})(?:{_MARK}){{{DEEPEST}}}(?={_MARK})", re.MULTILINE)
_STRETCH = re.compile(r"(?:^[ \t]*+[^ \t\n].*+\n?)++", re.MULTILINE)  # Lines with no blank one between.
_DELIMITER_ROW = re.compile(r"^[-:> \t\v\f]*+\|[-:| \t\v\f]*+$", re.MULTILINE)


def bounded(text: str) -> str:
    """The caller removes `INERT` from the HTML. Lines keep their numbers."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if any(map(_TOO_DEEP.match, text.split("\n"))):  # Quicker than a search, which tries every character.
        text = _TOO_DEEP.sub(lambda marks: marks[0] + INERT, text)
    return _STRETCH.sub(_without_hollow_tables, text) if "|" in text else text


def _without_hollow_tables(stretch: re.Match[str]) -> str:
    """A short row is filled up with empty cells, so 1,000 columns over 1,000 letters make a million."""
    text = stretch[0]
    columns = max((row.count("|") for row in _DELIMITER_ROW.findall(text)), default=0)
    if columns * text.count("\n") <= 2 * len(text):
        return text
    return _DELIMITER_ROW.sub(lambda row: row[0] + INERT, text)
