"""What tells calls of one tool apart, in the few words that fit on a lane."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from os.path import commonprefix

from chatapp.models import ToolCall
from tools.text import shorten

LENGTH = 80
_LONGEST_COMMON_START = 10
_LAST_WORD = re.compile(r"\w{1,6}\Z")

Place = tuple[str | int, ...]  # The keys and indexes that lead to a value.


def of(calls: list[ToolCall]) -> list[str]:
    """For each call, the values in which its input differs from that of another call of its name."""
    inputs = [_values_of(call) for call in calls]
    namesakes: dict[str, list[int]] = defaultdict(list)
    for number, call in enumerate(calls):
        namesakes[call.name].append(number)
    words = [""] * len(calls)
    for numbers in namesakes.values():
        starts = _starts_of_differences([inputs[number] for number in numbers])
        for number in numbers:
            parts = [_from(text, starts[place]) for place, text in inputs[number].items() if place in starts]
            words[number] = shorten(", ".join(parts), LENGTH)
    return words


def _starts_of_differences(inputs: list[dict[Place, str]]) -> dict[Place, int]:
    """For each place where the inputs differ, how many characters of its value needn't be shown."""
    by_place: dict[Place, list[str]] = defaultdict(list)
    for values in inputs:
        for place, text in values.items():
            by_place[place].append(text)
    starts = {}
    for place, texts in by_place.items():
        if len(set(texts)) > 1:
            starts[place] = _length_to_skip(texts)
        elif len(texts) < len(inputs):
            starts[place] = 0
    return starts


def _length_to_skip(texts: list[str]) -> int:
    """Paths, addresses and queries often begin alike, and would fill the lane with that."""
    common = commonprefix(texts)  # noqa: RUF071
    if len(common) <= _LONGEST_COMMON_START:
        return 0
    return len(_LAST_WORD.sub("", common))


def _from(text: str, start: int) -> str:
    return "…" + text[start:] if start else text


def _values_of(call: ToolCall) -> dict[Place, str]:
    """An input that is hidden, unfinished or invalid has none."""
    try:
        return dict(_leaves(json.loads(call.input), ()))
    except (ValueError, RecursionError):
        return {}


def _leaves(value: object, place: Place) -> Iterator[tuple[Place, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*place, key))
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _leaves(inner, (*place, index))
    elif isinstance(value, str):
        yield place, " ".join(value.split())
    else:
        yield place, json.dumps(value)
