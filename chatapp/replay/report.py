"""A comparison as lines for a terminal."""

import difflib
import json
from collections.abc import Iterator
from decimal import Decimal

from chatapp.render.usage import money
from chatapp.replay.comparison import Comparison, Side, Verdict


def of_turn(found: Comparison) -> Iterator[str]:
    if found.verdict == Verdict.SKIPPED:
        return
    for sign, side in ("-", found.recorded), ("+", found.replayed):
        yield from (f"{sign} {call['name']} {call['input']}" for call in side.calls if call["differs"])
    for label, side in ("Recorded", found.recorded), ("Replayed", found.replayed):
        model = "the scripted demo model" if side.model == "demo" else side.model
        yield f"{label} ({model}, {usage(side)}):" if model else f"{label}:"
        yield from (f"  {line}" for line in (side.text or "(no answer)").splitlines())


def of_call(found: Comparison) -> Iterator[str]:
    before, after = (_lines(side.text) for side in (found.recorded, found.replayed))
    if before == after:  # Only the spacing of its JSON changed, if anything did.
        before, after = (side.text.split("\n") for side in (found.recorded, found.replayed))
    yield from difflib.unified_diff(before, after, "recorded", "today", lineterm="")


def usage(side: Side) -> str:
    cost = "cost unknown" if side.cost is None else money(Decimal(side.cost))
    return f"{side.input_tokens:,} tokens in, {side.output_tokens:,} out, {cost}"


def _lines(text: str) -> list[str]:
    """JSON gets a line for each value, so that a diff shows which one changed."""
    lines = []
    for line in text.split("\n"):
        try:
            lines += json.dumps(json.loads(line), indent=1, ensure_ascii=False).split("\n")
        except (ValueError, RecursionError):
            lines.append(line)
    return lines
