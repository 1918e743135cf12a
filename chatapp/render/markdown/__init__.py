"""Markdown to HTML that runs nothing, fetches nothing and hides nothing."""

import html
import re
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

import comrak
import nh3
from django.utils.html import format_html
from django.utils.safestring import mark_safe
from django.utils.translation import gettext as _

from chatapp.render.markdown import diagrams, formulas, shielding
from chatapp.render.markdown.highlighting import file_name, highlighted
from chatapp.render.markdown.shielding import HELD, OPEN, source_of

_EXTENSIONS = comrak.ExtensionOptions(
    table=True,
    strikethrough=True,
    autolink=True,
    tasklist=True,
    cjk_friendly_emphasis=True,
    subscript=True,  # Only to tell "3~5 or 7~9" from ~~struck~~ text. `finish` undoes it.
)
_OPTIONS = comrak.RenderOptions(
    escape=True,  # Raw HTML, such as List<String>, shows as text.
    unsafe_=True,  # Keeps every link's address, so that _link can show the ones that it refuses.
    hardbreaks=True,
    sourcepos=True,
)
_SCHEMES = {"http", "https", "mailto"}
_CLEANER = nh3.Cleaner(
    tags={"p", "ul", "ol", "li", "blockquote", "pre", "code", "hr", "br", "em", "strong", "del", "a"}
    | {"h1", "h2", "h3", "h4", "h5", "h6", "table", "thead", "tbody", "tr", "th", "td"},
    attributes={"a": {"href", "title"}, "code": {"class"}, "ol": {"start"}, "th": {"align"}, "td": {"align"}},
    url_schemes=_SCHEMES,
    link_rel="noopener noreferrer",
    set_tag_attribute_values={"a": {"target": "_blank"}},
)

# comrak escapes < > and " in all text, so these patterns can only match its own markup.
_BLOCK_TAG = re.compile(
    r'<(?P<end>/?)(?P<name>p|h\d|ul|ol|blockquote|pre|table|hr)\b(?: data-sourcepos="(?P<line>\d+))?[^>]*>'
)
_POSITION = re.compile(r' data-sourcepos="[^"]*"')
_LINK = re.compile(r'<a href="([^"]*)"[^>]*>(.*?)</a>', re.DOTALL)
_IMAGE = re.compile(r'<img src="([^"]*)" alt="([^"]*)"[^>]*>')
_CHECKBOX = re.compile(r'<input type="checkbox"( checked="")?[^>]*>')
_CODE = re.compile(r'<pre><code(?: class="language-([^"]*)")?>(.*?)</code></pre>', re.DOTALL)

_PARAGRAPH = re.compile(r"<p>(.*?)</p>", re.DOTALL)
_AROUND_DISPLAY = re.compile(r'(?:<br>\n?)?(<div class="formula .*?</button></div>)(?:<br>\n?)?', re.DOTALL)
_CELL = re.compile(r"<t[dh][ >].*?</t[dh]>", re.DOTALL)
_BREAK = re.compile(r"(<code>[^<]*|<[^>]*>)|&lt;br ?/?&gt;", re.IGNORECASE)
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdcf\ufdf0-\ufdff\ufe70-\ufefc]++")
_LEAD_BYTES = b"\xd7\xd8\xd9\xde"  # Of Hebrew, Arabic and Thaana in UTF-8: quicker to find than the pattern.
_NOT_PROSE = re.compile(rf"<code\b[^>]*>[^<]*|<[^>]*>|&\w+;|{HELD.pattern}")
_WORD = re.compile(r"[^\W\d]++")


@dataclass(frozen=True)
class Block:
    """One top-level block, as comrak wrote it."""

    tag: str
    line: int | None  # Where it starts in the source, from 1. Raw HTML has no position.
    markup: str


def render(text: str, address_of: diagrams.AddressOf | None = None) -> list[str]:
    """Without `address_of`, a diagram shows as code."""
    return [finish(block, address_of=address_of) for block in parse(text)]


def parse(text: str) -> list[Block]:
    shielded = shielding.shield(text)
    markup = comrak.markdown_to_html(shielded.text, _EXTENSIONS, None, _OPTIONS)
    markup = shielding.unshield(markup)
    blocks: list[Block] = []
    depth = end = 0

    def add_raw_html(until: int) -> None:
        if raw := markup[end:until].strip():
            blocks.append(Block("p", None, "<p>" + raw.replace("\n", "<br>") + "</p>"))

    for tag in _BLOCK_TAG.finditer(markup):
        if depth == 0:
            add_raw_html(tag.start())
            opening = tag
        if tag["name"] != "hr":
            depth += -1 if tag["end"] else 1
        if depth == 0:
            end = tag.end()
            line = shielded.source_line(int(opening["line"])) if opening["line"] else None
            blocks.append(Block(opening["name"], line, markup[opening.start() : end]))
    add_raw_html(len(markup))
    return blocks


def finish(block: Block, is_whole: bool = True, address_of: diagrams.AddressOf | None = None) -> str:
    """Until a block is whole, its code isn't coloured, and its columns have widths that no row changes."""
    markup = _POSITION.sub("", block.markup).replace("<sub>", "~").replace("</sub>", "~")
    if '"' in markup:  # Each of these has an attribute, and plain prose has none.
        markup = _CHECKBOX.sub(lambda box: "☑" if box[1] else "☐", markup)
        markup = _IMAGE.sub(_image, _LINK.sub(_link, markup))
    markup = _CLEANER.clean(markup)
    is_right_to_left = _is_right_to_left(markup)
    if block.tag != "p" and "<table>" in markup:
        kind = "table" if is_whole else "table growing"
        markup = _with_breaks_in_cells(markup).replace("</table>", "</table></div>")
        markup = markup.replace("<table>", f'<div class="{kind}" tabindex="0"><table>')
    markup = _with_formulas_and_notes(markup)
    if block.tag != "p":
        markup = _CODE.sub(lambda code: _code(code[1] or "", code[2], is_whole, address_of), markup)
    if is_right_to_left:
        return markup.replace(">", ' dir="rtl">', 1)
    return markup


def host_of(address: str) -> str | None:
    """Where a link leads, or None if it must not be a link."""
    try:
        url = urlsplit(address)
    except ValueError:
        return None
    host = url.path if url.scheme == "mailto" else url.hostname
    return host if url.scheme in _SCHEMES and host else None


def escaped(text: str) -> str:
    """Somebody's text as one line of Markdown, in which it stays text."""
    return re.sub(r"([\\`*\[\]<>&])", r"\\\1", " ".join(text.split()))


def _link(link: re.Match[str]) -> str:
    label = _IMAGE.sub(_image_label, link[2])
    if host_of(html.unescape(link[1])):
        return link[0].replace(f">{link[2]}</a>", f">{label}</a>")
    return f"[{label}]({_readable(link[1])})"


def _image(image: re.Match[str]) -> str:
    label = _image_label(image)
    if host_of(html.unescape(image[1])):
        return f'<a href="{image[1]}">{label}</a>'
    return label


def _image_label(image: re.Match[str]) -> str:
    if host := host_of(html.unescape(image[1])):
        where = _("image at %s") % host
        return f"{image[2]} ({html.escape(where)})".strip()
    return f"![{image[2]}]({_readable(image[1])})"


def _readable(address: str) -> str:
    return html.escape(unquote(html.unescape(address)))


def _code(language: str, markup: str, is_whole: bool, address_of: diagrams.AddressOf | None) -> str:
    language = html.unescape(language)
    source = html.unescape(markup)
    if address_of and diagrams.is_drawn(language, source):
        return diagrams.figure(source, address_of)
    if is_whole and language:
        markup = highlighted(language, markup)
    return format_html(
        '<figure class="code"><figcaption><span>{}</span>'
        '<button type="button" class="link" data-save="{}">{}</button>'
        '<button type="button" data-copy>{}</button>'
        '</figcaption><pre tabindex="0"><code>{}</code></pre></figure>',
        language,
        file_name(language),
        _("Download"),
        _("Copy"),
        mark_safe(markup),
    )


def _with_breaks_in_cells(markup: str) -> str:
    """Markdown has no other way to break a line in a table. Anywhere else, <br> is text like any tag."""
    return _CELL.sub(lambda cell: _BREAK.sub(lambda found: found[1] or "<br>", cell[0]), markup)


def _is_right_to_left(markup: str) -> bool:
    """By most of its words. `dir="auto"` goes by the first, which may be a product's Latin name."""
    if markup.isascii() or not any(map(markup.encode().__contains__, _LEAD_BYTES)):
        return False
    words = _WORD.findall(_NOT_PROSE.sub(" ", markup))
    return 2 * sum(1 for word in words if _RIGHT_TO_LEFT.match(word)) >= max(1, len(words))


def _with_formulas_and_notes(markup: str) -> str:
    if OPEN not in markup:
        return markup
    markup = HELD.sub(lambda held: _formula_or_note(source_of(held)), _PARAGRAPH.sub(_paragraph, markup))
    return _AROUND_DISPLAY.sub(r"\1", markup)


def _paragraph(paragraph: re.Match[str]) -> str:
    """A <p> can't hold the <div> of a displayed formula."""
    sources = [source_of(held) for held in HELD.finditer(paragraph[1])]
    if any(map(formulas.is_display, sources)):
        return f'<div class="paragraph">{paragraph[1]}</div>'
    if HELD.match(paragraph[1]) and sources[0].endswith("]:"):
        return f'<p class="footnote">{paragraph[1]}</p>'
    return paragraph[0]


def _formula_or_note(source: str) -> str:
    if source.startswith("[^"):
        return f"<sup>[{html.escape(source[2:].rstrip(']:'))}]</sup>"
    return formulas.show(source)
