"""Text whose meaning lies in its formatting, as plain characters: 10³, the Symbol font's µ, hidden words."""

import re
from xml.etree.ElementTree import Element

HIDDEN = "⟦hidden: ", "⟧"
PICTURE = "⟦a symbol"
_RAISED = dict(zip("0123456789+-−–=()n ", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿ ", strict=True))
_LOWERED = dict(zip("0123456789+-−–=() ", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎ ", strict=True))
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
_PRIVATE = re.compile("[\uf020-\uf0ff]")  # Office keeps a symbol's code in this stretch of Unicode.
_ANY_CODE = re.compile("[\x20-\xff\uf020-\uf0ff]")


def drawn(text: str, font: str, symbol_font: str = "") -> str:
    """What a reader sees of text in `font`. PowerPoint names a font for symbols apart."""
    if font.lower() in _FONTS:
        return _ANY_CODE.sub(lambda code: _symbol(code[0], font), text)
    if symbol_font.lower() in _FONTS:
        return _PRIVATE.sub(lambda code: _symbol(code[0], symbol_font), text)
    return text


def _symbol(character: str, font: str) -> str:
    code = ord(character) & 0xFF
    return _FONTS[font.lower()].get(code) or f"{PICTURE}, {code} in {font}⟧"


def shifted(text: str, alignment: str | None) -> str:
    """`alignment` is "superscript" or "subscript". Any other leaves the text as it is."""
    if alignment == "superscript":
        characters, sign = _RAISED, "^"
    elif alignment == "subscript":
        characters, sign = _LOWERED, "_"
    else:
        return text
    if set(text) <= characters.keys():
        return "".join(characters[each] for each in text)
    words = text.strip()
    if words in _ORDINALS or not re.search(r"[\w.,]", words):
        return text
    return text.replace(words, f"{sign}({words})")


def mark_hidden(texts: list[Element]) -> bool:
    """Puts the marks around these text elements. False if they hold nothing."""
    texts = [each for each in texts if (each.text or "").strip()]
    if texts:
        texts[0].text = f"{HIDDEN[0]}{texts[0].text}"
        texts[-1].text = f"{texts[-1].text}{HIDDEN[1]}"
    return bool(texts)
