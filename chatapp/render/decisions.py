"""What a call that waits for a person shows them: an input to approve, or a question."""

import json
import unicodedata
from dataclasses import dataclass

from chatapp.models import ToolCall


@dataclass(frozen=True)
class Field:
    name: str
    text: str  # A string as it is, and any other value as JSON.
    is_string: bool

    @property
    def label(self) -> str:
        return _spelled_out(self.name)

    @property
    def shown(self) -> str:
        return _spelled_out(self.text) or '""'

    @property
    def lines(self) -> int:
        return min(self.text.count("\n") + 1 + len(self.text) // 80, 12)


@dataclass(frozen=True)
class Question:
    text: str
    choices: list[str]


def fields(call: ToolCall) -> list[Field]:
    return [
        Field(name, value, True)
        if isinstance(value, str)
        else Field(name, json.dumps(value, ensure_ascii=False, indent=2), False)
        for name, value in json.loads(call.input or "{}").items()
    ]


def question(call: ToolCall) -> Question:
    given = json.loads(call.input)
    choices = given.get("choices") if isinstance(given.get("choices"), list) else []
    return Question(str(given.get("question", "")), list(dict.fromkeys(filter(str.strip, map(str, choices)))))


def _spelled_out(text: str) -> str:
    """Nobody should approve what they can't see, such as characters that hide or reorder text."""
    return "".join(
        json.dumps(each)[1:-1] if unicodedata.category(each) in ("Cf", "Cc") and each not in "\n\t" else each
        for each in text
    )
