"""Writing what a tool returned as strict JSON: whole, or not at all.

Tables, arrays and the like are known by the methods that they have, so no library of theirs is imported.
"""

import contextlib
import dataclasses
import enum
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from email.message import Message
from functools import lru_cache
from json.encoder import encode_basestring
from pathlib import PurePath
from types import GeneratorType, SimpleNamespace
from typing import Any

import pydantic_core

_PLAIN = {str, int, float, bool, type(None)}
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False)
_CONTROL = re.compile("[\0-\x08\x0e-\x1a\x1c-\x1f]")


class Unwritable(Exception):
    """The message names the type, and what to return instead."""


class ForTheUser:
    """A file, a table or a source. It is handed over beside the JSON, never inside it."""


def to_json(value: object, limit: float = math.inf) -> str:
    """Stops soon after `limit` characters, so that a longer text may be only the start."""
    parts = []
    size = 0
    for part in _parts(value):
        parts.append(part)
        size += len(part)
        if size > limit:
            break
    return "".join(parts)


@dataclasses.dataclass
class Fields:
    """An object's keys and values. If a key repeats, as a join's columns can, it is written as pairs."""

    pairs: Iterable[tuple[Any, Any]]


def _parts(value: Any) -> Iterator[str]:
    if type(value) is str:
        yield encode_basestring(value)
    elif type(value) is int and value.bit_length() > 14_000:  # Python's limit, of 4,300 digits.
        raise Unwritable("it holds a whole number of over 4,200 digits.")
    elif value is None or type(value) in (bool, int, float):
        is_strict = type(value) is not float or math.isfinite(value)
        yield json.dumps(value) if is_strict else f'"{json.dumps(value)}"'
    elif type(value) is dict and (text := _flat_row(value)):
        yield text
    elif type(value) is Fields:
        yield from _object([(key_text(key), item) for key, item in value.pairs])
    elif type(value) in (list, tuple, GeneratorType):
        yield "["
        for index, item in enumerate(value):
            if index:
                yield ", "
            yield from _parts(item)
        yield "]"
    else:
        yield from _parts(simplify(value))


def _flat_row(row: dict[Any, Any]) -> str | None:
    """Most large results are lists of these, and the standard encoder is several times as fast."""
    if len(row) > 100 or set(map(type, row)) != {str} or not set(map(type, row.values())) <= _PLAIN:
        return None
    try:
        return _ENCODER.encode(row)
    except ValueError:  # NaN, or a number that is too long.
        return None


def _object(pairs: list[tuple[str, Any]]) -> Iterator[str]:
    if len(dict(pairs)) < len(pairs):
        yield from _parts(pairs)
        return
    yield "{"
    for index, (key, item) in enumerate(pairs):
        if index:
            yield ", "
        yield f"{encode_basestring(key)}: "
        yield from _parts(item)
    yield "}"


def key_text(key: object) -> str:
    if type(key) is str:
        return key
    text = to_json(key)
    return str(json.loads(text)) if text.startswith('"') else text


def simplify(value: Any) -> Any:
    """The same value, one step nearer to JSON's own types."""
    if isinstance(value, Mapping):  # A QueryDict's items() has only the last value of each key.
        return Fields(value.lists() if _has(value, "lists", "getlist") else value.items())  # type: ignore[attr-defined]
    if isinstance(value, ForTheUser):
        raise Unwritable(
            f"it holds a {type(value).__name__} inside another value. Return it alone or in a list."
        )
    if isinstance(value, Message):  # Its keys are only its headers.
        raise Unwritable("it holds an email.message.Message. Return the headers and the text that matter.")
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, bytes | bytearray | memoryview):
        return _text_in(bytes(value))
    if isinstance(value, str) or (_has(value, "casefold") and _has(value, "splitlines")):  # A lazy string.
        return "".join(map(str, value))
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    for convert in _table, _array, _record, _scalar, _sequence:
        simpler = convert(value)
        if simpler is not NotImplemented:
            return simpler
    if _has(value, "_meta"):
        advice = "For a QuerySet, return its .values()"
    else:
        advice = "Return text, dicts or lists"
    raise Unwritable(f"it holds a value of type {type(value).__qualname__}. {advice}.")


def _table(value: Any) -> Any:
    if _has(value, "itertuples", "columns", "index"):  # pandas
        keeps_index = not _only_counts(value.index)
        names = [name or "index" for name in value.index.names] if keeps_index else []
        rows = value.itertuples(index=keeps_index, name=None)
        if len(names) > 1:
            rows = ((*row[0], *row[1:]) for row in rows)
        return _rows([*names, *value.columns], (map(_or_none, row) for row in rows))
    if _has(value, "iter_rows", "columns"):  # Polars
        return _rows(value.columns, value.iter_rows())
    if _has(value, "to_pylist"):  # An Arrow table or array.
        return value.to_pylist()
    if _has(value, "as_py"):  # An Arrow scalar.
        return value.as_py()
    if _has(value, "__iter__") and isinstance(columns := getattr(value, "description", None), list | tuple):
        return _rows([column[0] for column in columns], value)  # A database cursor.
    return NotImplemented


def _rows(columns: list[Any], rows: Iterable[Any]) -> Any:
    return (row if _has(row, "keys") else Fields(zip(columns, row, strict=True)) for row in rows)


def _array(value: Any) -> Any:
    if not _has(value, "tolist"):
        return NotImplemented
    if _has(value, "items", "index"):  # A pandas Series.
        items = map(_or_none, value)
        if _only_counts(value.index):
            return items
        return Fields(zip(value.index, items, strict=True))
    dtype = getattr(value, "dtype", None)
    field_names = getattr(dtype, "names", None)
    is_time = getattr(dtype, "kind", "") in ("M", "m")
    if getattr(value, "ndim", 0) and (field_names or is_time):
        return (item for item in value)
    if field_names:
        return Fields((name, value[name]) for name in field_names)
    if is_time:  # For NumPy's times, tolist() can give a bare count.
        return None if value != value else value.astype(str).tolist()
    return value.tolist()


def _record(value: Any) -> Any:
    if _has(value, "__pydantic_serializer__"):
        return _dumped(value)
    if dataclasses.is_dataclass(type(value)):
        return Fields((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
    if _has(value, "__attrs_attrs__"):
        return Fields((field.name, getattr(value, field.name)) for field in value.__attrs_attrs__)
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if _has(value, "_fields", "_asdict"):  # A named tuple, or SQLAlchemy's Row.
        return Fields(zip(value._fields, value, strict=True))
    if _has(value, "to_dict"):
        return value.to_dict()
    if _has(value, "keys", "__getitem__") and callable(value.keys) and not _has(value, "text"):
        keys = list(value.keys())
        is_row = isinstance(value, Sequence)  # As sqlite3.Row is, whose columns may share a name.
        return Fields(zip(keys, value if is_row else (value[key] for key in keys), strict=True))
    return NotImplemented


def _dumped(model: Any) -> Any:
    try:
        return pydantic_core.to_jsonable_python(model, fallback=lambda other: json.loads(to_json(other)))
    except (TypeError, ValueError) as error:  # For binary bytes, or pandas' NaT.
        raise Unwritable(f"pydantic can't write a field of {type(model).__qualname__}: {error}") from error


def _scalar(value: Any) -> Any:
    if _has(value, "with_prefixlen", "hosts"):  # An IP network can be iterated, by the million.
        return value.with_prefixlen
    if _has(value, "__iter__"):
        return NotImplemented
    if _has(value, "kind", "name", "type"):  # A column's type, as in `frame.dtypes`.
        return value.name
    with contextlib.suppress(TypeError):  # Some objects refuse to be compared.
        is_itself = value == value
        if is_itself is False or is_itself is value:  # pandas' NaT, and its NA.
            return str(value) if isinstance(value, Decimal) else None
    if isinstance(value, date | time | timedelta) and type(value).__module__ != "datetime":
        return value.isoformat() if _has(value, "isoformat") else NotImplemented  # type: ignore[union-attr]
    if _has(value, "strftime", "freqstr"):  # A pandas Period.
        return value.strftime(None)
    if _has(value, "left", "right", "closed"):  # An interval.
        return {"left": value.left, "right": value.right, "closed": value.closed}
    try:
        return pydantic_core.to_jsonable_python(value)
    except pydantic_core.PydanticSerializationError:
        return NotImplemented


def _sequence(value: Any) -> Any:
    if _has(value, "getvalue"):  # Iterating would start where the last write ended.
        return value.getvalue()
    # An HTTP response or an XML element can be iterated, but its items are not all of it.
    if _has(value, "__iter__") and not _has(value, "text"):
        return (item for item in value)
    return NotImplemented


def _text_in(data: bytes) -> str:
    text = data.decode(errors="replace")
    if _CONTROL.search(text) or text.encode() != data:
        raise Unwritable(
            f"it holds {len(data):,} bytes that are not UTF-8 text. Decode text, and return a picture as "
            "tools.Image(data) or a file as tools.File(data, name=…), alone or in a list."
        )
    return text


def _has(value: object, *names: str) -> bool:
    """Asks the class, because some objects answer to any name, and a DataFrame to those of its columns."""
    kind: type = type(value)
    return _class_has(kind, names)


@lru_cache(maxsize=1024)
def _class_has(kind: type, names: tuple[str, ...]) -> bool:
    return all(hasattr(kind, name) for name in names)


def _only_counts(index: Any) -> bool:
    return list(index.names) == [None] and all(type(at) is int and at == n for n, at in enumerate(index))


def _or_none(cell: Any) -> Any:
    """In a table, NaN marks a missing value."""
    return None if isinstance(cell, float) and math.isnan(cell) else cell
