"""A web page, an RTF file or another document inside a Word file, which Word merges in when it opens it."""

import email
import email.policy
import re
from codecs import BOM_UTF8
from collections import Counter, defaultdict
from html.parser import HTMLParser

from chatapp import charsets
from chatapp.files.office import rtf, runs

_BLOCKS = re.compile("p|div|br|li|tr|h[1-6]|table|pre|blockquote|dt|dd|section|article|caption")
_EMPTY = re.compile("br|hr|img|input|meta|link|col|area|base|wbr")
_CLOSED_BY_THE_NEXT = re.compile("p|li|td|th|tr|dt|dd")
_TAG_STYLES = {
    "sup": "vertical-align:super",
    "sub": "vertical-align:sub",
    **dict.fromkeys(("del", "s", "strike"), "text-decoration:line-through"),
}
_ALIGNMENTS = {"super": "superscript", "sub": "subscript"}
_HIDING = {("display", "none"), ("visibility", "hidden"), ("mso-hide", "all")}
_COMMENT = re.compile(r"/\*.*?(\*/|$)|<!--|-->", re.DOTALL)


def as_text(data: bytes, name: str) -> str:
    """Of any kind but a Word file. Raises ValueError for one that is no text."""
    if data.startswith((b"{\\rtf", BOM_UTF8 + b"{\\rtf")):
        return "".join(runs.marked(rtf.pieces(data.removeprefix(BOM_UTF8))))
    encoding = ""
    if b"mime-version:" in data[:1000].lower():
        message = email.message_from_bytes(data, policy=email.policy.default)
        page = next((part for part in message.walk() if part.get_content_maintype() == "text"), message)
        content = page.get_payload(decode=True)
        if not isinstance(content, bytes):
            raise ValueError(f"{name} holds no page")
        data = content
        encoding = page.get_content_charset("")
    text = charsets.decoded(data, charsets.encoding_of(data, encoding))
    if "\0" in text:
        raise ValueError(f"{name} is not text")
    if name.endswith(".txt"):
        return text
    reader = _PageReader()
    reader.feed(text)
    reader.close()
    return "".join(runs.marked(reader.pieces))


class _PageReader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[tuple[str, runs.Look]] = []
        self._open = [("", runs.PLAIN)]
        self._counts: Counter[str] = Counter()
        self._rules: dict[str, dict[str, str]] = defaultdict(dict)  # By selector.

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == self._open[-1][0] and _CLOSED_BY_THE_NEXT.fullmatch(tag):
            self.handle_endtag(tag)
        if tag in ("td", "th"):
            self.pieces.append((" | ", runs.PLAIN))
        elif _BLOCKS.fullmatch(tag):
            self.pieces.append(("\n", runs.PLAIN))
        attributes = {name: value or "" for name, value in attrs}
        look = self._look(tag, attributes)
        if text := _in_attributes(tag, attributes):
            self.pieces.append((text, look))
        if not _EMPTY.fullmatch(tag):
            self._open.append((tag, look))
            self._counts[tag] += 1

    def handle_endtag(self, tag: str) -> None:
        while self._counts[tag]:
            closed, _look = self._open.pop()
            self._counts[closed] -= 1
            if closed == tag:
                break
        if tag == "title" or _BLOCKS.fullmatch(tag):
            self.pieces.append(("\n", runs.PLAIN))

    def handle_data(self, data: str) -> None:
        tag, look = self._open[-1]
        if tag == "style":
            for rule in _COMMENT.sub("", data).split("}"):
                selectors, _, declared = rule.partition("{")
                for selector in selectors.split(","):
                    self._rules[selector.strip()] |= _declarations(declared)
        elif tag != "script":
            self.pieces.append((runs.drawn(re.sub(r"\s+", " ", data), look.font), look))

    def _look(self, tag: str, attributes: dict[str, str]) -> runs.Look:
        """Of a style sheet, only the rules for a tag, a class or an id count."""
        outer = self._open[-1][1]
        style = {"font-family": attributes.get("face", outer.font)} | _declarations(_TAG_STYLES.get(tag, ""))
        classes = [f"{each}.{name}" for each in ("", tag) for name in attributes.get("class", "").split()]
        for selector in (tag, *classes, f"#{attributes.get('id', '')}"):
            style |= self._rules.get(selector, {})
        style |= _declarations(attributes.get("style", ""))
        return runs.look(
            style["font-family"].split(",")[0].strip(" '\"").title(),
            _ALIGNMENTS.get(style.get("vertical-align", ""), outer.alignment),
            outer.is_struck or "line-through" in style.get("text-decoration", ""),
            outer.is_hidden or "hidden" in attributes or not _HIDING.isdisjoint(style.items()),
        )


def _in_attributes(tag: str, attributes: dict[str, str]) -> str:
    """A picture's mark, a link's address, or the answer in a form's field."""
    match tag, attributes.get("type", "").lower():
        case "img", _:
            return runs.IMAGE
        case "a", _ if ":" in attributes.get("href", ""):
            return f"({attributes['href']}) "
        case "input", "checkbox" | "radio":
            return "☒" if "checked" in attributes else "☐"
        case "input", kind if kind not in ("hidden", "password"):
            return attributes.get("value", "")
    return ""


def _declarations(style: str) -> dict[str, str]:
    pairs = (each.partition(":") for each in style.lower().replace("!important", "").split(";"))
    return {name.strip(): value.strip() for name, _, value in pairs}
