"""What a replay found for one turn or one call. It is plain data, which a trial stores as JSON."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal

from django.db import models
from django.utils.translation import gettext_lazy as _

from chatapp.claude.blocks import Json
from chatapp.models import ModelCall


class Verdict(models.TextChoices):
    SAME = "same", _("same calls")
    DIFFERENT = "different", _("different")
    ERROR = "error", _("error")
    SKIPPED = "skipped", _("skipped")


@dataclass
class Side:
    """The recording, or the replay."""

    text: str = ""  # What Claude wrote, or the tool's result.
    calls: list[Json] = field(default_factory=list)  # Each has `name`, `input` as JSON text, and `differs`.
    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    cost: str | None = "0"  # In dollars. None if it isn't known.

    def add(self, used: "Iterable[ModelCall | Side]") -> "Side":
        for each in used:
            self.input_tokens += each.input_tokens
            self.output_tokens += each.output_tokens
            is_known = self.cost is not None and each.cost is not None
            self.cost = str(Decimal(self.cost or 0) + Decimal(each.cost or 0)) if is_known else None
        return self


@dataclass
class Comparison:
    subject: str  # The user's message, or the call.
    recorded: Side = field(default_factory=Side)
    replayed: Side = field(default_factory=Side)
    verdict: Verdict = Verdict.SAME
    reason: str = ""  # A sentence of ours, translated where it is shown.
    detail: str = ""

    @classmethod
    def from_json(cls, stored: Json) -> "Comparison":
        fields: Json = {name: Side(**stored[name]) for name in ("recorded", "replayed")}
        fields["verdict"] = Verdict(stored["verdict"])
        return cls(**stored | fields)

    def ending(self, verdict: Verdict, reason: str = "", detail: str = "") -> "Comparison":
        self.verdict, self.reason, self.detail = verdict, reason, detail
        return self
