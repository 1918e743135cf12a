"""The text in any of Office's XML, found with no knowledge of what it stands in."""

from xml.etree.ElementTree import Element

from chatapp.files.office.package import tag_of

EQUATION = "⟦equation⟧ "
_TEXT = {"t", "text"}
_SPACES = {"tab", "ptab", "br", "cr"}
_RUNS = {"r", "fld", "hyperlink", "ins", "moveTo", "smartTag", "fldSimple", "sdt", "sdtContent", "bdo", "dir"}
_END = "\0"


def passages(element: Element) -> list[str]:
    """Each is a paragraph, a cell, or a stretch of one between two things that are not its text."""
    return [each.strip() for each in _text_in(element).split(_END) if each.strip()]


def words(element: Element) -> str:
    return "\n".join(passages(element))


def _text_in(element: Element) -> str:
    tag = tag_of(element)
    if tag.endswith("Pr") or tag == "rPh":  # Properties, and what was typed to get a Japanese word.
        return ""
    if tag in _SPACES:
        return " "
    if tag in _TEXT and not len(element):
        return element.text or ""
    if not len(element):
        return ""
    inside = "".join(map(_text_in, element))
    if tag == "oMath":
        terms = inside.replace(_END, " ").split()
        return f"{_END}{EQUATION}${' '.join(terms)}${_END}" if terms else _END
    return inside if tag in _RUNS else f"{_END}{inside}{_END}"
