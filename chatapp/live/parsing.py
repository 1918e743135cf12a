"""Reading the JSON of a frame or a request, in bounded time and memory."""

import json
import re
from typing import Any

from chatapp.claude.blocks import cleaned

MOST_VALUES = 10_000
# A string, which may be cut short, or else a mark that a value follows.
_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*+"?|[,\[{]', re.DOTALL)


class TooManyValues(ValueError):
    pass


def parse(text: str, most_values: int = MOST_VALUES) -> Any:
    """Raises ValueError or RecursionError.

    Values are counted first. Three bytes can be one, and each costs a thousand if a validator refuses it.
    """
    values = strings = 0
    for token in _TOKEN.finditer(text):
        if text[token.start()] == '"':
            strings += 1
        else:
            values += 1
        if values > most_values:
            raise TooManyValues(f"It holds over {most_values:,} values.")
        if strings > 2 * values + 1:  # More than a key and a value for each: json.loads will say where.
            break
    return cleaned(json.loads(text))
