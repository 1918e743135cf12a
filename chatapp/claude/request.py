"""The body of a Messages request."""

import hashlib
from collections.abc import Sequence

from chatapp.claude.blocks import Json, to_json
from chatapp.claude.history import Turn


def body(parameters: Json, system: str, tools: list[Json], history: Sequence[Turn]) -> Json:
    """Keys come in the SDK's order, so that `to_json` of this is exactly what it sends."""
    fields = {**parameters, "stream": True}
    if system:
        fields["system"] = system
    if tools:
        fields["tools"] = tools
    return {
        "max_tokens": fields.pop("max_tokens"),
        "messages": [{"role": turn.role, "content": turn.blocks} for turn in history],
        "model": fields.pop("model"),
        **dict(sorted(fields.items())),
    }


def digest(value: object) -> str:
    return hashlib.sha256(to_json(value).encode()).hexdigest()
