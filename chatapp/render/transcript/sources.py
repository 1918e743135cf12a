"""An answer's sources: a numbered mark after each cited sentence, a card for each mark, and their list."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import quote

from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.translation import gettext as _

from chatapp.claude.blocks import Json, is_blank
from chatapp.claude.citations import Passage, passages_in
from chatapp.models import Message, ToolCall
from chatapp.render import markdown
from chatapp.render.markdown.shielding import CITED, cited, cited_in_prose_only
from chatapp.render.transcript import links
from chatapp.render.viewer import Viewer
from tools.text import shorten

_NO_PROSE = re.compile(r"(<code\b.*?</code>|<a\b.*?</a>|<[^>]*>)", re.DOTALL)
_CLOSES_A_BLOCK = re.compile(r"[ >]*(?:`{3,}|~{3,}|-{3,}|={3,})|.*\$\$")


@dataclass(frozen=True)
class Mark:
    place: int  # Among all the marks.
    number: int  # Of its source. Several marks can have one.
    passage: Passage  # The first. Any others differ only in their quotes.
    quotes: list[str]

    @property
    def label(self) -> str:
        title = shorten(self.passage.title, 120) or _("Untitled")
        if self.passage.pages:
            return _("%(title)s, page %(pages)s") % {"title": title, "pages": self.passage.pages}
        return title

    @property
    def host(self) -> str | None:
        return markdown.host_of(self.passage.url)


class Marks:
    """Those of one answer. Give it each text block once, in order."""

    def __init__(self) -> None:
        self.all: list[Mark] = []
        self._numbers: dict[tuple[str, ...], int] = {}

    def text_of(self, blocks: Iterable[Json]) -> str:
        """For the parser, and then `in_prose`."""
        return "".join(with_marks(block["text"], self.add(block)) for block in blocks)

    def markdown_of(self, blocks: Iterable[Json]) -> str:
        def number(found: re.Match[str]) -> str:
            return "".join(f" [{mark.number}]" for mark in self.at(found))

        return CITED.sub(number, cited_in_prose_only(self.text_of(blocks)))

    def at(self, found: re.Match[str]) -> list[Mark]:
        """The mark that a match of `CITED` stands for, or none if the text only looks like one."""
        return self.all[int(found[1]) : int(found[1]) + 1]

    def add(self, block: Json) -> str:
        """Returns what `with_marks` puts after the block's words."""
        by_number: dict[int, list[Passage]] = {}
        for each in passages_in(block):
            source = each.title, each.url, each.pages, each.hash
            by_number.setdefault(self._numbers.setdefault(source, len(self._numbers) + 1), []).append(each)
        written = ""
        for number, passages in by_number.items():
            quotes = list(dict.fromkeys(each.quote for each in passages if each.quote))
            written += cited(len(self.all))
            self.all.append(Mark(len(self.all), number, passages[0], quotes))

        if not written or is_blank(block):
            return ""
        last_line = block["text"].rstrip().rpartition("\n")[2]
        return f"\n\n{written}" if _CLOSES_A_BLOCK.fullmatch(last_line) else written

    def as_list(self) -> str:
        """In Markdown, with the quotes."""
        by_number: dict[int, list[Mark]] = {}
        for mark in self.all:
            by_number.setdefault(mark.number, []).append(mark)
        lines = [_("Sources") + ":", ""] if self.all else []
        for number, marks in by_number.items():
            name = markdown.escaped(marks[0].label)
            if marks[0].host:
                name = f"[{name}](<{quote(marks[0].passage.url, safe='%/:?#@!$&*+,;=[]()')}>)"
            quotes = dict.fromkeys(markdown.escaped(each) for mark in marks for each in mark.quotes)
            lines.append(" ".join([f"- \\[{number}\\] {name}", *(f"“{each}”" for each in quotes)]))
        return "\n".join(lines)


def split_end(text: str) -> tuple[str, str]:
    """Its words, and what a mark must come before: a line's end, or the bar that ends a table's cell."""
    words = text.rstrip(" \t\r\n|")
    return words, text[len(words) :]


def with_marks(text: str, marks: str) -> str:
    words, end = split_end(text)
    return words + marks + end


def in_prose(parts: list[str], marks: Marks, message_id: int) -> list[str]:
    """Rendered Markdown, with a button for each mark."""

    def button(mark: Mark) -> str:
        name = _("Source %(number)s: %(title)s") % {"number": mark.number, "title": mark.label}
        markup = '<button type="button" class="cite" popovertarget="cited-{}-{}" aria-label="{}">{}</button>'
        return format_html(markup, message_id, mark.place, name, mark.number)

    def buttons(found: re.Match[str]) -> str:
        return "".join(map(button, marks.at(found)))

    def marked(part: str) -> Iterator[str]:
        for at, piece in enumerate(_NO_PROSE.split(part)):
            is_prose = at % 2 == 0
            yield CITED.sub(buttons if is_prose else "", piece)
            if piece.endswith("</a>"):
                yield from map(buttons, CITED.finditer(piece))

    if not marks.all:
        return parts
    return ["".join(marked(part)) if CITED.search(part) else part for part in parts]


def render(marks: list[Mark], message: Message, viewer: Viewer, calls: Mapping[str, ToolCall]) -> list[str]:
    """`calls` are by toolUseId. While the response streams there are none, and so no links to them."""
    if not marks:
        return []
    cards = []
    listed: dict[int, Json] = {}
    for mark in marks:
        call = calls.get(mark.passage.tool_use_id)
        card = {"id": f"cited-{message.pk}-{mark.place}", "mark": mark}
        card["file_url"] = _file_url(mark.passage, message, viewer, call)
        if call:
            card["call_url"] = (
                f"#{links.row_id(call.message_id, call.index)}" if viewer.share else links.to_call(call)
            )
        cards.append(card)
        listed.setdefault(mark.number, card)
    context = {"cards": cards, "listed": listed.values()}
    return [render_to_string("tooltrail/transcript/sources.html", context).strip()]


def _file_url(passage: Passage, message: Message, viewer: Viewer, call: ToolCall | None) -> str:
    if passage.hash and not passage.tool_use_id:
        return viewer.url("file", passage.hash, within=message.conversation_id, name=passage.title)
    if call is None:
        return ""
    outputs = list(enumerate(viewer.outputs(call)))
    names = passage.title, passage.title.rpartition(", page ")[0]  # A sub-agent's source has its page there.
    alike = [number for number, each in outputs if each.get("hash") == passage.hash]
    alike += [number for number, each in outputs if each.get("name") in names]
    if alike:
        return viewer.url("output", call.pk, alike[0], "download")
    return ""
