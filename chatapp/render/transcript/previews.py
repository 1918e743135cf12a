"""One line that stands for a longer value: a call's input or result, or a message of a request."""

import json
import re
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from chatapp.claude.blocks import Json, short_id, to_json
from chatapp.models import ToolCall
from chatapp.render.usage import count
from tools.text import shorten

LENGTH = 140
# A JSON string, which the end of a clipped text may cut short, or the punctuation between values.
_PIECE = re.compile(r'"((?:[^"\\]|\\.)*)"?|\s*([:,])\s*', re.DOTALL)
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\(.)")
_OPENS_JSON = re.compile(r'\{\s*"|\[\s*[\[{"]')


def line(text: str) -> str:
    """`{"city":"Huế","days":3}` gives `city: Huế, days: 3`. It reads only the start, so JSON may be cut."""
    text = text.lstrip()[: 4 * LENGTH].rstrip()
    if _OPENS_JSON.match(text):
        if text[0] == "{" and "}\n{" not in text:
            text = text[1:].removesuffix("}")
        text = _PIECE.sub(lambda m: f"{m[2]} " if m[2] else _ESCAPE.sub(_unescaped, m[1]) or '""', text)
    return shorten(" ".join(text.split()), LENGTH)


def of_input(text: str) -> str:
    return "" if text == "{}" else line(text)


def of_result(call: ToolCall) -> str:
    """What it handed to the user, or else the start of what Claude got."""
    said = [_of_output(output) for output in call.outputs]
    if call.sources:
        titles = ", ".join(dict.fromkeys(source["title"] for source in call.sources[:20]))
        said.append(
            ngettext("%d source", "%d sources", len(call.sources)) % len(call.sources) + f": {titles}"
        )
    if call.images and not said:
        said = [ngettext("%d image", "%d images", len(call.images)) % len(call.images)]
    return shorten(" · ".join(said), LENGTH) or line(call.head)


def of_blocks(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return line(content)
    return line(" · ".join(map(_of_block, content[:20])))


def last_line(text: str) -> str:
    """Of a long line its end, because that is where a narration says what comes next."""
    last = text[-4 * LENGTH :].strip().rpartition("\n")[2]
    if len(last) <= 2 * LENGTH:
        return last
    return "…" + last[-2 * LENGTH :].split(" ", 1)[-1]


def _unescaped(escape: re.Match[str]) -> str:
    if escape[1]:
        return " " if escape[1] in "bfnrt" else escape[1]
    text: str = json.loads(f'"{escape[0]}"')
    return text if text.isprintable() else escape[0]


def _of_output(output: Json) -> str:
    if output["type"] == "table":
        return ngettext("table, %s row", "table, %s rows", output["count"]) % count(output["count"])
    return _("file, %s") % str(output["name"])


def _of_block(block: Any) -> str:
    match block:
        case {"type": "text", "text": str(text)}:
            return line(text)
        case {"name": name, "id": str(id_)}:
            return f"{name} {short_id(id_)}"
        case {"type": kind, "tool_use_id": str(id_)}:
            return f"{kind} {short_id(id_)}"
        case {"name": name} | {"type": name}:
            return str(name)
    return line(to_json(block))
