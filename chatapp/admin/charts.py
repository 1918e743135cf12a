"""Figures, each with the address of its rows, and stacked bars of them for admin/overview/chart.html."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any
from urllib.parse import urlencode

from django.utils.formats import date_format
from django.utils.translation import gettext as _

from chatapp.admin.figures import TIME_FIELDS, Period, Tally
from chatapp.models import ModelCall, Rating, ToolCall
from chatapp.render.http import admin_url
from chatapp.render.transcript import trace
from chatapp.render.usage import count, money

SLOWEST_FIRST = {"o": "-3"}  # Duration is column 3, counted from 0, in both lists of calls.


@dataclass(frozen=True)
class Figure:
    value: float
    text: str
    url: str


@dataclass(frozen=True)
class Series:
    label: str
    colour: str  # A class in static/tooltrail/css/overview.css.
    whole: Figure
    spans: list[Figure]


@dataclass(frozen=True)
class Chart:
    title: str
    series: list[Series]
    bars: list[dict[str, str]]
    ticks: list[str]  # At the top, and halfway.
    trials: Figure | None = None  # Their part of its total.


def address(model: Any, span: tuple[datetime, datetime], /, **filters: Any) -> str:
    """The list of the rows that the Overview counted."""
    return f"{_listing(model, *span)}&{urlencode(filters)}".rstrip("&")


def counted(number: int) -> tuple[float, str]:
    return number, count(number)


def timed(tally: Tally, share: float) -> tuple[float, str]:
    seconds = tally.percentile(share)
    if seconds is None:
        return 0, "—"
    return seconds, trace.duration(seconds)


def priced(tally: Tally) -> tuple[float, str]:
    return float(tally.total.dollars), tally.total.cost


def labels(period: Period) -> list[str]:
    return [
        date_format(start, "H:i" if period.days == 1 else "MONTH_DAY_FORMAT") for start, _end in period.spans
    ]


def over_time(
    period: Period, tallies: dict[Any, tuple[Tally, list[Tally]]], trials: Figure | None
) -> list[Chart]:
    names = labels(period)

    def series(
        label: str, colour: str, model: Any, read: Callable[[Tally], tuple[float, str]], **filters: Any
    ) -> Series:
        total, parts = tallies[model]
        spans = zip(parts, period.spans, strict=True)
        figures = [Figure(*read(tally), address(model, span, **filters)) for tally, span in spans]
        whole = Figure(*read(total), address(model, (period.start, period.end), **filters))
        return Series(label, colour, whole, figures)

    def latency(title: str, model: Any, colour: str) -> Chart:
        median = series("p50", colour, model, lambda tally: timed(tally, 0.5), **SLOWEST_FIRST)
        slow = series("p95", f"{colour} pale", model, lambda tally: timed(tally, 0.95), **SLOWEST_FIRST)
        return _chart(title, [median, slow], names, trace.duration, stacks=False)

    calls = [
        series(_("tool calls"), "tools", ToolCall, lambda tally: counted(tally.count)),
        series(_("model calls"), "models", ModelCall, lambda tally: counted(tally.count)),
    ]
    errors = [
        series(_("tool calls"), "bad", ToolCall, lambda tally: counted(tally.failures), failed="yes"),
        series(_("model calls"), "wary", ModelCall, lambda tally: counted(tally.failures), failed="yes"),
    ]
    cost = [series(_("model calls"), "models", ModelCall, priced)]
    thumbs = [
        series(
            _("good"), "good", Rating, lambda tally: counted(tally.count - tally.failures), is_good__exact=1
        ),
        series(_("bad"), "bad", Rating, lambda tally: counted(tally.failures), is_good__exact=0),
    ]
    return [
        _chart(_("Calls"), calls, names, _whole_number),
        _chart(_("Errors"), errors, names, _whole_number),
        replace(
            _chart(_("Cost"), cost, names, lambda dollars: money(Decimal(f"{dollars:.9f}"))), trials=trials
        ),
        latency(_("Tool latency"), ToolCall, "tools"),
        latency(_("Model latency"), ModelCall, "models"),
        _chart(_("Ratings"), thumbs, names, _whole_number),
    ]


def _chart(
    title: str, series: list[Series], names: list[str], tick: Callable[[float], str], stacks: bool = True
) -> Chart:
    """Each series stands on the one before it. If they don't stack, it shows only where it is higher."""
    pieces = []
    for number, figures in enumerate(zip(*(each.spans for each in series), strict=True)):
        base = 0.0
        for each, figure in zip(series, figures, strict=True):
            top = base + figure.value if stacks else figure.value
            if top > base:
                pieces.append((number, base, top, each, figure))
            base = top
    if not pieces:
        return Chart(title, series, [], [])
    scale = _round_up(max(top for _number, _base, top, *_rest in pieces))
    width = 100 / len(names)
    bars = [
        {
            "x": f"{(number + 0.14) * width:.2f}%",
            "y": f"{100 - top / scale * 100:.2f}%",
            "width": f"{0.72 * width:.2f}%",
            "height": f"{(top - base) / scale * 100:.2f}%",
            "colour": each.colour,
            "url": figure.url,
            "name": f"{names[number]}, {each.label}: {figure.text}",
        }
        for number, base, top, each, figure in pieces
    ]
    return Chart(title, series, bars, [tick(scale), tick(scale / 2)])


def _round_up(value: float) -> float:
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 2, 4, 6, 8, 10) if step * power >= value)


def _whole_number(value: float) -> str:
    return count(int(value)) if value.is_integer() else ""


@lru_cache(maxsize=512)  # A page has hundreds of these, and each several times.
def _listing(model: Any, start: datetime, end: datetime) -> str:
    time = TIME_FIELDS[model]
    query = {f"{time}__gte": str(start), f"{time}__lt": str(end)}
    if model is not Rating:
        query["made"] = "here"
    return admin_url(f"chatapp_{model._meta.model_name}_changelist", query=query)
