"""The text in any of Office's XML, found with no knowledge of what it stands in."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from chatapp.claude.office.package import tag_of

EQUATION = "⟦equation⟧ "
_TEXT = {"t", "text"}
_SPACES = {"tab", "ptab", "br", "cr"}
_RUNS = {"r", "fld", "hyperlink", "ins", "moveTo", "smartTag", "fldSimple", "sdt", "sdtContent", "bdo", "dir"}
_END = "\0"


def passages(element: Element) -> list[str]:
    """Each is a paragraph, a cell, or a stretch of one between two things that are not its text."""
    return [each.strip() for each in "".join(_pieces(element)).split(_END) if each.strip()]


def words(element: Element) -> str:
    return "\n".join(passages(element))


def _pieces(element: Element) -> Iterator[str]:
    tag = tag_of(element)
    if tag.endswith("Pr") or tag == "rPh":  # Properties, and what was typed to get a Japanese word.
        return
    if tag in _SPACES:
        yield " "
    elif tag == "oMath":
        terms = " ".join("".join(piece for child in element for piece in _pieces(child)).split(_END)).split()
        yield f"{_END}{EQUATION}${' '.join(terms)}${_END}" if terms else _END
    elif tag in _TEXT and not len(element):
        yield element.text or ""
    elif tag in _RUNS:
        for child in element:
            yield from _pieces(child)
    elif len(element):
        yield _END
        for child in element:
            yield from _pieces(child)
        yield _END
