"""What a model is called, and what it can take."""

import re
from dataclasses import dataclass

from chatapp.claude.blocks import Json


@dataclass(frozen=True)
class Model:
    id: str
    name: str
    max_tokens: int | None = None
    adaptive_thinking: bool = False

    def parameters(self, max_tokens: int) -> Json:
        parameters: Json = {
            "model": self.id,
            "max_tokens": min(max_tokens, self.max_tokens or max_tokens),
            "cache_control": {"type": "ephemeral"},
        }
        if self.adaptive_thinking:
            parameters["thinking"] = {"type": "adaptive", "display": "summarized"}
        return parameters


def guess(model_id: str) -> Model:
    """From the id alone, for servers that have no Models API."""
    found = re.search(r"claude-([a-z]+)-(\d)(?:-(\d)\b)?", model_id)
    if not found:
        return Model(model_id, model_id)
    line, major, minor = found[1], int(found[2]), int(found[3] or 0)
    name = f"Claude {line.title()} {major}" + (f".{minor}" if minor else "")
    return Model(model_id, name, adaptive_thinking=(major, minor) >= (4, 6))


def from_api(model_id: str, info: Json) -> Model:
    guessed = guess(model_id)
    thinking = (info.get("capabilities") or {}).get("thinking") or {}
    adaptive = (thinking.get("types") or {}).get("adaptive") or {}
    return Model(
        model_id,
        info.get("display_name") or guessed.name,
        info.get("max_tokens"),
        adaptive.get("supported", guessed.adaptive_thinking),
    )
