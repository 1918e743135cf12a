"""Whether the login behind an open socket or a waiting request still holds."""

import contextlib
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta

from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db import Error
from django.db.models import Value
from django.utils import timezone

from chatapp.db import thread_pools
from chatapp.models import ApiToken


@dataclass(frozen=True)
class Login:
    """A browser's session, or else a program's token."""

    user_id: int
    session_key: str = ""
    password_hash: str = ""
    token_id: int | None = None


async def token_for(secret: str) -> ApiToken | None:
    """Its use is noted, at most once a minute."""
    token = await thread_pools.read(ApiToken.find, secret)
    now = timezone.now()
    if token and not (token.used_at and now - token.used_at < timedelta(minutes=1)):
        with contextlib.suppress(Error):  # A full disk needn't keep a program from reading.
            await thread_pools.write(ApiToken.objects.filter(pk=token.pk).update, used_at=now)
    return token


def still_valid(logins: Collection[Login]) -> set[Login]:
    """A login ends when its user is deactivated. A session also ends when its user changes password."""
    by_token = {each for each in logins if each.token_id}
    tokens = set(
        ApiToken.valid().filter(pk__in=[each.token_id or 0 for each in by_token]).values_list("pk", flat=True)
    )
    return {each for each in by_token if each.token_id in tokens} | _in_session(set(logins) - by_token)


def _in_session(logins: set[Login]) -> set[Login]:
    keys = {each.session_key for each in logins}
    sessions = Session.objects.filter(pk__in=keys, expire_date__gt=timezone.now())
    users = User.objects.filter(pk__in={each.user_id for each in logins}, is_active=True)
    # One query: a session's key comes with 0, which is no user's id, and a password with its user's.
    found = set(users.values_list("password", "pk").union(sessions.values_list("pk", Value(0))))
    return {each for each in logins if {(each.session_key, 0), (each.password_hash, each.user_id)} <= found}
