"""From what a tool returned or raised to text."""

import json
import math
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import pydantic_core

from tools.text import clean, mask_secrets


@dataclass(frozen=True)
class Image:
    """The bytes of an image file. A tool may return one, or a list that mixes images with other values."""

    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Outcome:
    """How one call ended. `text` is clean, and an error's secrets are masked."""

    state: Literal["success", "error", "denied", "cancelled", "interrupted"]
    text: str
    traceback: str = ""
    images: tuple[Image, ...] = ()


def returned(value: object) -> Outcome:
    if isinstance(value, Outcome):
        return value
    items = value if isinstance(value, list | tuple) else [value]
    if images := tuple(item for item in items if isinstance(item, Image)):
        text = "\n".join(returned(item).text for item in items if not isinstance(item, Image))
        return Outcome("success", text, images=images)
    # A blank string goes as JSON too: the API refuses blank text, and nobody could read it.
    if isinstance(value, str) and value.strip():
        return Outcome("success", clean(value))
    try:
        text = json.dumps(_plain(value), ensure_ascii=False, allow_nan=False)
    except (ValueError, TypeError, RecursionError) as error:
        return failed(f"The tool ran, but its result can't be written as JSON: {error}")
    return Outcome("success", clean(text))


def failed(message: str) -> Outcome:
    return Outcome("error", f"Error: {clean(mask_secrets(message))}")


def raised(error: BaseException) -> Outcome:
    try:
        message = str(error).strip()
    except Exception:  # Its own __str__ is broken.
        message = ""
    if isinstance(error, KeyError | SystemExit) and message:  # Alone, their message is a bare value.
        message = f"{type(error).__name__}: {message}"
    details = clean(mask_secrets("".join(traceback.format_exception(error))))
    return Outcome("error", failed(message or type(error).__name__).text, details)


def _plain(value: object) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)  # "NaN", "Infinity" or "-Infinity", as a string.
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Mapping):
        return {_key(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(item) for item in value]
    return _plain(pydantic_core.to_jsonable_python(value, fallback=str))


def _key(key: object) -> str:
    plain = _plain(key)
    return plain if isinstance(plain, str) else json.dumps(plain)
