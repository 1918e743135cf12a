"""The limit on failed logins from one address.

allauth counts an attempt until it has succeeded, so it would refuse a class that signs in at once.
"""

import ipaddress
from typing import Any

from allauth.account.adapter import get_adapter
from django.contrib.auth.models import User
from django.core.cache import cache
from django.db.models.signals import pre_save
from django.dispatch import receiver

from chatapp import usernames

MOST = 10
SECONDS = 60


def record(address: str) -> None:
    """Each failure takes a free key, so that two at once are both counted, with no lock."""
    for key in _keys(address):
        if cache.add(key, True, SECONDS):
            return


def is_blocked(address: str) -> bool:
    return len(cache.get_many(_keys(address))) == MOST


def _keys(address: str) -> list[str]:
    return [f"failed-login:{_network_of(address)}:{number}" for number in range(MOST)]


def _network_of(address: str) -> str:
    """One IPv6 subscriber has a whole /64 to choose from."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((parsed, 64), strict=False))


@receiver(pre_save, sender=User)
def unlock_on_new_password(instance: User, raw: bool, update_fields: Any, **kwargs: Any) -> None:
    """Forget a name's failed logins, whether a link, the admin or `changepassword` sets the password."""
    if raw or (update_fields and "password" not in update_fields):
        return
    if User.objects.filter(pk=instance.pk).exclude(password=instance.password).exists():
        # allauth's own reset by mail calls this. It has no public name.
        get_adapter()._delete_login_attempts_cached_email(None, username=usernames.folded(instance.username))
