"""Finding formulas among prices and shell variables, and showing each one as MathML with its source."""

import html
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from xml.etree import ElementTree

from django.utils.html import format_html
from django.utils.safestring import mark_safe
from django.utils.translation import gettext as _
from math_core import LatexError, LatexToMathML

# No formula holds a blank line, a backtick or its own opening mark, so a failed search ends soon.
_LINE_BREAK = r"\n(?![ \t>]*+\n)"
_DOLLARS = rf"(?:[^$`\\\n]|\\.|\\(?=\n)|\$(?!\$)|{_LINE_BREAK})"
_BRACKETS = rf"(?:[^`\\\n]|\\[^][\n]|\\(?=\n)|{_LINE_BREAK})"
_ENVIRONMENT = r"\{(?:equation|align|gather|multline)\*?\}"
PATTERN = "|".join(
    [
        rf"(?<!\$)\$\${_DOLLARS}++\$\$(?!\$)",
        rf"\\\[{_BRACKETS}++\\\]",
        rf"(?:^\$\${_DOLLARS}*+|^\\\[{_BRACKETS}*+)\\?\Z",  # It is still being written.
        r"\\\((?:[^`\\\n]|\\[^()\n])++\\\)",
        rf"\\begin{_ENVIRONMENT}(?:(?!\\(?:begin|end){_ENVIRONMENT})[^`\n]|{_LINE_BREAK})++"
        rf"\\end{_ENVIRONMENT}",
        r"(?<![A-Za-z0-9$=])(?<!\s')\$(?!\s)(?:[^$`\\\n]|\\.)++(?<!\s)\$"
        r"(?:(?=th\b)|(?![A-Za-z0-9${]|_\w))",
    ]
)
_MARKS = {"$$": "$$", "\\[": "\\]", "\\(": "\\)", "$": "$"}
_TEX = re.compile(r"\\[A-Za-z{,]|[=^]|_[{\d]")
# What lies between two prices or variables: "$5 or 10$", "$HOME/$", "**$4** and **$".
_BETWEEN_PRICES = re.compile(r"^\d\S*+\s.*[^\W\d]{2}|^\W*+$|[/:,;(-]$|\*\*|[\u3000-\u9fff\uff00-\uffef]")
_WORDS = re.compile(r"[^\W\d]{3}")
_QUOTE_MARKS = re.compile(r"\n[ \t]*+>[ \t>]*+")

LONGEST_FORMULA = 4_000
DEEPEST = 40  # In elements.
LARGEST_EM = 20
# The converter recurses with no limit, at a few KB a level, and a full stack ends the whole process.
# So all but a short formula is converted on a thread whose stack holds a level for each character.
_SHORT = 80
_STACK_BYTES = 64 * 2**20
_STACK_SIZE_LOCK = threading.Lock()

# A formula's own macros are refused, because 1,000 characters of them can expand to 8 MB.
_DEFINITION = re.compile(r"\\(?:[gex]?def|(?:future)?let|[a-z]*command|Declare[A-Za-z]*)(?![A-Za-z])")
_CONVERTER = LatexToMathML(max_expansions=200, fancy_error=False, allow_unreliable_rendering=True)
_ELEMENTS = re.compile(
    r"math|m(?:[ions]|text|row|space|frac|sqrt|root|style|padded|phantom|enclose|table|t[rd])"
    r"|m(?:sub|sup|subsup|under|over|underover|multiscripts|prescripts)|none|b|i|span|code"
)
_ATTRIBUTES = re.compile(
    r"display(?:style)?|scriptlevel|mathvariant|stretchy|symmetric|largeop|movablelimits|form|notation|class"
    r"|accent(?:under)?|[lr]space|(?:min|max)size|width|height|depth|voffset|linethickness|(?:column|row)span"
)
# The CSP blocks the converter's inline styles, so static/tooltrail/css/drawn.css has a class for each.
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
_EQUATION_TAG = re.compile(r"\\tag\*?\{[^{}]*\}")
_ENTITY = re.compile(r"&\w+;")
_LENGTH = re.compile(r"-?([\d.]+)([a-z]+)")
_PER_EM = {"em": 1, "rem": 1, "ex": 2, "pt": 12, "px": 16, "mm": 4, "cm": 0.4}


def is_meant(source: str) -> bool:
    r"""Whether a match of `PATTERN` is maths. `\[1\]` is an escaped bracket, and `$5 or 10$` two prices."""
    opening, tex = _split(source)
    if _TEX.search(tex) or "\n" in tex or not tex:
        return True
    if opening == "\\[":
        return tex.startswith(" ") or bool(re.search(r"\w ?[+<>] ?\w", tex))
    if opening == "\\(":
        return not _WORDS.search(tex) or bool(re.search(r"[-+*/<>(_]", tex))
    if opening == "$$" and not _WORDS.search(tex):
        return any(map(str.isalnum, tex))
    return not _BETWEEN_PRICES.search(tex)


def is_display(source: str) -> bool:
    return source.startswith(("$$", "\\[", "\\begin"))


def show(source: str) -> str:
    """MathML, or else the source as code. A selection copies the source, and a screen reader skips it."""
    if _QUOTE_MARKS.match(source, max(0, source.rfind("\n"))):
        source = _QUOTE_MARKS.sub("\n", source)
    opening, tex = _split(source)
    is_closed = len(opening + tex) < len(source) or not opening
    drawn = mathml(tex.strip(), is_display(source)) if is_closed else None
    if drawn is None:
        return format_html('<code class="tex">{}</code>', source)
    if not is_display(source):
        return format_html(
            '<span class="formula">{}<span class="source" aria-hidden="true">{}</span></span>',
            mark_safe(drawn),
            source,
        )
    return format_html(
        '<div class="formula copyable"><div tabindex="0">{}</div><pre class="source" aria-hidden="true">{}'
        '</pre><button type="button" data-copy>{}</button></div>',
        mark_safe(drawn),
        source,
        _("Copy"),
    )


def _split(source: str) -> tuple[str, str]:
    """The opening mark, and the TeX between the marks. A bare environment has none."""
    opening = next((mark for mark in _MARKS if source.startswith(mark)), "")
    return opening, source.removeprefix(opening).removesuffix(_MARKS.get(opening, ""))


@lru_cache(maxsize=512)
def mathml(tex: str, is_display: bool) -> str | None:
    """MathML that needs no inline style. None if the TeX is wrong, or over a limit."""
    if not tex or len(tex) > LONGEST_FORMULA or _DEFINITION.search(tex):
        return None
    tex = re.sub(r"(?<=\d)%", r"\\%", tex)  # TeX would take the rest of "50% of x" for a comment.
    tex = _ROW_GAP.sub(r"\1", tex)
    if is_display and "\\\\" in tex and "\\begin" not in tex and "\\substack" not in tex:
        tex = rf"\begin{{gathered}}{tex}\end{{gathered}}"  # Outside an environment, line breaks are dropped.
    if is_display and "\\tag" in tex and not _NUMBERED.search(tex):
        tags = "".join(_EQUATION_TAG.findall(tex))
        tex = rf"\begin{{equation}}{_EQUATION_TAG.sub('', tex)}{tags}\end{{equation}}"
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
    if depth > DEEPEST or not _ELEMENTS.fullmatch(element.tag):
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
