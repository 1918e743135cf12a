"""A presentation as Markdown. What the converter would drop is first rewritten as plain text."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement

import anydoc

from chatapp.files.office import runs
from chatapp.files.office.package import Converted, Package, attribute, like
from chatapp.files.office.passages import words

_MAIN = "ppt/presentation.xml"
_DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_TEXT_PARTS = re.compile(r"ppt/(slides|notesSlides)/[^/]+\.xml")
_MARGINS = ("ftr", "hdr", "dt", "sldNum")
LABELS = re.compile(r"\(Slide \d+(, hidden)?\)")


def convert(package: Package) -> Converted:
    converted = Converted()
    links = package.links(_MAIN)
    listed = package.tree(_MAIN).iterfind("{*}sldIdLst/{*}sldId")
    slides = [links[value] for each in listed for key, value in each.items() if key.endswith("}id")]
    if not slides:
        return converted
    for name in filter(_TEXT_PARTS.fullmatch, package.names):
        _rewrite(package.tree(name))
        if "/notesSlides/" in name and words(package.tree(name)):
            converted.caveats.add("A slide's notes follow it as a quotation.")
    for number, name in enumerate(slides, 1):
        is_hidden = package.tree(name).get("show") in ("0", "false")
        if is_hidden:
            converted.hidden.add("slides")
        _label(package.tree(name), f"(Slide {number}, hidden)" if is_hidden else f"(Slide {number})")
    # "reject" is what keeps the file from the library's hosted service.
    body = anydoc.to_markdown_bytes(package.packed(), "pptx", ocr="reject")
    converted.text = "\n\n".join([body.rstrip(), *_comments(package, slides), *_backgrounds(package, slides)])
    return converted


def _rewrite(slide: Element) -> None:
    for holder in slide.findall(".//{*}nvPr"):  # The converter drops these, unless they are plain boxes.
        holder[:] = [each for each in holder if each.get("type") not in _MARGINS]
    for paragraph in slide.findall(".//{*}p"):
        paragraph[:] = [each for each in paragraph if each.get("type") != "slidenum"]
    rewrite_runs(slide)
    for shape in slide.iterfind(".//{*}nvPr/../.."):
        if attribute(shape.find("*/{*}cNvPr"), "hidden") in ("1", "true"):
            runs.mark([(text, runs.Look(is_hidden=True)) for text in shape.iterfind(".//{*}t")])


def rewrite_runs(drawing: Element) -> None:
    """Of a slide, or of a workbook's text boxes, which are written alike."""
    for paragraph in drawing.iterfind(".//{*}p"):
        pieces = []
        for run in paragraph:
            for text in run.iterfind("{*}t"):
                font = attribute(run.find("{*}rPr/{*}latin"), "typeface") or ""
                symbol_font = attribute(run.find("{*}rPr/{*}sym"), "typeface") or ""
                text.text = runs.drawn(text.text or "", font, symbol_font)
                pieces.append((text, _take_look(run.find("{*}rPr"))))
        runs.mark(pieces)


def _take_look(properties: Element | None) -> runs.Look:
    """The strike goes, or the converter would mark it a second time."""
    if properties is None:
        return runs.PLAIN
    alignment = ""
    baseline = properties.get("baseline", "0")
    if baseline.strip("-0.%"):
        alignment = "subscript" if baseline.startswith("-") else "superscript"
    is_struck = properties.get("strike", "noStrike") != "noStrike"
    if is_struck:
        properties.set("strike", "noStrike")
    return runs.Look(alignment=alignment, is_struck=is_struck)


def _label(slide: Element, label: str) -> None:
    """The converter runs slides together."""
    shape = like(slide, "sp")
    body = like(slide, "txBody")
    shape.append(body)
    run = SubElement(SubElement(body, f"{_DRAWING}p"), f"{_DRAWING}r")
    SubElement(run, f"{_DRAWING}t").text = label
    for shapes in slide.iterfind("{*}cSld/{*}spTree"):
        shapes.insert(0, shape)


def _comments(package: Package, slides: list[str]) -> Iterator[str]:
    for number, slide in enumerate(slides, 1):
        for name in _linked(package, slide, "ppt/comments/"):
            rewrite_runs(package.tree(name))
            for text in filter(None, map(words, package.tree(name))):
                yield f"Comment on slide {number}: {text}"


def _backgrounds(package: Package, slides: list[str]) -> list[str]:
    """Text that slides show from their layouts and masters, such as "Confidential"."""
    layouts = {name for slide in slides for name in _linked(package, slide, "ppt/slideLayouts/")}
    masters = {name for layout in layouts for name in _linked(package, layout, "ppt/slideMasters/")}
    found = []
    for name in sorted(layouts | masters):
        rewrite_runs(package.tree(name))
        for shape in package.tree(name).iterfind(".//{*}sp"):
            if shape.find(".//{*}ph") is None and re.search(r"\w", words(shape)):
                found.append(f"On the background of slides: {words(shape)}")
    return list(dict.fromkeys(found))


def _linked(package: Package, part: str, folder: str) -> list[str]:
    return [name for name in package.links(part).values() if name.startswith(folder)]
