"""The key by which an AG-UI thread's name leads to its conversation.

A backup holds this and not the secret key, so threads outlive a restore though nothing can be signed with it.
"""

import hashlib
from functools import cache

from django.conf import settings

from chatapp import folders

FILE = "thread-key"


@cache
def current() -> str:
    return folders.kept_secret(folders.made_home() / FILE, first=derived_from(settings.SECRET_KEY))


def derived_from(secret_key: str) -> str:
    """As Django's `salted_hmac` does. Stored conversations got their ids from that."""
    return hashlib.sha1(f"AG-UI threads{secret_key}".encode()).hexdigest()
