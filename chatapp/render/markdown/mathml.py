"""TeX to MathML that needs no inline style, within limits that keep the converter from crashing."""

import html
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from xml.etree import ElementTree

from math_core import LatexError, LatexToMathML

LONGEST_FORMULA = 4_000
DEEPEST = 40  # In elements.
LARGEST_EM = 20
# The converter recurses with no limit, at a few KB a level, and a full stack ends the whole process.
# So all but a short formula is converted on a thread whose stack holds a level for each character.
_SHORT, _STACK_BYTES = 80, 64 * 2**20
_STACK_SIZE_LOCK = threading.Lock()

# A formula's own macros are refused, because 1,000 characters of them can expand to 8 MB.
_DEFINITION = re.compile(r"\\(?:[gex]?def|(?:future)?let|[a-z]*command|Declare[A-Za-z]*)(?![A-Za-z])")
_CONVERTER = LatexToMathML(max_expansions=200, fancy_error=False, allow_unreliable_rendering=True)
_TAGS = re.compile(
    r"math|m(?:[ions]|text|row|space|frac|sqrt|root|style|padded|phantom|enclose|table|t[rd])"
    r"|m(?:sub|sup|subsup|under|over|underover|multiscripts|prescripts)|none|b|i|span|code"
)
_ATTRIBUTES = re.compile(
    r"display(?:style)?|scriptlevel|mathvariant|stretchy|symmetric|largeop|movablelimits|form|notation|class"
    r"|accent(?:under)?|[lr]space|(?:min|max)size|width|height|depth|voffset|linethickness|(?:column|row)span"
)
# The CSP blocks the converter's inline styles, so static/css/drawn.css has a class for each.
_CLASSES = {
    "text-align:left": "tex-left",
    "text-align:right": "tex-right",
    "padding-left:0": "tex-tight-left",
    "padding-right:0": "tex-tight-right",
    "padding-left:1em": "tex-gap",
    "width:100%": "tex-full",
    "width:50%": "tex-half",
    **{f"border-{side}": f"tex-rule-{side}" for side in ("top", "right", "bottom", "left")},
    "color": "tex-marked",
}
_ROW_GAP = re.compile(r"(\\\\)\[-?[\d.]+ ?[a-z]{2}\]")  # The converter would print the "[2pt]" after a row.
_NUMBERED = re.compile(r"\\begin\{(?:equation|align|gather|multline)\*?\}")  # Only these may hold a \tag.
_TAG = re.compile(r"\\tag\*?\{[^{}]*\}")
_ENTITY = re.compile(r"&\w+;")
_LENGTH = re.compile(r"-?([\d.]+)([a-z]+)")
_PER_EM = {"em": 1, "rem": 1, "ex": 2, "pt": 12, "px": 16, "mm": 4, "cm": 0.4}


@lru_cache(maxsize=512)
def mathml(tex: str, is_display: bool) -> str | None:
    """None if it is wrong, or over a limit."""
    if not tex or len(tex) > LONGEST_FORMULA or _DEFINITION.search(tex):
        return None
    tex = re.sub(r"(?<=\d)%", r"\\%", tex)  # TeX would take the rest of "50% of x" for a comment.
    tex = _ROW_GAP.sub(r"\1", tex)
    if is_display and "\\\\" in tex and "\\begin" not in tex and "\\substack" not in tex:
        tex = rf"\begin{{gathered}}{tex}\end{{gathered}}"  # Outside an environment, line breaks are dropped.
    if is_display and "\\tag" in tex and not _NUMBERED.search(tex):
        tags = "".join(_TAG.findall(tex))
        tex = rf"\begin{{equation}}{_TAG.sub('', tex)}{tags}\end{{equation}}"
    try:
        root = ElementTree.fromstring(_ENTITY.sub(_in_xml, _convert(tex, is_display)))
        _restrict(root, depth=0)
    except (LatexError, ElementTree.ParseError, ValueError):
        return None
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # Rust's, which can't be imported.
            raise
        return None
    return ElementTree.tostring(root, encoding="unicode", short_empty_elements=False)


def _in_xml(entity: re.Match[str]) -> str:
    """XML doesn't know HTML's names, such as &ApplyFunction;."""
    return html.escape(html.unescape(entity[0]))


def _convert(tex: str, is_display: bool) -> str:
    if len(tex) <= _SHORT:
        return _CONVERTER.convert_with_local_state(tex, displaystyle=is_display)
    with ThreadPoolExecutor(1) as thread:
        with _STACK_SIZE_LOCK:
            usual = threading.stack_size(_STACK_BYTES)
            try:
                converted = thread.submit(_CONVERTER.convert_with_local_state, tex, displaystyle=is_display)
            finally:
                threading.stack_size(usual)
        return converted.result()


def _restrict(element: ElementTree.Element, depth: int) -> None:
    if element.tag == "a":  # A reference to an equation. Its id would not be unique on the page.
        element.tag = "span"
    if depth > DEEPEST or not _TAGS.fullmatch(element.tag):
        raise ValueError("The formula is too deep, or holds an unknown element.")
    rules = element.get("style", "").replace(" ", "").split(";")
    classes = [_CLASSES.get(rule) or _CLASSES.get(rule.partition(":")[0]) for rule in rules]
    element.attrib = {name: value for name, value in element.items() if _ATTRIBUTES.fullmatch(name)}
    if any(classes):
        element.set("class", " ".join(filter(None, [element.get("class"), *classes])))
    for length in filter(None, map(_LENGTH.fullmatch, element.attrib.values())):
        if float(length[1]) > LARGEST_EM * _PER_EM.get(length[2], 0.15):
            raise ValueError("The formula would cover the page.")
    for child in element:
        _restrict(child, depth + 1)
