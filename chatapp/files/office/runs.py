"""Text whose meaning lies in its formatting, as plain characters: 10³, the Symbol font's µ, hidden words."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple
from xml.etree.ElementTree import Element

HIDDEN = "⟦hidden: ", "⟧"
STRUCK = "⟦struck out: ", "⟧"
SYMBOL = "⟦a symbol"
IMAGE = "⟦a picture⟧"  # In a file that Word merges in.
_RAISED = dict(zip("0123456789+-−–=()n ", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿ ", strict=True))
_LOWERED = dict(zip("0123456789+-−–=() ", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎ ", strict=True))
_SHIFTS = {"superscript": (_RAISED, "^("), "subscript": (_LOWERED, "_(")}
_ORDINALS = ("st", "nd", "rd", "th")
# What these fonts draw for each code. Symbol's are in two stretches, from 0x20 and from 0xA0.
_SYMBOL = {
    **dict(enumerate(" !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_", 0x20)),
    **dict(enumerate("‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼", 0x60)),
    **dict(enumerate("€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉", 0xA0)),
    **dict(enumerate("∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪ ⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭", 0xD0)),
}
_WINGDINGS = {
    **{0x20: " ", 0x28: "☎", 0x2A: "✉", 0x4A: "☺", 0x4B: "😐", 0x4C: "☹", 0x6C: "●", 0x6E: "■", 0x6F: "☐"},
    **{0x71: "☐", 0x72: "☐", 0x78: "☒", 0x9F: "•", 0xA1: "○", 0xA7: "▪", 0xA8: "☐", 0xAB: "★", 0xD8: "➢"},
    **dict(enumerate("←→↑↓↖↗↙↘←→↑↓↖↗↙↘⇦⇨⇧⇩⬄⇳", 0xDF)),
    **dict(enumerate("✗✓☒☑", 0xFB)),
}
_FONTS = {
    "symbol": _SYMBOL,
    "wingdings": _WINGDINGS,
    "wingdings 2": {0x20: " ", **dict(enumerate("✗✓☒☑☒☒", 0x4F)), 0x97: "•", 0xA3: "☐"},
    "wingdings 3": {0x20: " "},
    "webdings": {0x20: " ", 0x61: "✓", 0x72: "✗"},
}
_SYMBOL_FIELD = re.compile(r'\s*SYMBOL\s+(0x[0-9a-f]{1,4}|\d{1,4})\b(?:.*\\f\s*"([^"]+)")?', re.IGNORECASE)
_PRIVATE = re.compile("[\uf020-\uf0ff]")  # Office keeps a symbol's code in this stretch of Unicode.
_ANY_CODE = re.compile("[\x20-\xff\uf020-\uf0ff]")


class Look(NamedTuple):
    """What of a run's formatting changes its meaning."""

    font: str = ""  # Only one that draws symbols.
    alignment: str = ""  # "superscript" or "subscript".
    is_struck: bool = False
    is_hidden: bool = False


PLAIN = Look()


def look(font: str | None, alignment: str | None, is_struck: bool, is_hidden: bool = False) -> Look:
    """Equal to PLAIN if the text reads as it is stored."""
    if not font or not draws_symbols(font):
        font = ""
    if not alignment or alignment not in _SHIFTS:
        alignment = ""
    return Look(font, alignment, is_struck, is_hidden)


def draws_symbols(font: str) -> bool:
    return font.lower() in _FONTS


def drawn(text: str, font: str, symbol_font: str = "") -> str:
    """What a reader sees of text in `font`. PowerPoint names a font for symbols apart."""
    if draws_symbols(font):
        return _ANY_CODE.sub(lambda code: _drawn_as(code[0], font), text)
    if draws_symbols(symbol_font):
        return _PRIVATE.sub(lambda code: _drawn_as(code[0], symbol_font), text)
    return text


def _drawn_as(character: str, font: str) -> str:
    code = ord(character) & 0xFF
    return _FONTS[font.lower()].get(code) or f"{SYMBOL}, {code} in {font}⟧"


def symbol(code: int, font: str) -> str:
    text = drawn(chr(max(code, 0x20)), font)
    if "\ud800" <= text < "\uf900":  # Only that font knows what it is.
        return f"{SYMBOL}, {code & 0xFF} in {font}⟧"
    return text


def symbol_of_field(code: str) -> str:
    """What Word draws for a field such as SYMBOL 109. Empty for any other."""
    found = _SYMBOL_FIELD.match(code)
    if not found:
        return ""
    return symbol(int(found[1], 16 if "x" in found[1].lower() else 10), found[2] or "")


def marked(pieces: Sequence[tuple[str, Look]]) -> list[str]:
    """A paragraph's pieces, raised, struck out and hidden. Programs split a run anywhere, so neighbours
    that look alike share one mark."""
    result = []
    for is_hidden, stretch in groupby(pieces, lambda piece: piece[1].is_hidden):
        texts = []
        for is_struck, part in groupby(stretch, lambda piece: piece[1].is_struck):
            shifted = []
            for alignment, group in groupby(part, lambda piece: piece[1].alignment):
                shifted += _shifted([text for text, _look in group], alignment)
            if is_struck:
                shifted = _enclosed(shifted, *STRUCK)
            texts += shifted
        if is_hidden:
            texts = _enclosed(texts, *HIDDEN)
        result += texts
    return result


def mark(pieces: Sequence[tuple[Element, Look]]) -> None:
    """The same, in a paragraph's text elements."""
    texts = marked([(element.text or "", look) for element, look in pieces])
    for (element, _look), text in zip(pieces, texts, strict=True):
        element.text = text


def _shifted(texts: list[str], alignment: str) -> list[str]:
    if not alignment:
        return texts
    characters, opening = _SHIFTS[alignment]
    whole = "".join(texts)
    if set(whole) <= characters.keys():
        return ["".join(characters[each] for each in text) for text in texts]
    if whole.strip() in _ORDINALS or not re.search(r"[\w.,]", whole):
        return texts
    return _enclosed(texts, opening, ")")


def _enclosed(texts: list[str], opening: str, closing: str) -> list[str]:
    """Blanks at either end stay outside."""
    filled = [index for index, text in enumerate(texts) if text.strip()]
    if filled:
        first = filled[0]
        last = filled[-1]
        texts[first] = texts[first].replace(texts[first].lstrip(), opening + texts[first].lstrip())
        texts[last] = texts[last].replace(texts[last].rstrip(), texts[last].rstrip() + closing)
    return texts
