"""A Word document as Markdown. What the converter would drop is first rewritten as plain text."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from xml.etree.ElementTree import Element

import anydoc

from chatapp.files.office import chunks, runs
from chatapp.files.office.package import Converted, Package, attribute, like, namespace_of, parents_of, tag_of
from chatapp.files.office.passages import words

_TEXT_PARTS = re.compile(r"word/(document|header|footer|footnotes|endnotes|comments)\d*\.xml")
_MARGINS = re.compile(r"word/(header|footer)\d*\.xml")
_NOTES = re.compile(r"word/(foot|end)notes\.xml")
_COMMENTS = re.compile(r"word/comments\d*\.xml")
_STYLES = "word/styles.xml"
_REPLACED = {
    *("ins", "del", "moveFrom", "sdt", "customXml", "smartTag"),
    *("altChunk", "pict", "drawing", "object", "ruby"),
}
_MEANINGFUL = {"vanish", "vertAlign", "rStyle", "strike", "dstrike", "position"}
_LEAST_SHIFT = 2  # In half-points. Files that were made from PDFs move ordinary words by one.
_HEIGHT = re.compile(r"(-?\d+(?:\.\d+)?)(pt)?")
_OFF = ("0", "false", "off")
_NOT_IN_XML = re.compile("[\0-\x08\x0e-\x1f\ufffe\uffff]")
# Fields that show their own code, and have no result.
_TEXT_FIELD = re.compile(r"\s*(?:(?:MACRO|GOTO)BUTTON\s+\S+|(?=EQ\s))(.*)", re.IGNORECASE)


def convert(package: Package) -> Converted:
    converted = Converted()
    rewriter = _Rewriter(package, converted)
    for name in filter(_TEXT_PARTS.fullmatch, package.names):
        rewriter.rewrite(name)
    # "reject" is what keeps the file from the library's hosted service.
    body = anydoc.to_markdown_bytes(package.packed(), "docx", ocr="reject")
    converted.text = "\n\n".join([body.rstrip(), *_asides(package)]).strip()
    return converted


def _asides(package: Package) -> Iterator[str]:
    for name in package.names:
        if margin := _MARGINS.fullmatch(name):
            if text := words(package.tree(name)):
                yield f"Page {margin[1]}: {text}"
        elif _NOTES.fullmatch(name):
            for note in package.tree(name):
                if attribute(note, "type") not in (None, "normal") and words(note):
                    yield f"Beside the notes: {words(note)}"  # Such as "continued on the next page".
        elif _COMMENTS.fullmatch(name):
            for comment in package.tree(name):
                author = attribute(comment, "author")
                text = words(comment)
                if text:
                    yield f"Comment by {author}: {text}" if author else f"Comment: {text}"


class _Rewriter:
    def __init__(self, package: Package, converted: Converted) -> None:
        self._package = package
        self._converted = converted
        styles = []
        if _STYLES in package.names:
            styles = package.tree(_STYLES).findall("{*}style")
        self._styles = {attribute(style, "styleId"): style for style in styles}
        self._formats = {id_: _take_format(style.find("{*}rPr")) for id_, style in self._styles.items()}
        self._of_style = cache(self._look_up_style)

    def rewrite(self, name: str) -> None:
        root = self._package.tree(name)
        for parent in parents_of(root, _REPLACED):
            parent[:] = [new for child in parent for new in self._in_place_of(child, name)]
        w = namespace_of(root)
        of_tables: dict[Element, dict[str, str]] = {}
        for table in root.iter(f"{w}tbl"):
            style = attribute(table.find(f"{w}tblPr/{w}tblStyle"), "val")
            of_tables |= dict.fromkeys(table.iter(f"{w}p"), self._of_style(style))
        for paragraph in root.iter(f"{w}p"):
            self._rewrite_runs(paragraph, w, of_tables.get(paragraph, {}))

    def _in_place_of(self, element: Element, part: str) -> list[Element]:
        tag = tag_of(element)
        if tag in ("ins", "del", "moveFrom"):
            self._converted.caveats.add("Tracked changes are shown as if accepted.")
        match tag:
            case "del" | "moveFrom" if element.find(".//{*}r") is not None:
                return []
            case "sdt":  # A content control. The converter drops those around rows and cells.
                return element.findall("{*}sdtContent/*")
            case "customXml" | "smartTag":
                return [child for child in element if not child.tag.endswith("Pr")]
            case "pict" | "drawing" | "object":  # Spaces keep its description from running into a word.
                return [like(element, "t", " "), element, like(element, "t", f" {_take_word_art(element)}")]
            case "ruby":  # The small letters that say how a word is read.
                word = "".join(map(words, element.findall("{*}rubyBase")))
                reading = "".join(map(words, element.findall("{*}rt")))
                return [like(element, "t", f"{word}({reading})")]
            case "altChunk":
                return self._chunk(element, part)
        return [element]

    def _chunk(self, element: Element, part: str) -> list[Element]:
        try:
            name = self._package.links(part)[attribute(element, "id") or ""]
            data = self._package.read(name)
            if data.startswith(b"PK"):
                text = self._inner_document(Package(data))
            else:
                text = chunks.as_text(data, name)
        except (LookupError, ValueError, anydoc.ConvertError):
            self._converted.unread += 1
            return []
        lines = _NOT_IN_XML.sub("", text).splitlines()
        return [_paragraph(element, line.strip()) for line in lines if line.strip()]

    def _inner_document(self, package: Package) -> str:
        """Its words without their layout, since no check would see what a converter dropped of it."""
        rewriter = _Rewriter(package, self._converted)
        names = list(filter(_TEXT_PARTS.fullmatch, package.names))
        for name in names:
            rewriter.rewrite(name)
        return "\n".join(words(package.tree(name)) for name in names)

    def _rewrite_runs(self, paragraph: Element, w: str, of_table: dict[str, str]) -> None:
        inherited = of_table
        properties = paragraph.find(f"{w}pPr")
        if properties is not None:
            inherited = of_table | self._of_style(attribute(properties.find(f"{w}pStyle"), "val"))
        looks = {}
        heights = {}
        for run in _runs_of(paragraph):
            found = self._format_of(run.find(f"{w}rPr"), inherited)
            looks[run] = _look_of(found)
            if "position" in found:
                heights[run] = _half_points(found["position"])
            for child in run:
                text = _text_of(child, found)
                if text is not None:
                    child.tag = f"{namespace_of(child)}t"
                    child.text = text
        if list(paragraph.iter(f"{w}fldChar")):
            _show_fields(looks)
        if heights:
            _shift(looks, heights)
        if set(looks.values()) != {runs.PLAIN}:
            runs.mark([(text, look) for run, look in looks.items() for text in _texts_in(run, look)])

    def _format_of(self, properties: Element | None, inherited: dict[str, str]) -> dict[str, str]:
        own = _take_format(properties)
        return inherited | self._of_style(own.get("rStyle")) | own

    def _look_up_style(self, id_: str | None) -> dict[str, str]:
        found: dict[str, str] = {}
        seen = set()
        while id_ and id_ in self._styles and id_ not in seen:
            seen.add(id_)
            found = self._formats[id_] | found
            id_ = attribute(self._styles[id_].find("{*}basedOn"), "val")
        return found


def _take_format(properties: Element | None) -> dict[str, str]:
    """Only what changes the meaning of a run's text. A strike goes, or the converter would mark it again."""
    if properties is None:
        return {}
    found = {}
    for each in list(properties):
        tag = tag_of(each)
        if tag in _MEANINGFUL:
            found[tag] = attribute(each, "val") or "1"
            if tag.endswith("strike"):
                properties.remove(each)
        elif tag == "rFonts":
            for letters in ("ascii", "hAnsi"):
                if font := attribute(each, letters) or attribute(each, f"{letters}Theme"):
                    found[letters] = font
    return found


def _look_of(found: dict[str, str]) -> runs.Look:
    if _MEANINGFUL.isdisjoint(found):
        return runs.PLAIN
    switched_on = {name for name, value in found.items() if value not in _OFF}
    is_struck = "strike" in switched_on or "dstrike" in switched_on
    return runs.look("", found.get("vertAlign"), is_struck, "vanish" in switched_on)


def _half_points(position: str) -> float:
    height = _HEIGHT.fullmatch(position)
    if not height:
        return 0
    return float(height[1]) * (2 if height[2] else 1)


def _shift(looks: dict[Element, runs.Look], heights: dict[Element, float]) -> None:
    """Word's "Position: Raised" counts only against the rest of the paragraph. A drop cap is all lowered."""
    of_words = {run: heights.get(run, 0) for run in looks if run.findtext("{*}t", "").strip()}
    levels = list(of_words.values())
    baseline = levels[0] if levels and 0 not in levels else 0
    for run, height in of_words.items():
        rise = height - baseline
        if abs(rise) >= _LEAST_SHIFT and not looks[run].alignment:
            looks[run] = looks[run]._replace(alignment="superscript" if rise > 0 else "subscript")


def _runs_of(parent: Element) -> Iterator[Element]:
    """Not those of a text box, which has paragraphs of its own."""
    for child in parent:
        if tag_of(child) == "r":
            yield child
        elif len(child) and not child.tag.endswith("Pr"):
            yield from _runs_of(child)


def _texts_in(run: Element, look: runs.Look) -> Iterable[Element]:
    """A hidden run hides its text box too."""
    if look.is_hidden:
        return run.iterfind(".//{*}t")
    return [child for child in run if tag_of(child) == "t"]


def _text_of(element: Element, found: dict[str, str]) -> str | None:
    """None for what needs no rewriting. A run has one font for ASCII, and another for the rest."""
    font = found.get("ascii", "")
    other = found.get("hAnsi", "")
    match tag_of(element):
        case "t" if runs.draws_symbols(font) or runs.draws_symbols(other):
            return "".join(
                runs.drawn(each, font if each.isascii() else other or font, font)
                for each in element.text or ""
            )
        case "sym":
            return runs.symbol(
                int(attribute(element, "char") or "FFFD", 16), attribute(element, "font") or font
            )
        case "noBreakHyphen":
            return "-"
    return None


def _show_fields(own: Iterable[Element]) -> None:
    """Writes out what Word draws from a field's code or settings: a tick, a chosen entry, a symbol."""
    open_fields: list[tuple[Element, Element, list[str]]] = []  # Each one's first run, its start, its code.
    for run in own:
        for child in list(run):
            kind = attribute(child, "fldCharType")
            if kind == "begin":
                open_fields.append((run, child, []))
            elif open_fields and tag_of(child) == "instrText":
                open_fields[-1][2].append(child.text or "")
            elif open_fields and kind == "end":
                first, start, code = open_fields.pop()
                if shown := _shown_for(start, "".join(code)):
                    first.insert(list(first).index(start), like(first, "t", shown))


def _shown_for(start: Element, code: str) -> str:
    box = start.find("{*}ffData/{*}checkBox")
    menu = start.find("{*}ffData/{*}ddList")
    if box is not None:
        states = [*box.findall("{*}checked"), *box.findall("{*}default")]
        if states and attribute(states[0], "val") not in _OFF:
            return "☒"
        return "☐"
    if menu is not None:
        chosen = attribute(menu.find("{*}result"), "val") or attribute(menu.find("{*}default"), "val") or "0"
        entries = {str(index): each for index, each in enumerate(menu.findall("{*}listEntry"))}
        return attribute(entries.get(chosen), "val") or ""
    text = _TEXT_FIELD.match(code)
    return text[1].strip() if text else runs.symbol_of_field(code)


def _take_word_art(picture: Element) -> str:
    """Its words, like a watermark's, are an attribute of a shape."""
    return "".join(f"{shape.attrib.pop('string')} " for shape in picture.iterfind(".//{*}textpath[@string]"))


def _paragraph(neighbour: Element, text: str) -> Element:
    paragraph = like(neighbour, "p")
    run = like(neighbour, "r")
    run.append(like(neighbour, "t", text))
    paragraph.append(run)
    return paragraph
