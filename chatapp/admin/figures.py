"""The Overview's queries. Each counts the rows that are stored, and what stays of deleted ones."""

import heapq
import json
import math
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from itertools import pairwise
from typing import Any
from uuid import UUID

from django.db.models import Aggregate, Case, Count, F, FloatField, Func, Max, Q, Sum, TextField, Value, When
from django.db.models.functions import Coalesce
from django.utils import timezone

from chatapp import users
from chatapp.admin.base import without_hidden
from chatapp.admin.filters import failed, with_error_text
from chatapp.models import Conversation, ModelCall, Rating, ToolCall
from chatapp.models.deleted import KEPT_IN, made_here
from chatapp.render.usage import TOTALS, Total

MOST_ROWS = 10


class Elapsed(Func):
    """A model call's seconds. Django's own subtraction would call Python for each row on SQLite."""

    template = "date_part('epoch', %(expressions)s)"
    arg_joiner = " - "

    def __init__(self) -> None:
        super().__init__("ended_at", "started_at", output_field=FloatField())

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = "((julianday(%(expressions)s)) * 86400)"
        return self.as_sql(compiler, connection, template=template, arg_joiner=") - julianday(")


class Milliseconds(Aggregate):
    """Seconds as one text, such as "120,8,3400". SQLite has no percentiles, and fetching rows is slow."""

    template = "string_agg((%(expressions)s * 1000)::bigint::text, ',')"
    output_field = TextField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        copy = self.copy()  # An aggregate with a filter takes no template as an argument.
        copy.template = "group_concat(CAST(%(expressions)s * 1000 + 0.5 AS INTEGER))"
        return copy.as_sql(compiler, connection)


class Unindexed(Func):
    """A column that SQLite may not choose an index by. It has no statistics, and would choose badly."""

    template = "%(expressions)s"

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, template="+%(expressions)s")


TIME_FIELDS: dict[Any, str] = {ToolCall: "created_at", ModelCall: "started_at", Rating: "rated_at"}
SUMS: dict[Any, dict[str, Any]] = {
    ToolCall: {"failures": Count("pk", filter=failed(ToolCall)), "milliseconds": Milliseconds("seconds")},
    ModelCall: {
        "failures": Count("pk", filter=failed(ModelCall)),
        # A refusal takes no time, and would make a bad day look quick.
        "milliseconds": Milliseconds(Elapsed(), filter=Q(failure="")),
        **TOTALS,
    },
    Rating: {"failures": Count("pk", filter=Q(is_good=False))},
}


@dataclass
class Tally:
    """Some calls, or some ratings. The bad ratings count as failures."""

    count: int = 0
    failures: int = 0
    milliseconds: list[int] = field(default_factory=list)  # In order.
    total: Total = field(default_factory=Total)

    @classmethod
    def of(cls, rows: list[dict[str, Any]]) -> "Tally":
        """Adds up rows of `SUMS`."""
        sums: dict[str, Any] = {name: sum(row.get(name, 0) for row in rows) for name in TOTALS}
        sums["dollars"] = Decimal(f"{sums['dollars']:.9f}")  # SQLite's is a float.
        times = ",".join(row["milliseconds"] for row in rows if row.get("milliseconds"))
        return cls(
            count=sum(row["count"] for row in rows),
            failures=sum(row.get("failures", 0) for row in rows),
            milliseconds=sorted(json.loads(f"[{times}]")),
            total=Total(**sums),
        )

    def percentile(self, share: float) -> float | None:
        """In seconds, by nearest rank."""
        if not self.milliseconds:
            return None
        rank = math.ceil(len(self.milliseconds) * share)
        return self.milliseconds[rank - 1] / 1000


class Period:
    """Whole days up to today's end, cut into spans: its days, or its hours if it has only one."""

    def __init__(self, days: int) -> None:
        self.days = days
        self.end = timezone.localtime().replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=1)
        self.start = self.end - timedelta(days=days)
        if days == 1:
            edges = [self.start + timedelta(hours=hour) for hour in range(24 + 1)]
        else:
            edges = [self.start + timedelta(days=day) for day in range(days + 1)]
        self.spans = list(pairwise(edges))

    def rows(self, model: Any, to_group: bool = False) -> list[Any]:
        """Two querysets: of the stored rows, and of the deleted ones.

        Rows `to_group` are read from the index that has them in their groups, which saves sorting them.
        """
        time: F | Unindexed = F(TIME_FIELDS[model])
        if to_group:
            time = Unindexed(time)
        return [
            made_here(each).alias(at=time).filter(at__gte=self.start, at__lt=self.end)
            for each in (model, KEPT_IN[model])
        ]


def by_span(period: Period, model: Any) -> tuple[Tally, list[Tally]]:
    """The whole, and each span."""
    found: list[list[dict[str, Any]]] = [[] for _span in period.spans]
    for rows in period.rows(model):
        numbered = rows.values(span=_span_number(period, 0, len(period.spans)))
        for row in numbered.annotate(count=Count("*"), **SUMS[model]):
            found[row["span"]].append(row)
    spans = [Tally.of(rows) for rows in found]
    whole = Tally.of([row for rows in found for row in rows])
    return whole, spans


def _span_number(period: Period, low: int, high: int) -> Case | Value:
    """A binary search for a row's span. Django's `TruncDay` would call Python for each row on SQLite."""
    if high - low == 1:
        return Value(low)
    middle = (low + high) // 2
    start, _end = period.spans[middle]
    earlier = When(at__lt=start, then=_span_number(period, low, middle))
    return Case(earlier, default=_span_number(period, middle, high))


def grouped(
    period: Period, model: Any, fields: list[str], sums: dict[str, Any]
) -> dict[str, dict[Any, Tally]]:
    """For each of the fields, a tally of each of its values."""
    found: dict[str, dict[Any, list[dict[str, Any]]]] = {name: defaultdict(list) for name in fields}
    for rows in period.rows(model, to_group=True):
        for row in rows.values(*fields).annotate(count=Count("*"), **sums):
            for name in fields:
                found[name][row[name]].append(row)
    return {name: {key: Tally.of(rows) for key, rows in found[name].items()} for name in fields}


def dearest(period: Period) -> list[dict[str, Any]]:
    """Each chat with its sub-agents."""
    calls = without_hidden(period.rows(ModelCall, to_group=True)[0]).values("conversation")
    parents = dict(Conversation.objects.exclude(parent=None).values_list("pk", "parent"))
    dollars: dict[UUID, Decimal] = defaultdict(Decimal)
    for own, cost in (
        calls.annotate(dollars=Sum("cost")).filter(dollars__gt=0).values_list("conversation", "dollars")
    ):
        dollars[parents.get(own, own)] += cost
    top = heapq.nlargest(MOST_ROWS, dollars, key=dollars.__getitem__)
    named = calls.filter(conversation__in=Conversation.tree_of(*top)).values(
        chat=Coalesce("conversation__parent", "conversation"),
        title=Coalesce("conversation__parent__title", "conversation__title"),
        owner_name=F(users.name_lookup("owner")),
    )
    return list(named.annotate(count=Count("*"), **TOTALS).order_by("-dollars"))


def errors(period: Period) -> list[dict[str, Any]]:
    """The commonest messages, of tools and of models. `example` is the newest call that has one."""
    found = []
    for model, source in (ToolCall, "name"), (ModelCall, "model"):
        groups = with_error_text(without_hidden(period.rows(model)[0])).values(source, "error_text")
        top = groups.annotate(count=Count("*"), example=Max("pk")).order_by("-count", "-example")[:MOST_ROWS]
        found += [{"kind": model, "source": {source: row[source]}, **row} for row in top]
    return sorted(found, key=lambda row: -row["count"])[:MOST_ROWS]
