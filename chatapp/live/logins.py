"""Whether the login behind an open socket or a waiting request still holds."""

import contextlib
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.db import Error
from django.http import HttpRequest
from django.utils import timezone

from chatapp.db import thread_pools
from chatapp.models import ApiToken
from chatapp.users import User, UserId, may_chat


@dataclass(frozen=True)
class Login:
    """A browser's session, or else a program's token."""

    user_id: UserId
    session_key: str | None = None
    auth_hash: str = ""
    token_id: int | None = None


async def token_for(secret: str) -> ApiToken | None:
    """Its use is noted, at most once a minute."""
    token = await thread_pools.read(ApiToken.find, secret)
    now = timezone.now()
    if token and not (token.used_at and now - token.used_at < timedelta(minutes=1)):
        with contextlib.suppress(Error):  # A full disk needn't keep a program from reading.
            await thread_pools.write(ApiToken.objects.filter(pk=token.pk).update, used_at=now)
    return token


def in_session(request: HttpRequest) -> tuple[User, Login] | None:
    """Whoever is signed in by a socket's cookie, if they may chat. No middleware has seen `request`."""
    session = _session_store()(request.COOKIES.get(settings.SESSION_COOKIE_NAME))
    # After a change of SECRET_KEY, Django would move the session to a key that a socket can't hand over.
    session.cycle_key = session.flush = lambda: None
    request.session = session
    user = auth.get_user(request)
    if not (user.is_authenticated and may_chat(user)):
        return None
    return user, Login(user.pk, request.session.session_key, user.get_session_auth_hash())


def still_valid(logins: Collection[Login]) -> set[Login]:
    """A login ends when its user may no longer chat. A session also ends when its user changes password."""
    users = auth.get_user_model()._default_manager.filter(pk__in={each.user_id for each in logins})
    hashes = {user.pk: user.get_session_auth_hash() for user in users if may_chat(user)}
    token_ids = {each.token_id for each in logins if each.token_id}
    tokens = set(ApiToken.objects.filter(pk__in=token_ids).values_list("pk", flat=True))
    sessions = _live_sessions({each.session_key for each in logins if each.session_key})
    valid = set()
    for login in logins:
        by_token = login.token_id in tokens and login.user_id in hashes
        by_session = login.session_key in sessions and login.auth_hash == hashes.get(login.user_id)
        if by_token or by_session:
            valid.add(login)
    return valid


def _live_sessions(keys: set[str]) -> set[str]:
    store = _session_store()
    if hasattr(store, "get_model_class"):  # They are in the database, so one query serves for all.
        live = store.get_model_class().objects.filter(pk__in=keys, expire_date__gt=timezone.now())
        return set(live.values_list("pk", flat=True))
    return {key for key in keys if auth.SESSION_KEY in store(key)}


def _session_store() -> Any:
    return import_module(settings.SESSION_ENGINE).SessionStore
