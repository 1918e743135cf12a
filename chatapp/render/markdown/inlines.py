"""What is added to a block's HTML once it is clean: formulas, footnotes, breaks in cells, and direction."""

import html
import re

from chatapp.render.markdown import formulas
from chatapp.render.markdown.shielding import HELD, OPEN, source_of

_PARAGRAPH = re.compile(r"<p>(.*?)</p>", re.DOTALL)
_AROUND_DISPLAY = re.compile(r'(?:<br>\n?)?(<div class="formula .*?</button></div>)(?:<br>\n?)?', re.DOTALL)
_CELL = re.compile(r"<t[dh][ >].*?</t[dh]>", re.DOTALL)
_BREAK = re.compile(r"(<code>[^<]*|<[^>]*>)|&lt;br ?/?&gt;", re.IGNORECASE)
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdcf\ufdf0-\ufdff\ufe70-\ufefc]++")
_LEAD_BYTES = b"\xd7\xd8\xd9\xde"  # Of Hebrew, Arabic and Thaana in UTF-8: quicker to find than the pattern.
_NOT_PROSE = re.compile(rf"<code\b[^>]*>[^<]*|<[^>]*>|&\w+;|{HELD.pattern}")
_WORD = re.compile(r"[^\W\d]++")


def with_breaks_in_cells(markup: str) -> str:
    """Markdown has no other way to break a line in a table. Anywhere else, <br> is text like any tag."""
    return _CELL.sub(lambda cell: _BREAK.sub(lambda found: found[1] or "<br>", cell[0]), markup)


def is_right_to_left(markup: str) -> bool:
    """By most of its words. `dir="auto"` goes by the first, which may be a product's Latin name."""
    if markup.isascii() or not any(map(markup.encode().__contains__, _LEAD_BYTES)):
        return False
    words = _WORD.findall(_NOT_PROSE.sub(" ", markup))
    return 2 * sum(1 for word in words if _RIGHT_TO_LEFT.match(word)) >= max(1, len(words))


def with_formulas_and_notes(markup: str) -> str:
    if OPEN not in markup:
        return markup
    markup = HELD.sub(lambda held: _show(source_of(held)), _PARAGRAPH.sub(_paragraph, markup))
    return _AROUND_DISPLAY.sub(r"\1", markup)


def _paragraph(paragraph: re.Match[str]) -> str:
    """A <p> can't hold the <div> of a displayed formula."""
    sources = [source_of(held) for held in HELD.finditer(paragraph[1])]
    if any(map(formulas.is_display, sources)):
        return f'<div class="paragraph">{paragraph[1]}</div>'
    if HELD.match(paragraph[1]) and sources[0].endswith("]:"):
        return f'<p class="footnote">{paragraph[1]}</p>'
    return paragraph[0]


def _show(source: str) -> str:
    if source.startswith("[^"):
        return f"<sup>[{html.escape(source[2:].rstrip(']:'))}]</sup>"
    return formulas.show(source)
