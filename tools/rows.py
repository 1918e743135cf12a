"""Reading whatever was given to `Table` as named columns, and a JSON array for each row."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import zip_longest
from types import GeneratorType
from typing import Any

from tools.encoding import Fields, Unwritable, key_text, simplify, to_json

_AS_THEY_ARE = {str, bool, type(None)}
_LISTS = {list, tuple, GeneratorType}
_SIMPLE = {*_AS_THEY_ARE, int, float, *_LISTS, Fields}
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False)


class Reader:
    """`columns` grows as `lines` meets new ones, since dicts need not all have the same keys."""

    def __init__(self, given: Any) -> None:
        self.columns: list[str] = []
        self._places: dict[tuple[str, int], int] = {}  # By name, and by which of that name it is.
        if hasattr(type(given), "to_frame"):  # A Series, whose own name and index's name are wanted.
            given = given.to_frame("value" if given.name is None else given.name)
        self._header = _declared_names(given)
        self._rows = _as_rows(given)
        if type(self._rows) is Fields:
            self._header, self._rows = _from_mapping(self._rows)
        elif type(self._rows) not in _LISTS:
            raise Unwritable(f"Table takes rows or a DataFrame, not a {type(given).__qualname__}.")

    def lines(self) -> Iterator[str]:
        known: Sequence[Any] | None = None
        places: list[int] = []
        for number, row in enumerate(self._rows, 1):
            keys, cells = self._split(row)
            if keys != known:
                known = keys
                places = self._place(keys)
            placed = [None] * len(self.columns)
            for place, cell in zip(places, cells, strict=True):
                placed[place] = cell
            yield self._line(placed, number)
        if known is None:
            self._place(self._header)

    def _split(self, row: Any) -> tuple[Sequence[Any], Sequence[Any]]:
        if type(row) is dict:
            return list(row), list(row.values())
        simple = _as_rows(row)
        if type(simple) is Fields:
            pairs = list(simple.pairs)
            return [key for key, _cell in pairs], [cell for _key, cell in pairs]
        if type(simple) not in _LISTS:
            return self._header[:1] or ["value"], [row]
        cells = list(simple)
        numbers = range(len(self._header) + 1, len(cells) + 1)  # For the cells that the header doesn't name.
        return [*self._header[: len(cells)], *numbers], cells

    def _place(self, keys: Iterable[Any]) -> list[int]:
        seen: Counter[str] = Counter()
        places = []
        for name in map(_name, keys):
            seen[name] += 1
            places.append(self._places.setdefault((name, seen[name]), len(self.columns)))
            if places[-1] == len(self.columns):
                self.columns.append(name)
        return places

    def _line(self, cells: list[Any], number: int) -> str:
        for at, cell in enumerate(cells):
            if type(cell) not in _AS_THEY_ARE:
                try:
                    cells[at] = _cell(cell)
                except Unwritable as error:
                    place = f'Row {number:,} of the column "{self.columns[at]}"'
                    raise Unwritable(f"{place} can't be shown: {error}") from None
        if Decimal not in map(type, cells):
            return _ENCODER.encode(cells)
        texts = (_digits(each) if type(each) is Decimal else _ENCODER.encode(each) for each in cells)
        return f"[{', '.join(texts)}]"


def is_query(given: Any) -> bool:
    """Whether it is a Django QuerySet."""
    return hasattr(type(given), "values_list")


def _declared_names(given: Any) -> list[Any]:
    """What names the columns when the rows don't, or when there are no rows."""
    if is_query(given):
        return list(getattr(given, "_fields", None) or [])
    for attribute in "column_names", "columns":  # Arrow; pandas and Polars.
        if hasattr(type(given), attribute) and not callable(names := getattr(given, attribute)):
            return list(names)
    described = getattr(given, "description", None)  # A cursor.
    if not isinstance(described, list | tuple):
        return []
    return [column[0] for column in described]


def _from_mapping(mapping: Fields) -> tuple[list[Any], Iterable[Any]]:
    """A list under each key is a column. Anything else gives a row for each key."""
    pairs = list(mapping.pairs)
    if all(type(_simple(value)) in _LISTS for _key, value in pairs):
        return [key for key, _value in pairs], zip_longest(*(_simple(value) for _key, value in pairs))
    return ["key", "value"], pairs


def _as_rows(value: Any) -> Any:
    try:
        return _simple(value)
    except Unwritable as error:
        raise Unwritable(f"The table can't be read: {error}") from None


def _simple(value: Any) -> Any:
    while type(value) not in _SIMPLE:
        value = simplify(value)
    return value


def _name(key: Any) -> str:
    if isinstance(key, tuple):  # The levels of a pivot table's header.
        return " / ".join(filter(None, map(_name, key)))
    return key_text(key)


def _duration(span: timedelta) -> str:
    """As spreadsheets read it: a day and a half is 36:00:00."""
    hours, rest = divmod(abs(span), timedelta(hours=1))
    sign = "-" if span.days < 0 else ""
    minutes_and_seconds = str(timedelta(0, rest.seconds, rest.microseconds)).removeprefix("0:")
    return f"{sign}{hours}:{minutes_and_seconds}"


def _digits(number: Decimal) -> str:
    if abs(number.adjusted()) < 100:
        return format(number, "f")
    return str(number)


def _cell(value: Any) -> Any:
    """One of JSON's single values, or a decimal. A list or an object becomes its JSON text."""
    if type(value) is int and value.bit_length() < 1_000:
        return value
    if type(value) is float:
        if math.isnan(value):
            return None
        if math.isinf(value):
            return json.dumps(value)
        return value
    if isinstance(value, datetime):  # With a space, as spreadsheets read it. pandas' NaT is one too.
        return value.isoformat(" ") if value == value else None
    if isinstance(value, Decimal) and value.is_finite():
        return Decimal(value)
    if isinstance(value, timedelta):
        return _duration(value)
    if hasattr(type(value), "closed_left"):  # A bin from pandas.cut.
        return str(value)
    if type(value) in _AS_THEY_ARE:
        return value
    if type(value) is int:
        return Decimal(to_json(value))  # Which refuses one that is too long.
    if type(value) in _SIMPLE:
        return to_json(value)
    return _cell(simplify(value))
