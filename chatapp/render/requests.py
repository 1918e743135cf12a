"""A request's body in sections, each marked by how it differs from the request before."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.utils.translation import gettext as _

from chatapp.claude import diagnostics
from chatapp.claude.blocks import Json, indented
from chatapp.render.transcript import previews
from chatapp.render.usage import count
from chatapp.runs import situation

LONGEST_STRING = 20_000
_OWN_SECTION = ("system", "tools", "messages")


@dataclass(frozen=True)
class Shown:
    """A value as JSON. Its page serves the whole at `?whole=<name>`."""

    name: str
    value: Any

    @property
    def whole(self) -> str:
        return indented(self.value)

    @cached_property
    def text(self) -> str:
        return indented(_clipped(self.value))

    @property
    def is_clipped(self) -> bool:
        return bool(_clipped(self.value) != self.value)


@dataclass(frozen=True)
class Section:
    title: str
    shown: Shown
    change: str  # "new", "changed", or "" for as before.

    @property
    def preview(self) -> str:
        match self.shown.value:
            case {"role": _, "content": list(blocks)}:
                return previews.of_blocks([each for each in blocks if not situation.is_told_by(each)])
            case {"role": _, "content": content} | (str() | list() as content):
                return previews.of_blocks(content)
            case other:
                return previews.line(indented(other))


def sections(body: Json, previous: Json | None) -> list[Section]:
    before = _compared(previous) if previous else {}
    now = _compared(body)
    found = []
    for number, (title, value) in enumerate(_parts(body).items()):
        if title not in before:
            change = "new"
        elif before[title] != now[title]:
            change = "changed"
        else:
            change = ""
        found.append(Section(title, Shown(str(number), value), change))
    return found


def cache_miss(details: Json) -> str:
    """Why the prompt cache missed, if the API said so in these details of a model call."""
    miss = diagnostics.cache_miss(details)
    if not miss:
        return ""
    words = {
        "model_changed": _("Cache miss: the model changed"),
        "system_changed": _("Cache miss: the system prompt changed"),
        "tools_changed": _("Cache miss: the tools changed"),
        "messages_changed": _("Cache miss: an earlier message changed"),
        "previous_message_not_found": _("No cache diagnosis: the API has no record of the request before"),
        "unavailable": _("No cache diagnosis: the API couldn't make one"),
    }.get(miss.reason, _("Cache miss: %s") % miss.reason)
    if miss.tokens is None:
        return words
    return _("%(reason)s (about %(tokens)s tokens missed)") % {"reason": words, "tokens": count(miss.tokens)}


def _compared(body: Json) -> dict[str, Any]:
    """Each request names another one in its diagnostics, which is no change to what Claude reads."""
    return _parts(_unmarked({key: value for key, value in body.items() if key != diagnostics.FIELD}))


def _parts(body: Json) -> dict[str, Any]:
    parts = {_("parameters"): {key: value for key, value in body.items() if key not in _OWN_SECTION}}
    parts |= {key: body[key] for key in ("system", "tools") if key in body}
    return parts | {f"messages[{n}] {message['role']}": message for n, message in enumerate(body["messages"])}


def _unmarked(value: Any) -> Any:
    """Cache markers move with every request, and change nothing that Claude reads."""
    if isinstance(value, dict):
        return {name: _unmarked(item) for name, item in value.items() if name != "cache_control"}
    if isinstance(value, list):
        return [_unmarked(item) for item in value]
    return value


def _clipped(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _clipped(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_clipped(item) for item in value]
    keep = 200 if key in ("data", "bytes", "encrypted_content") else LONGEST_STRING
    if isinstance(value, str) and len(value) > max(keep, 2_000):
        return value[:keep] + _("… [clipped here, from %s characters]") % count(len(value))
    return value
