"""Drawing a Mermaid diagram as SVG.

The layout is native code that nothing can interrupt, so only a child process imports this module.
"""

import re
from xml.etree import ElementTree

import mmdr

MOST_BYTES = 2**20
LARGEST_SIDE = 20_000  # In pixels.
_SVG = "http://www.w3.org/2000/svg"
# Inside an image, this query follows the page's colour scheme. Inverting suits a diagram's own colours too.
_THEMES = (
    ":root{background:#fff}"
    "@media (prefers-color-scheme:dark){:root{filter:invert(.87) hue-rotate(180deg);background:none}}"
)
# The marks around a flowchart's labels, the longer ones first.
_SHAPES = ["((( )))", "([ ])", "[[ ]]", "[( )]", "(( ))", "{{ }}", "[/ /]", "[ ]", "{ }", "( )", "| |"]
_PAIRS = r"\((?:[^()\n]|\([^()\n]*\))*\)|\[[^[\]\n]*\]"  # As in f(g(x)) or rows[0].
_TEXT = rf"(?:[^()[\]\n]|{_PAIRS})+?"
_QUOTED = '"[^"]*"'
# These have brackets of their own: a comment, a node's settings, a style, and words after a blank.
_NO_LABELS = [_QUOTED, "%%.*", r"@\{[^}\n]*\}", r"(?m:^[ \t]*(?:style|classDef|linkStyle|click) .*)", r" \("]


def _label_pattern(shape: str) -> str:
    opening, closing = map(re.escape, shape.split())
    return f"({opening})({_QUOTED}|{_TEXT})({closing})"


_LABEL = re.compile("|".join([*_NO_LABELS, *map(_label_pattern, _SHAPES)]))


def _svg(source: str) -> str:
    """Mermaid takes brackets in a label only between quotes, and quotes only as #quot;. Claude forgets."""
    try:
        return mmdr.render(source).svg()
    except ValueError:
        return mmdr.render(_LABEL.sub(_quoted, source)).svg()


def _quoted(label: re.Match[str]) -> str:
    if not any(label.groups()):
        return label[0]
    opening, text, closing = filter(None, label.groups())
    if text.startswith('"') and text.endswith('"'):
        text = text[1:-1]
    text = text.replace('\\"', '"').replace('"', "#quot;")
    return f'{opening}"{text}"{closing}'


def draw(source: str) -> bytes | None:
    """None if the source is wrong, or the diagram is too large to show."""
    try:
        svg = _svg(source)
    except ValueError:
        return None
    ElementTree.register_namespace("", _SVG)
    root = ElementTree.fromstring(svg)
    width, height = map(float, root.attrib["viewBox"].split()[2:])
    if not (0 < width <= LARGEST_SIDE and 0 < height <= LARGEST_SIDE):
        return None
    root.attrib.pop("style", None)
    root.attrib |= {"width": f"{width:.0f}", "height": f"{height:.0f}"}
    ElementTree.SubElement(root, f"{{{_SVG}}}style").text = _THEMES
    data = ElementTree.tostring(root, encoding="unicode").encode()
    if len(data) > MOST_BYTES:
        return None
    return data
