"""JSON that others wrote, which may have any shape, and may hold what the API would refuse."""

import json
from typing import Any


def as_object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def objects_in(value: object) -> list[dict[str, Any]]:
    return [each for each in as_list(value) if isinstance(each, dict)]


def strictly_encoded(value: object) -> bytes:
    """Raises ValueError for NaN, Infinity or a lone surrogate, all of which `json.loads` lets in."""
    return json.dumps(value, ensure_ascii=False, allow_nan=False).encode()


def parsed_if_json(text: str) -> Any:
    """The value that `text` spells in strict JSON, or else `text` itself."""
    try:
        value = json.loads(text)
        strictly_encoded(value)
    except (ValueError, RecursionError):
        return text
    return value
