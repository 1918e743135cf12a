"""A web page, an RTF file or another document inside a Word file, which Word merges in when it opens it."""

import email
import email.policy
import re
from html.parser import HTMLParser

import anydoc

from chatapp.claude import charsets
from chatapp.claude.office import runs

_BLOCKS = re.compile("p|div|br|li|tr|h[1-6]|table|pre|blockquote|dt|dd|section|article|caption")
_ALIGNMENTS = {"sup": "superscript", "sub": "subscript"}


def as_text(data: bytes, name: str) -> str:
    """Of any kind but a Word file. Raises ValueError for one that is no text."""
    if data.startswith(b"{\\rtf"):
        return anydoc.to_markdown_bytes(data, "rtf", ocr="reject")
    encoding = ""
    if b"mime-version:" in data[:1000].lower():
        message = email.message_from_bytes(data, policy=email.policy.default)
        page = next((part for part in message.walk() if part.get_content_maintype() == "text"), message)
        content = page.get_payload(decode=True)
        if not isinstance(content, bytes):
            raise ValueError(f"{name} holds no page")
        data, encoding = content, page.get_content_charset("")
    text = charsets.decoded(data, charsets.encoding_of(data, encoding))
    if "\0" in text:
        raise ValueError(f"{name} is not text")
    if name.endswith(".txt"):
        return text
    reader = _PageReader()
    reader.feed(text)
    reader.close()
    return "".join(reader.pieces)


class _PageReader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._inside = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in ("style", "script", *_ALIGNMENTS):
            self._inside = tag
        elif tag in ("td", "th"):
            self.pieces.append(" | ")
        elif _BLOCKS.fullmatch(tag):
            self.pieces.append("\n")

    def handle_endtag(self, tag: str) -> None:
        if tag == self._inside:
            self._inside = ""
        elif tag == "title" or _BLOCKS.fullmatch(tag):
            self.pieces.append("\n")

    def handle_data(self, data: str) -> None:
        if self._inside not in ("style", "script"):
            self.pieces.append(runs.shifted(re.sub(r"\s+", " ", data), _ALIGNMENTS.get(self._inside)))
