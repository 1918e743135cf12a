"""Asking the Claude API why its prompt cache missed, and reading what it answers."""

from dataclasses import dataclass

from chatapp.claude.blocks import Json

FIELD = "diagnostics"  # Of a request's body, and of its response.


@dataclass(frozen=True)
class CacheMiss:
    reason: str  # The API's word, such as "tools_changed".
    tokens: int | None  # About how many would have been read from the cache.


def parameter(previous_id: object) -> Json:
    """The API refuses an id of another shape, such as one that a compatible server gave."""
    is_usable = isinstance(previous_id, str) and previous_id.startswith("msg_")
    return {FIELD: {"previous_message_id": previous_id if is_usable else None}}


def cache_miss(details: Json) -> CacheMiss | None:
    """`details` may come from a compatible server or an import, so they may have any shape."""
    match details.get(FIELD):
        case {"cache_miss_reason": {"type": str(reason)} as found}:
            tokens = found.get("cache_missed_input_tokens")
            return CacheMiss(reason[:100], tokens if type(tokens) is int and 0 <= tokens < 2**31 else None)
    return None
