"""What a replay found for one turn or one call: plain data that a trial stores, and lines for a terminal."""

import difflib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal

from django.db import models
from django.utils.translation import gettext_lazy as _

from chatapp.claude.blocks import Json
from chatapp.models import ModelCall
from chatapp.render.usage import money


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
            if self.cost is None or each.cost is None:
                self.cost = None
            else:
                self.cost = str(Decimal(self.cost) + Decimal(each.cost))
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
        self.verdict = verdict
        self.reason = reason
        self.detail = detail
        return self


def turn_lines(found: Comparison) -> Iterator[str]:
    if found.verdict == Verdict.SKIPPED:
        return
    for sign, side in ("-", found.recorded), ("+", found.replayed):
        yield from (f"{sign} {call['name']} {call['input']}" for call in side.calls if call["differs"])
    for label, side in ("Recorded", found.recorded), ("Replayed", found.replayed):
        model = "the scripted demo model" if side.model == "demo" else side.model
        if model:
            yield f"{label} ({model}, {usage_in_words(side)}):"
        else:
            yield f"{label}:"
        yield from (f"  {line}" for line in (side.text or "(no answer)").splitlines())


def call_lines(found: Comparison) -> Iterator[str]:
    before = _diffable_lines(found.recorded.text)
    after = _diffable_lines(found.replayed.text)
    if before == after:  # Only the spacing of its JSON changed, if anything did.
        before = found.recorded.text.split("\n")
        after = found.replayed.text.split("\n")
    yield from difflib.unified_diff(before, after, "recorded", "today", lineterm="")


def usage_in_words(side: Side) -> str:
    cost = "cost unknown" if side.cost is None else money(Decimal(side.cost))
    return f"{side.input_tokens:,} tokens in, {side.output_tokens:,} out, {cost}"


def _diffable_lines(text: str) -> list[str]:
    """JSON gets a line for each value, so that a diff shows which one changed."""
    lines = []
    for line in text.split("\n"):
        try:
            lines += json.dumps(json.loads(line), indent=1, ensure_ascii=False).split("\n")
        except (ValueError, RecursionError):
            lines.append(line)
    return lines
