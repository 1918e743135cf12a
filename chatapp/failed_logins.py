"""The limit on failed logins from one address.

allauth counts an attempt until it has succeeded, so it would refuse a class that signs in at once.
"""

import ipaddress

from django.core.cache import cache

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
