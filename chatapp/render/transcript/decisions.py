"""What a call that waits for a person shows them: an input to approve, or a question."""

import json
import re
import unicodedata
from dataclasses import dataclass

from django.utils.translation import gettext as _

from chatapp.claude.blocks import Json, indented, parse_input
from chatapp.models import ToolCall
from tools import forms
from tools.json_values import as_list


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
        """With real line breaks, also in the strings within a list or an object."""
        text = self.text if self.is_string else re.sub(r"\\.", lambda m: m[0].replace("\\n", "\n"), self.text)
        return _spelled_out(text) or '""'

    @property
    def lines(self) -> int:
        return min(self.text.count("\n") + 1 + len(self.text) // 80, 12)


@dataclass(frozen=True)
class Question:
    text: str
    choices: list[str]


@dataclass(frozen=True)
class Control:
    """One field of a server's question. Its values are the texts that `tools.forms` reads."""

    name: str
    label: str
    help: str
    input_type: str
    options: list[tuple[str, str]]
    defaults: list[str]
    is_multiple: bool
    is_required: bool


@dataclass(frozen=True)
class ServerQuestion:
    text: str
    url: str
    fields: list[Control]
    choices: list[tuple[str, str]]  # In place of its fields, if the only one is a short choice.


def server_question(asked: Json) -> ServerQuestion:
    controls, url = [_control(each) for each in forms.fields_of(asked)], asked.get("url", "")
    url = url if url.lower().startswith(("https://", "http://")) else ""
    if len(controls) == 1 and not controls[0].is_multiple and 0 < len(controls[0].options) <= 20:
        return ServerQuestion(asked["message"], url, [], controls[0].options)
    return ServerQuestion(asked["message"], url, controls, [])


def _control(field: forms.FormField) -> Control:
    options = [(True, _("Yes")), (False, _("No"))] if field.type == "boolean" else field.options
    default, text_format = field.schema.get("default"), field.schema.get("format")
    text_type = text_format if text_format in ("email", "date") else "text"
    return Control(
        field.name,
        field.label,
        str(field.schema.get("description") or ""),
        "number" if field.type in ("number", "integer") else text_type,
        [(str(value), label) for value, label in options],
        [str(each) for each in (default if isinstance(default, list) else [default]) if each is not None],
        field.type == "array",
        field.is_required,
    )


def fields(call: ToolCall) -> list[Field]:
    return [
        Field(name, value, True) if isinstance(value, str) else Field(name, indented(value), False)
        for name, value in parse_input(call.input).items()
    ]


def question(call: ToolCall) -> Question:
    given = parse_input(call.input)
    choices = as_list(given.get("choices"))
    return Question(str(given.get("question", "")), list(dict.fromkeys(filter(str.strip, map(str, choices)))))


def _spelled_out(text: str) -> str:
    """Nobody should approve what they can't see, such as characters that hide or reorder text."""
    return "".join(json.dumps(each)[1:-1] if _is_unseen(each) else each for each in text)


def _is_unseen(character: str) -> bool:
    is_selector = "\U000e0100" <= character <= "\U000e01ef"  # A run of these can spell a hidden text.
    return is_selector or (
        unicodedata.category(character) in ("Cf", "Cc", "Zl", "Zp") and character not in "\n\t"
    )
