"""Whether the login behind an open socket still holds."""

from collections.abc import Collection
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db.models import Value
from django.utils import timezone


@dataclass(frozen=True)
class Login:
    session_key: str
    user_id: int
    password_hash: str


def still_valid(logins: Collection[Login]) -> set[Login]:
    """A login ends with its session, and when its user is deactivated or changes password."""
    keys = {each.session_key for each in logins}
    sessions = Session.objects.filter(pk__in=keys, expire_date__gt=timezone.now())
    users = User.objects.filter(pk__in={each.user_id for each in logins}, is_active=True)
    # One query: a session's key comes with 0, which is no user's id, and a password with its user's.
    found = set(users.values_list("password", "pk").union(sessions.values_list("pk", Value(0))))
    return {each for each in logins if {(each.session_key, 0), (each.password_hash, each.user_id)} <= found}
