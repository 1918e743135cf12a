"""The child process that draws one Mermaid diagram: source on standard input, SVG on standard output.

The layout is native code that nothing can interrupt, so it never runs in the server. This file is run by
its path, and imports nothing of Tooltrail's.
"""

import os
import sys
from xml.etree import ElementTree

import mmdr

MOST_MEMORY = 2**30
LARGEST_SIDE = 20_000  # In pixels.
_SVG = "http://www.w3.org/2000/svg"
# Inside an image, this query follows the page's colour scheme. Inverting suits a diagram's own colours too.
_THEMES = (
    ":root{background:#fff}"
    "@media (prefers-color-scheme:dark){:root{filter:invert(.87) hue-rotate(180deg);background:none}}"
)


def draw(source: str) -> bytes:
    ElementTree.register_namespace("", _SVG)
    root = ElementTree.fromstring(mmdr.render(source).svg())
    width, height = map(float, root.attrib["viewBox"].split()[2:])
    if not (0 < width <= LARGEST_SIDE and 0 < height <= LARGEST_SIDE):
        raise ValueError("The diagram is too large to show.")
    root.attrib.pop("style", None)
    root.attrib |= {"width": f"{width:.0f}", "height": f"{height:.0f}"}
    ElementTree.SubElement(root, f"{{{_SVG}}}style").text = _THEMES
    return ElementTree.tostring(root, encoding="unicode").encode()


if __name__ == "__main__":
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))  # In case the server dies before it can end this.
    if sys.platform != "win32":
        os.nice(10)
    sys.stdout.buffer.write(draw(sys.stdin.buffer.read().decode()))
