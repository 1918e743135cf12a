"""Finding formulas among prices and shell variables, and showing each one with its source."""

import re

from django.utils.html import format_html
from django.utils.safestring import mark_safe
from django.utils.translation import gettext as _

from chatapp.render.markdown.mathml import mathml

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
