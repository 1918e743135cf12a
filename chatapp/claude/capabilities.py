"""What a model is called, and what it can take."""

import re
from dataclasses import dataclass
from typing import Any

from chatapp.claude.blocks import Json
from tools.json_values import as_object

EFFORTS = ("low", "medium", "high", "xhigh", "max")
_ID = re.compile(r"claude-([a-z]+)-(\d)(?:-(\d)\b)?")


@dataclass(frozen=True)
class Model:
    id: str
    name: str
    max_tokens: int | None = None
    context_tokens: int = 200_000
    adaptive_thinking: bool = False
    efforts: tuple[str, ...] = ()
    lacks_tools: tuple[str, ...] = ()  # Server tools.
    citations: bool = False
    async_tools: bool = False  # Never guessed: only the Models API can tell.

    @property
    def generation(self) -> tuple[int, int]:
        """(0, 0) if its id doesn't tell, as with an inference profile's ARN."""
        found = _ID.search(self.id)
        if not found:
            return (0, 0)
        return (int(found[2]), int(found[3] or 0))

    @property
    def most_pdf_pages(self) -> int:
        return 600 if self.context_tokens > 200_000 else 100

    def parameters(self, max_tokens: int, effort: str = "") -> Json:
        parameters: Json = {
            "model": self.id,
            "max_tokens": min(max_tokens, self.max_tokens or max_tokens),
            "cache_control": {"type": "ephemeral"},
        }
        if self.adaptive_thinking:
            parameters["thinking"] = {"type": "adaptive", "display": "summarized"}
        if effort in EFFORTS:  # The highest that the model takes, up to the one that was asked for.
            allowed = [each for each in EFFORTS[: EFFORTS.index(effort) + 1] if each in self.efforts]
            if allowed:
                parameters["output_config"] = {"effort": allowed[-1]}
        return parameters


def guess(model_id: str) -> Model:
    """From the id alone, for servers that have no Models API."""
    found = _ID.search(model_id)
    if not found:
        return Model(model_id, model_id)
    family = found[1]
    major, minor = Model(model_id, "").generation
    name = f"Claude {family.title()} {major}"
    if minor:
        name += f".{minor}"
    if (family, major, minor) == ("opus", 4, 5):
        return Model(model_id, name, efforts=("low", "medium", "high"), citations=True)
    if (major, minor) < (4, 6):
        return Model(model_id, name, citations=True)
    efforts = tuple(effort for effort in EFFORTS if effort != "xhigh" or (major, minor) > (4, 6))
    return Model(
        model_id, name, context_tokens=1_000_000, adaptive_thinking=True, efforts=efforts, citations=True
    )


def from_api(model_id: str, info: Json) -> Model:
    guessed = guess(model_id)
    can = info.get("capabilities")
    efforts = guessed.efforts
    if can:
        efforts = tuple(each for each in EFFORTS if _supports(can, "effort", each, unsaid=False))
    server_tools = ("web_search", "code_execution")
    return Model(
        id=model_id,
        name=str(info.get("display_name") or guessed.name),
        max_tokens=info.get("max_tokens"),
        context_tokens=info.get("max_input_tokens") or guessed.context_tokens,
        adaptive_thinking=_supports(can, "thinking", "types", "adaptive", unsaid=guessed.adaptive_thinking),
        efforts=efforts,
        lacks_tools=tuple(
            each for each in server_tools if not _supports(can, "server_tools", each, unsaid=True)
        ),
        citations=_supports(can, "citations", unsaid=guessed.citations),
        async_tools=_supports(can, "async_tools", unsaid=False),
    )


def _supports(capabilities: Any, *path: str, unsaid: bool) -> bool:
    for key in (*path, "supported"):
        capabilities = as_object(capabilities).get(key)
    return unsaid if capabilities is None else bool(capabilities)
