"""Tokens and cost, summed and put into words."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from decimal import Decimal
from typing import Any

from django.db.models import Count, Q, Sum
from django.utils.formats import number_format
from django.utils.translation import gettext as _

from chatapp.claude.usage import context_of
from chatapp.models import Conversation, ModelCall
from chatapp.toolbox.options import model_named

TOTALS: dict[str, Any] = {
    "input": Sum("input_tokens", default=0),
    "cached": Sum("cached_tokens", default=0),
    "output": Sum("output_tokens", default=0),
    "dollars": Sum("cost", default=0),
    "unpriced": Count("pk", filter=Q(cost=None)),
    "estimated": Count("pk", filter=Q(is_estimated=True)),
}


@dataclass(frozen=True)
class Total:
    input: int = 0
    cached: int = 0
    output: int = 0
    dollars: Decimal = Decimal(0)
    unpriced: int = 0  # How many calls have no known cost.
    estimated: int = 0  # How many have only an estimate of their tokens.

    @classmethod
    def of(cls, calls: Iterable[ModelCall]) -> "Total":
        calls = list(calls)
        return cls(
            sum(call.input_tokens for call in calls),
            sum(call.cached_tokens for call in calls),
            sum(call.output_tokens for call in calls),
            sum((call.cost or Decimal(0) for call in calls), Decimal(0)),
            sum(call.cost is None for call in calls),
            sum(call.is_estimated for call in calls),
        )

    @classmethod
    def of_all_in(cls, conversation: Conversation) -> "Total":
        return cls(**conversation.usage | {"dollars": Decimal(conversation.usage.get("dollars", 0))})

    def __add__(self, other: "Total") -> "Total":
        return Total(*(ours + theirs for ours, theirs in zip(astuple(self), astuple(other), strict=True)))

    @property
    def tokens(self) -> int:
        return self.input + self.output

    @property
    def cost(self) -> str:
        cost = money(self.dollars)
        if self.unpriced and self.dollars:
            cost = _("%s + unknown") % cost
        elif self.unpriced:
            cost = _("cost unknown")
        if self.estimated:
            cost = _("%s (estimated)") % cost
        return cost

    @property
    def brief(self) -> str:
        """Its cost, or its tokens where no price is known."""
        if self.unpriced and self.tokens and not self.dollars:
            return _("%(tokens)s tokens · %(cost)s") % {"tokens": count(self.tokens), "cost": self.cost}
        return self.cost if self.tokens or self.unpriced else ""

    @property
    def full(self) -> str:
        if not self.brief:
            return _("no tokens")
        counts = {"input": count(self.input), "cached": count(self.cached), "output": count(self.output)}
        return _("%(input)s in (%(cached)s cached) · %(output)s out · %(cost)s") % {
            **counts,
            "cost": self.cost,
        }


def context_after(calls: list[ModelCall]) -> str:
    """How much of its model's context the last of these requests filled, with its response."""
    call = next((each for each in reversed(calls) if each.input_tokens), None)
    if call is None:
        return ""
    tokens = context_of(call.details, call.input_tokens, call.output_tokens)
    return context_in_words(tokens * 100 // model_named(call.model).context_tokens)


def context_in_words(percent: int) -> str:
    return _("Context %s%%") % (min(percent, 100) or "<1")


def count(number: int) -> str:
    return number_format(number, force_grouping=True)


def money(dollars: Decimal) -> str:
    """Two significant digits at least, so that no real cost looks like zero."""
    places = max(2, 1 - dollars.adjusted()) if dollars else 2
    return "$" + number_format(round(dollars, places), places, force_grouping=True)
