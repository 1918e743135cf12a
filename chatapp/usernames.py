"""Usernames in any alphabet: "Đức", "đức" and "ĐỨC" are one name, however their accents are encoded.

Names are compared here and not in SQL, because SQLite ignores the case of ASCII letters only, and
PostgreSQL goes by its locale.
"""

import re
import unicodedata

from django.contrib.auth import get_user_model

_BLANK_LETTERS = re.compile("[\u115f\u1160]")  # Hangul's fillers count as letters, and show nothing.


def visible(name: str) -> str:
    return _BLANK_LETTERS.sub("", unicodedata.normalize("NFKC", name))


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", visible(name).casefold())


def stored_spelling(typed: str) -> str:
    """The name of the account that was meant. Where two differ only in case, each needs its own case."""
    exact = unicodedata.normalize("NFKC", typed)
    model = get_user_model()
    if model._default_manager.filter(**{model.USERNAME_FIELD: exact}).exists():
        return exact
    alike = names_like(typed)
    return alike[0] if len(alike) == 1 else typed


def names_like(name: str) -> list[str]:
    wanted = folded(name)
    model = get_user_model()
    stored = model._default_manager.values_list(model.USERNAME_FIELD, flat=True)
    return [each for each in stored if folded(str(each)) == wanted]
