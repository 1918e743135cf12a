r"""Hiding from the Markdown parser what it would misread, such as the `*` in `$a*b*c$` or the `\.` in a path.

Characters that Unicode reserves for a program's internal use stand in for them. A stand-in can be turned
back wherever it lands, so code keeps its text even where this module mistakes it for prose.
"""

import html
import re
from bisect import bisect
from dataclasses import dataclass, field

from chatapp.render.markdown import formulas
from chatapp.render.markdown.bounds import INERT

OPEN, _CLOSE = "\ufdd1", "\ufdd2"  # Around a formula or a footnote's mark, which is written in hex.
_STAND_INS = {"\\": "\ufdd3", "_": "\ufdd4", "*": "\ufdd5"}
_LINK_END = "<\ufdd6"  # A bare address ends at "<".
_RESERVED = re.compile("[\ufdd0-\ufdd6]")
_ENDS = re.compile(f"[{OPEN}{_CLOSE}]")
_REFERENCE = re.compile(r"&#(?:x0*+fdd[0-6]|0*+649(?:7[6-9]|8[0-2]));", re.IGNORECASE)  # To a reserved one.

HELD = re.compile(f"{OPEN}((?:[0-9a-f]{{2}})++){_CLOSE}")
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


@dataclass
class Shielded:
    text: str
    # Where lines were joined or added: the first line of `text` that moved, and how far all did by then.
    shifts: list[tuple[int, int]] = field(default_factory=list)

    def source_line(self, line: int) -> int:
        count = bisect(self.shifts, line, key=lambda shift: shift[0])
        return line + (self.shifts[count - 1][1] if count else 0)


def shield(text: str) -> Shielded:
    if _has_reserved(text):
        text = _RESERVED.sub("\ufffd", text)
    if "&" in text:
        text = _REFERENCE.sub(lambda reference: f"&{INERT}{reference[0][1:]}", text)
    if _is_plain(text):
        return Shielded(text)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    notes = set(_NOTE.findall(text))
    parts, shifts = [], []
    at, line, shift = 0, 1, 0
    while token := _TOKEN.search(text, at):
        new, end = _replacement(token, notes)
        parts += [text[at : token.start()], new]
        line += parts[-2].count("\n") + new.count("\n")
        if lost := text.count("\n", token.start(), end) - new.count("\n"):
            shift += lost
            shifts.append((line + (lost > 0), shift))
        at = end
    text = "".join(parts) + text[at:]
    return Shielded(_TAG.sub(rf"\g<0>{INERT}", text) if "<" in text else text, shifts)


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
