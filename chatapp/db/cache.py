"""Small values that every process must see alike. A site's own cache may be one for each process, or none."""

from typing import Any

from django.core.cache.backends.db import DatabaseCache

from chatapp.db.transactions import writing

# The standalone server counts failed logins in the same table, and they must not be crowded out.
_cache = DatabaseCache("chatapp_cache", {"OPTIONS": {"MAX_ENTRIES": 100_000}})

get = _cache.get


@writing()
def put(key: str, value: Any, seconds: int | None) -> None:
    _cache.set(key, value, seconds)


@writing()
def add(key: str, value: Any, seconds: int) -> bool:
    """Returns False if the key has a value already."""
    return _cache.add(key, value, seconds)
