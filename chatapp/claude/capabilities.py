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
    async_tools: bool = False  # Never guessed: only the Models API can tell.

    @property
    def generation(self) -> tuple[int, int]:
        """(0, 0) if its id doesn't tell, as with an inference profile's ARN."""
        found = _ID.search(self.id)
        return (int(found[2]), int(found[3] or 0)) if found else (0, 0)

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
        if effort in EFFORTS and (
            allowed := [e for e in EFFORTS[: EFFORTS.index(effort) + 1] if e in self.efforts]
        ):
            parameters["output_config"] = {"effort": allowed[-1]}
        return parameters


def guess(model_id: str) -> Model:
    """From the id alone, for servers that have no Models API."""
    found = _ID.search(model_id)
    if not found:
        return Model(model_id, model_id)
    line, (major, minor) = found[1], Model(model_id, "").generation
    name = f"Claude {line.title()} {major}" + (f".{minor}" if minor else "")
    if (major, minor) < (4, 6):
        return Model(model_id, name, efforts=EFFORTS[:3] if (line, major, minor) == ("opus", 4, 5) else ())
    efforts = tuple(effort for effort in EFFORTS if effort != "xhigh" or (major, minor) > (4, 6))
    return Model(model_id, name, context_tokens=1_000_000, adaptive_thinking=True, efforts=efforts)


def from_api(model_id: str, info: Json) -> Model:
    guessed, can = guess(model_id), info.get("capabilities")
    return Model(
        model_id,
        str(info.get("display_name") or guessed.name),
        info.get("max_tokens"),
        info.get("max_input_tokens") or guessed.context_tokens,
        _supports(can, "thinking", "types", "adaptive", unsaid=guessed.adaptive_thinking),
        tuple(e for e in EFFORTS if _supports(can, "effort", e, unsaid=not can and e in guessed.efforts)),
        tuple(
            t for t in ("web_search", "code_execution") if not _supports(can, "server_tools", t, unsaid=True)
        ),
        _supports(can, "async_tools", unsaid=False),
    )


def _supports(capabilities: Any, *path: str, unsaid: bool) -> bool:
    for key in (*path, "supported"):
        capabilities = as_object(capabilities).get(key)
    return unsaid if capabilities is None else bool(capabilities)
