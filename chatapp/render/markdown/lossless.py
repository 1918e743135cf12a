"""Escaping what Markdown would silently drop: surplus table cells and unused link definitions."""

import re

_FENCE = re.compile(r"[ >]*+(?:(?:[-*+]|\d++[.)]) ++)?(`{3,}+(?!.*`)|~{3,})(.*)")
_DEFINITION = re.compile(r" {0,3}(\[[^\]]{1,200}\]):")
_DELIMITER_ROW = re.compile(r"[ >]*+\|? *+:?-++:? *+(?:\| *+:?-++:? *+)*+\|? *+")
_PIPE = re.compile(r"(?<!\\)\|")
_CODE_SPAN = re.compile(r"`[^`]*`")
# Each check of a definition reads the whole text, so their number is bounded. Later ones are shown.
_MOST_DEFINITIONS = 200


def protect(text: str) -> str:
    if "|" not in text and "]:" not in text:
        return text
    lines, folded = text.split("\n"), text.casefold()
    fence, columns, definitions = "", 0, 0
    for number, line in enumerate(lines):
        if (found := _FENCE.match(line)) and not fence:
            fence, columns = found[1], 0
        elif fence:
            fence = "" if found and found[1].startswith(fence) and not found[2].strip() else fence
        elif found := _DEFINITION.match(line):
            definitions += 1
            if definitions > _MOST_DEFINITIONS or folded.count(found[1].casefold()) == 1:
                lines[number] = line.replace("[", "\\[", 1)
        elif not line.strip(" >"):
            columns = 0
        elif columns:
            lines[number] = _within(columns, line)
        elif "|" in line and _DELIMITER_ROW.fullmatch(line):
            columns = len(re.findall("-+", line))
    return "\n".join(lines)


def _within(columns: int, row: str) -> str:
    if len(_separators(row)) >= columns:
        row = _CODE_SPAN.sub(lambda code: _PIPE.sub(r"\\|", code[0]), row)
    surplus = set(_separators(row)[columns - 1 :])
    return _PIPE.sub(lambda pipe: r"\|" if pipe.start() in surplus else "|", row) if surplus else row


def _separators(row: str) -> list[int]:
    first, last = len(row) - len(row.lstrip(" >")), len(row.rstrip()) - 1
    return [pipe.start() for pipe in _PIPE.finditer(row) if first < pipe.start() < last]
