"""The limits on failed logins: from one address, and for one username.

allauth's own count an attempt until it has succeeded, so they would refuse a class that signs in at once.
Nor has it a public way to unlock a name.
"""

import hashlib
import ipaddress
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.core.cache import cache
from django.db.models.signals import pre_save
from django.dispatch import receiver

from chatapp import usernames


@dataclass(frozen=True)
class Failures:
    """Each failure takes a free cache key for `seconds`, so two at once are both counted, with no lock."""

    subject: str
    most: int
    seconds: int

    def record(self) -> None:
        for key in self._keys():
            if cache.add(key, True, self.seconds):
                return

    def are_too_many(self) -> bool:
        return len(cache.get_many(self._keys())) == self.most

    def forget(self) -> None:
        cache.delete_many(self._keys())

    def _keys(self) -> list[str]:
        return [f"failed-login:{self.subject}:{number}" for number in range(self.most)]


def from_address(address: str) -> Failures:
    return Failures(_network_of(address), most=10, seconds=60)


def for_username(name: str) -> Failures:
    """Every spelling of a name counts as one. It is hashed, because people type passwords there too."""
    digest = hashlib.sha256(usernames.folded(name).encode()).hexdigest()
    return Failures(digest, most=5, seconds=300)


@receiver(pre_save, sender=User)
def unlock_on_new_password(instance: User, raw: bool, update_fields: Any, **kwargs: Any) -> None:
    """Forget a name's failed logins, whether a link, the admin or `changepassword` sets the password."""
    if raw or (update_fields and "password" not in update_fields):
        return
    if User.objects.filter(pk=instance.pk).exclude(password=instance.password).exists():
        for_username(instance.username).forget()


def _network_of(address: str) -> str:
    """One IPv6 subscriber has a whole /64 to choose from."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((parsed, 64), strict=False))
