"""A Word document or a presentation as Markdown, with what the converter would drop without a word."""

import io
import re
from collections.abc import Iterator
from typing import Literal
from xml.etree.ElementTree import Element, fromstring
from xml.parsers import expat
from zipfile import ZipFile

import anydoc

_TEXT_PARTS = re.compile(r"(word|ppt/slides|ppt/notesSlides)/\w+\.xml")
_MARGINS = re.compile(r"word/(header|footer)\d*\.xml")
_COMMENTS = re.compile(r"word/comments\d*\.xml|ppt/comments/\w+\.xml")
_CAVEATS = {
    "Tracked changes are shown as if accepted.": re.compile(rb"<w:(ins|del|moveFrom) "),
    "Raised and lowered text is set on the line, so 10³ may read as 103.": re.compile(
        rb'<w:vertAlign w:val="su|<a:rPr [^>]*baseline="-?[1-9]'
    ),
    "Text that the document hides is included.": re.compile(rb"<w:vanish ?/>"),
    "A slide's notes follow it as a quotation.": re.compile(rb"<p:notes "),
}
_SHAPES = re.compile(rb"<p:spTree\b[^>]*>")
_LABEL = b"<p:sp><p:txBody><a:p><a:r><a:t>(Slide %d%s)</a:t></a:r></a:p></p:txBody></p:sp>"
_LABELS = re.compile(r"\(Slide \d+(, hidden)?\)")


def as_text(archive: ZipFile, data: bytes, kind: Literal["docx", "pptx"]) -> str:
    """Blank if the file holds no text. Raises MemoryError for one that is past the converter's limits."""
    caveats: set[str] = set()
    for xml in map(archive.read, filter(_TEXT_PARTS.fullmatch, archive.namelist())):
        expat.ParserCreate().Parse(xml, True)  # The converter would pass over bad XML.
        caveats.update(f"[{caveat}]" for caveat, sign in _CAVEATS.items() if sign.search(xml))
    if kind == "pptx" and not any(name.startswith("ppt/slides/") for name in archive.namelist()):
        return ""
    try:
        # "reject" is what keeps the file from the library's hosted service.
        body = anydoc.to_markdown_bytes(_numbered(archive) if kind == "pptx" else data, kind, ocr="reject")
    except anydoc.ResourceLimitError as error:
        raise MemoryError from error
    asides = list(dict.fromkeys(_asides(archive)))
    if not (asides or _LABELS.sub("", body).strip()):
        return ""
    return "\n\n".join([*sorted(caveats), body.rstrip(), *asides]) + "\n"


def _numbered(archive: ZipFile) -> bytes:
    """The presentation with its number written on each slide. The converter runs slides together."""
    links = fromstring(archive.read("ppt/_rels/presentation.xml.rels"))
    targets = {link.get("Id"): link.attrib["Target"] for link in links}
    listed, slides = fromstring(archive.read("ppt/presentation.xml")).iterfind("{*}sldIdLst/{*}sldId"), {}
    for number, slide in enumerate(listed, 1):
        target = targets[next(value for key, value in slide.items() if key.endswith("}id"))]
        name = target[1:] if target.startswith("/") else f"ppt/{target}"
        xml = archive.read(name)
        label = _LABEL % (number, b", hidden" if fromstring(xml).get("show") in ("0", "false") else b"")
        slides[name] = _SHAPES.sub(rb"\g<0>" + label, xml, count=1) if b"xmlns:a=" in xml else xml
    with ZipFile(file := io.BytesIO(), "w") as copy:
        for name in archive.namelist():
            copy.writestr(name, slides.get(name) or archive.read(name))
    return file.getvalue()


def _asides(archive: ZipFile) -> Iterator[str]:
    """Headers, footers and comments."""
    for name in archive.namelist():
        if margin := _MARGINS.fullmatch(name):
            if words := _words(fromstring(archive.read(name))):
                yield f"Page {margin[1]}: {words}"
        elif _COMMENTS.fullmatch(name):
            for comment in fromstring(archive.read(name)):
                author = next(
                    (f" by {value}" for key, value in comment.items() if key.endswith("}author")), ""
                )
                if words := _words(comment) or comment.findtext("{*}text", ""):
                    yield f"Comment{author}: {words}"


def _words(element: Element) -> str:
    breaks = {"p": "\n", "br": "\n", "tab": "\t"}
    tagged = ((each.tag.rpartition("}")[2], each.text or "") for each in element.iter())
    return "".join(text if tag == "t" else breaks.get(tag, "") for tag, text in tagged).strip()
