"""A call that may run only once its user has approved its input.

If a rule asked for that, the request has `decision`, and perhaps `summary` and `expires_at`.
"""

import json
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from django.utils.text import normalize_newlines
from django.utils.translation import gettext as _

from chatapp.claude.blocks import Json, indented, parse_input, to_json
from chatapp.errors import Refused
from chatapp.waits.kind import Asks, Kind, Settlement
from chatapp.waits.typed_text import checked_length


class Approval(Kind):
    name = "approval"
    shows_input = True

    @property
    def headline(self) -> str:
        """Only while it waits: the user may correct the input that it sums up."""
        return spelled_out(self.row.request.get("summary", "")) if self.is_open else ""

    def asks(self) -> Asks:
        return Asks(kind="approval", text=self.headline or f"Run {self.call.name}?")

    def approve(self) -> Settlement:
        return Settlement({"approved": True}, is_decision=True, verdict="approved")

    @property
    def fields(self) -> list["Field"]:
        return fields_of(self.call.input)

    def input_shown_as(self, texts: Mapping[str, str]) -> Json:
        """`texts` has the text of each field on the card, which the person may have corrected."""
        stored = parse_input(self.call.input)
        if texts.keys() != stored.keys():
            raise Refused(_("Its card doesn't show its input. Reload the page."))
        return {name: _value(name, value, texts[name]) for name, value in stored.items()}


@dataclass(frozen=True)
class Field:
    name: str
    text: str  # A string as it is, and any other value as JSON.
    is_string: bool

    @property
    def label(self) -> str:
        return spelled_out(self.name)

    @property
    def shown(self) -> str:
        """With real line breaks, also in the strings within a list or an object."""
        if self.is_string:
            text = self.text
        else:
            text = re.sub(r"\\.", lambda m: m[0].replace("\\n", "\n"), self.text)
        return spelled_out(text) or '""'

    @property
    def lines(self) -> int:
        return min(self.text.count("\n") + 1 + len(self.text) // 80, 12)


def fields_of(input: str) -> list[Field]:
    found = []
    for name, value in parse_input(input).items():
        if isinstance(value, str):
            found.append(Field(name, value, is_string=True))
        else:
            found.append(Field(name, indented(value), is_string=False))
    return found


def _value(name: str, stored: object, text: str) -> object:
    """A field that Claude wrote as a string is edited as plain text, and any other as JSON."""
    if isinstance(stored, str):
        is_untouched = text == normalize_newlines(stored)  # A browser's box has only one kind of line break.
        return stored if is_untouched else checked_length(text)
    try:
        return parse_input(to_json({name: json.loads(text)}))[name]
    except (ValueError, RecursionError):
        raise Refused(_('“%s” must be JSON, such as 12, true, null or ["a", "b"].') % name) from None


def spelled_out(text: str) -> str:
    """Nobody should approve what they can't see, such as characters that hide or reorder text."""
    return "".join(json.dumps(each)[1:-1] if _is_unseen(each) else each for each in text)


def _is_unseen(character: str) -> bool:
    is_selector = "\U000e0100" <= character <= "\U000e01ef"  # A run of these can spell a hidden text.
    return is_selector or (
        unicodedata.category(character) in ("Cf", "Cc", "Zl", "Zp") and character not in "\n\t"
    )
