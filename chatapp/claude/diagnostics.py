"""Asking the Claude API why its prompt cache missed, and reading what it answers."""

from dataclasses import dataclass

from chatapp.claude.blocks import Json
from chatapp.claude.failures import Cause, Failure
from chatapp.claude.pauses import Pauses

FIELD = "diagnostics"  # Of a request's body, and of its response.

paused = Pauses()  # Where the server refused a request with the field, and took it without.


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


def may_have_caused(parameters: Json, failure: Failure) -> bool:
    """The Claude API, known by its request ids, names a field that it refuses. Other servers may not."""
    is_unexplained = failure.cause in (Cause.REFUSED, Cause.SETUP) and failure.index is None
    is_other_server = not failure.request_id.startswith("req_")
    return FIELD in parameters and (FIELD in failure.detail or (is_unexplained and is_other_server))
