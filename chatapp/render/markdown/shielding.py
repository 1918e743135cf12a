r"""Hiding from the Markdown parser what it would misread, drop, or take too long over.

It would misread the `*` in `$a*b*c$` or the `\.` in a path, so characters that Unicode reserves for a
program's internal use stand in for those. A stand-in can be turned back wherever it lands, so code keeps
its text even where this module mistakes it for prose.
"""

import html
import re
from bisect import bisect
from dataclasses import dataclass, field

from chatapp.render.markdown import formulas

# Around a formula or a footnote's mark, which is written in hex.
OPEN = "\ufdd1"
_CLOSE = "\ufdd2"
_STAND_INS = {"\\": "\ufdd3", "_": "\ufdd4", "*": "\ufdd5"}
_LINK_END = "<\ufdd6"  # A bare address ends at "<".
_RESERVED = re.compile("[\ufdd0-\ufdd6]")
_ENDS = re.compile(f"[{OPEN}{_CLOSE}]")
_REFERENCE = re.compile(r"&#(?:x0*+fdd[0-6]|0*+649(?:7[6-9]|8[0-2]));", re.IGNORECASE)  # To a reserved one.

HELD = re.compile(f"{OPEN}((?:[0-9a-f]{{2}})++){_CLOSE}")
CITED = re.compile(" ?\ufdd7([0-9]{1,6})\ufdd8")  # What `cited` writes.
_LITERAL = re.compile(r"<code\b[^>]*>[^<]*|<(?:a|img) [^>]*>")
_PERCENT_ENCODED = re.compile("%EF%B7%9([0-6])")
_CJK_PUNCTUATION = "。，、；：！？（）「」『』【】《》“”…"
_ADDRESS_END = re.compile(f"[{_CJK_PUNCTUATION}]")
_TOKEN = re.compile(
    r"(?=[]`\\$<[]|^|htt|www|.:)(?:"  # Rules out most places at a fraction of the cost.
    r"^[ \t>]*+(?:(?:[-*+]|\d{1,9}[.)]) ++)?(?P<fence>`{3,}+(?!.*`)|~{3,}+)"
    r"(?s:.*?)(?:\n[ \t>]*+(?P=fence)[`~]*+[ \t]*+$|\Z)"
    r"|(?P<ticks>`++)(?:[^\n]{1,1000}?(?<!`)(?P=ticks)(?!`))?"
    r"|(?:\]\(|\]: *+|<)https?://[^\s)>]*+"
    rf"|(?P<address>(?:https?://|www\.)[^\s<`\]|{_CJK_PUNCTUATION}]++)(?P<stop>(?=[{_CJK_PUNCTUATION}]))?"
    rf"|(?P<formula>{formulas.PATTERN})"
    r"|(?P<note>^\[\^[\w-]{1,40}\]:|\[\^[\w-]{1,40}\](?!\())"
    r"|(?P<closing>^</[\w:-]++>[ \t]*+$)"
    r"|(?P<path>(?:\b[A-Za-z]:(?=\\(?!\\))|(?<!\\)(?:\\\\[\w.$?-]++)?(?=\\[^\W_]))(?:[^\s`|\\]|\\(?!\|))++)"
    r"|(?P<needless>\\[,;:%{}/?@^]|(?<!\d)\\\.)"
    r"|\\.)",
    re.MULTILINE,
)
_IN_PATH = re.compile(r"\\|(?<!_)_++(?=[^\W_]|[.\\]\w)|(?<=\\)\*(?!\*)")
# A line that starts with a tag would begin a block of raw HTML, in which Markdown isn't read.
_TAG = re.compile(
    r"^(?:[ \t>\ufeff]|[-+*][ \t]|\d{1,9}[.)][ \t])*+(?=<(?:[!?/]|[A-Za-z][\w-]*+(?:[\s/>]|$)))", re.MULTILINE
)
_IN_CONTAINER = re.compile(r"[ \t]++\S|[-*+>|]|\d{1,9}[.)] ")
_NOTE = re.compile(r"^(\[\^[\w-]{1,40}\]):", re.MULTILINE)

# Put before a mark, it turns the mark into text. Unlike a backslash, it can be taken out of the HTML again
# wherever it landed, in code too.
INERT = "\ufdd0"
DEEPEST = 20

_MARK = r"[ \t\ufeff]*+(?:>|(?:[-+*]|\d{1,9}[.)])[ \t])"
_RULE = r"[-* \t]*+$"
_TOO_DEEP = re.compile(rf"^(?!{_RULE})(?:{_MARK}){{{DEEPEST}}}(?={_MARK})", re.MULTILINE)
_STRETCH = re.compile(r"(?:^[ \t]*+[^ \t\n].*+\n?)++", re.MULTILINE)  # Lines with no blank one between.
_LOOSE_DELIMITER_ROW = re.compile(r"^[-:> \t\v\f]*+\|[-:| \t\v\f]*+$", re.MULTILINE)

_FENCE = re.compile(r"[ >]*+(?:(?:[-*+]|\d++[.)]) ++)?(`{3,}+(?!.*`)|~{3,})(.*)")
_DEFINITION = re.compile(r" {0,3}(\[[^\]]{1,200}\]):")
_DELIMITER_ROW = re.compile(r"[ >]*+\|? *+:?-++:? *+(?:\| *+:?-++:? *+)*+\|? *+")
_PIPE = re.compile(r"(?<!\\)\|")
_CODE_SPAN = re.compile(r"`[^`]*`")
# Each check of a definition reads the whole text, so their number is bounded. Later ones are shown.
_MOST_DEFINITIONS = 200


@dataclass
class Shielded:
    text: str
    # Where lines were joined or added: the first line of `text` that moved, and how far all did by then.
    shifts: list[tuple[int, int]] = field(default_factory=list)

    def source_line(self, line: int) -> int:
        count = bisect(self.shifts, line, key=lambda shift: shift[0])
        return line + (self.shifts[count - 1][1] if count else 0)


def shield(text: str) -> Shielded:
    """The caller passes the parser's HTML through `unshield`."""
    shielded = _with_stand_ins(cited_in_prose_only(text))
    return Shielded(_lossless(_bounded(shielded.text)), shielded.shifts)


def cited(place: int) -> str:
    """It stands for a citation's mark, and passes through the parser."""
    return f" \ufdd7{place}\ufdd8"


def cited_in_prose_only(text: str) -> str:
    """A mark would change the meaning of code or a formula."""

    def kept(token: re.Match[str]) -> str:
        bare = CITED.sub("", token[0])
        is_literal = token["fence"] or token["ticks"] or (token["formula"] and formulas.is_meant(bare))
        return bare if is_literal else token[0]

    return _TOKEN.sub(kept, text) if "\ufdd7" in text else text


def _with_stand_ins(text: str) -> Shielded:
    if _has_reserved(text):
        text = _RESERVED.sub("\ufffd", text)
    if "&" in text:
        text = _REFERENCE.sub(lambda reference: f"&{INERT}{reference[0][1:]}", text)
    if _is_plain(text):
        return Shielded(text)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    notes = set(_NOTE.findall(text))
    parts = []
    shifts = []
    at = shift = 0
    line = 1
    while token := _TOKEN.search(text, at):
        new, end = _replacement(token, notes)
        before = text[at : token.start()]
        parts += [before, new]
        line += before.count("\n") + new.count("\n")
        lost = text.count("\n", token.start(), end) - new.count("\n")
        if lost:
            shift += lost
            first_moved = line + 1 if lost > 0 else line
            shifts.append((first_moved, shift))
        at = end
    text = "".join(parts) + text[at:]
    if "<" in text:
        text = _TAG.sub(rf"\g<0>{INERT}", text)
    return Shielded(text, shifts)


def _has_reserved(text: str) -> bool:
    """Several times quicker than a pattern, and every delta of a reply comes this way."""
    return not text.isascii() and b"\xef\xb7" in text.encode(errors="replace")


def _is_plain(text: str) -> bool:
    if "\\" in text or "<" in text or "^" in text or text.find("$") != text.rfind("$"):
        return False
    has_address = not text.isascii() and ("/" in text or ("w" in text and "www." in text))
    return not (has_address and _ADDRESS_END.search(text))


def _replacement(token: re.Match[str], notes: set[str]) -> tuple[str, int]:
    """What takes the token's place, and where the search goes on."""
    found = token[0]
    if token["formula"]:
        if not formulas.is_meant(found):
            opening = found[:2] if found.startswith(("$$", "\\")) else "$"
            return opening, token.start() + len(opening)
        found = _hold(found)
    elif token["note"] and (found.removesuffix(":") in notes or found[2:-1].isdigit()):
        found = _hold(found)
    elif token["stop"] is not None:
        found += _LINK_END
    elif token["path"] or token["needless"]:
        found = _IN_PATH.sub(lambda marks: _STAND_INS[marks[0][0]] * len(marks[0]), found)
    elif token["closing"] and token.start():
        line_above = token.string.rfind("\n", 0, token.start() - 1) + 1
        if _IN_CONTAINER.match(token.string, line_above):  # The tag would join its list, quote or table.
            found = "\n" + found
    return found, token.end()


def _hold(source: str) -> str:
    return OPEN + source.encode(errors="replace").hex() + _CLOSE


def source_of(held: re.Match[str]) -> str:
    return bytes.fromhex(held[1]).decode(errors="replace")


def unshield(markup: str) -> str:
    """Turn every stand-in back, but for formulas and footnotes' marks in prose. `HELD` finds those."""
    if "%" in markup and "%EF%B7%9" in markup:
        markup = _LITERAL.sub(_with_address_decoded, markup)
    if not _has_reserved(markup):
        return markup
    markup = markup.replace(INERT, "").replace(html.escape(_LINK_END), "").replace(_LINK_END[1], "")
    for character, stand_in in _STAND_INS.items():
        markup = markup.replace(stand_in, character)
    return _LITERAL.sub(_as_written, markup)


def _as_written(literal: re.Match[str]) -> str:
    return _ENDS.sub("", HELD.sub(lambda held: html.escape(source_of(held)), literal[0]))


def _with_address_decoded(literal: re.Match[str]) -> str:
    if literal[0].startswith("<code"):
        return literal[0]
    return _PERCENT_ENCODED.sub(lambda code: chr(0xFDD0 + int(code[1])), literal[0])


def _bounded(text: str) -> str:
    """Turn into plain text the Markdown whose cost would grow faster than its length."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if any(map(_TOO_DEEP.match, text.split("\n"))):  # Quicker than a search, which tries every character.
        text = _TOO_DEEP.sub(lambda marks: marks[0] + INERT, text)
    if "|" in text:
        return _STRETCH.sub(_without_hollow_tables, text)
    return text


def _without_hollow_tables(stretch: re.Match[str]) -> str:
    """A short row is filled up with empty cells, so 1,000 columns over 1,000 letters make a million."""
    text = stretch[0]
    columns = max((row.count("|") for row in _LOOSE_DELIMITER_ROW.findall(text)), default=0)
    if columns * text.count("\n") <= 2 * len(text):
        return text
    return _LOOSE_DELIMITER_ROW.sub(lambda row: row[0] + INERT, text)


def _lossless(text: str) -> str:
    """Escape what Markdown would silently drop: surplus table cells and unused link definitions."""
    if "|" not in text and "]:" not in text:
        return text
    lines = text.split("\n")
    folded = text.casefold()
    fence = ""
    columns = definitions = 0
    for number, line in enumerate(lines):
        marks = _FENCE.match(line)
        if fence:
            if marks and marks[1].startswith(fence) and not marks[2].strip():
                fence = ""
        elif marks:
            fence = marks[1]
            columns = 0
        elif found := _DEFINITION.match(line):
            definitions += 1
            if definitions > _MOST_DEFINITIONS or folded.count(found[1].casefold()) == 1:
                lines[number] = line.replace("[", "\\[", 1)
        elif not line.strip(" >"):
            columns = 0
        elif columns:
            lines[number] = _row_within(columns, line)
        elif "|" in line and _DELIMITER_ROW.fullmatch(line):
            columns = len(re.findall("-+", line))
    return "\n".join(lines)


def _row_within(columns: int, row: str) -> str:
    if len(_separators(row)) >= columns:
        row = _CODE_SPAN.sub(lambda code: _PIPE.sub(r"\\|", code[0]), row)
    surplus = set(_separators(row)[columns - 1 :])
    if surplus:
        return _PIPE.sub(lambda pipe: r"\|" if pipe.start() in surplus else "|", row)
    return row


def _separators(row: str) -> list[int]:
    first = len(row) - len(row.lstrip(" >"))
    last = len(row.rstrip()) - 1
    return [pipe.start() for pipe in _PIPE.finditer(row) if first < pipe.start() < last]
