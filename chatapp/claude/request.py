"""The body of a Messages request."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from chatapp.claude import citations
from chatapp.claude.blocks import HistoryMessage, Json, text_block, to_json

CACHE: Json = {"type": "ephemeral"}
LONG_CACHE: Json = {"type": "ephemeral", "ttl": "1h"}


@dataclass(frozen=True)
class Encoded:
    """A body, and the bytes that its provider's client sends for it. They are long, so they are made once."""

    body: Json
    data: bytes

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


def body(parameters: Json, system: str, tools: list[Json], history: Sequence[HistoryMessage]) -> Json:
    """Keys come in the SDK's order, so that `to_json` of this is exactly what it sends."""
    fields = {**parameters, "stream": True}
    marks = fields.pop("cache_marks", [])
    fields.pop("noted_at", None)
    summary = fields.pop("summary", None)
    control = fields.get("cache_control", CACHE)
    if "citations" in fields:
        history = citations.for_request(history, cites=fields.pop("citations") == citations.ON)
    history = introduced(history, fields.pop("about", None), fields.pop("situation", None))
    # Both are by depth. They give files to code execution's container, and tell of results that came late.
    for name in ("added_blocks", "notes"):
        added = fields.pop(name, None)
        if added:
            history = [each.holding(each.blocks + added.get(str(each.depth), [])) for each in history]
    if summary:
        fields.pop("cache_control", None)  # No later request begins as this one ends.
    messages = [
        {
            "role": message.role,
            "content": marked(message.blocks, control) if message.depth in marks else message.blocks,
        }
        for message in history
    ]
    if system:
        fields["system"] = marked([text_block(system)], control) if "system" in marks else system
    if tools:
        fields["tools"] = tools
    return {
        "max_tokens": fields.pop("max_tokens"),
        "messages": messages,
        "model": fields.pop("model"),
        **dict(sorted(fields.items())),
    }


def introduced(
    history: Sequence[HistoryMessage], about: str | None, situation: Json | None
) -> Sequence[HistoryMessage]:
    """With what Tooltrail says before the user does: what is open, who they are, and their date."""
    if situation:
        history = [_before_its_words(each, situation.get(str(each.depth), [])) for each in history]
    if about:
        history = [_before_its_words(history[0], [text_block(about)]), *history[1:]]
    return history


def _before_its_words(message: HistoryMessage, added: list[Json]) -> HistoryMessage:
    if not added:
        return message
    at = sum(block["type"] == "tool_result" for block in message.blocks)  # Those must come first.
    return message.holding([*message.blocks[:at], *added, *message.blocks[at:]])


def cache_marks(history: Sequence[HistoryMessage]) -> list[str | int]:
    """Where a request is marked for the prompt cache, besides its end: a parameter of `body`.

    The API writes to its cache only at a marker, and looks back only 20 blocks from one. So the system
    prompt is marked for other conversations, and the end of the request before for this one.
    """
    responses = [index for index, message in enumerate(history) if index and message.role == "assistant"]
    if not responses:
        return ["system"]
    return ["system", history[responses[-1] - 1].depth]


def marked(blocks: list[Json], control: Json) -> list[Json]:
    """All of a request's markers must be alike."""
    return [*blocks[:-1], {**blocks[-1], "cache_control": control}]


def digest(value: object) -> str:
    return hashlib.sha256(to_json(value).encode()).hexdigest()
