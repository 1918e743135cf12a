"""Reading and writing users' secrets and OAuth records."""

from datetime import timedelta
from typing import TYPE_CHECKING, Any

from django.utils import timezone

from chatapp.db import thread_pools
from chatapp.db.transactions import locked, writing
from chatapp.models import McpServer, OAuthRecord, Secret
from chatapp.toolbox.addresses import address_of
from chatapp.users import User
from tools.masking import SHORTEST_SECRET

if TYPE_CHECKING:
    from mcp.client.oauth import StoreKey

    from tools.mcp.accounts import Accounts
    from tools.mcp.config import ServerConfig


def secrets_of(user: User) -> dict[str, str]:
    """The user is asked again for one that can't be decrypted, or that is too short to be masked."""
    values = {row.name: row.value or "" for row in Secret.objects.filter(user=user)}
    return {name: value for name, value in values.items() if len(value) >= SHORTEST_SECRET}


async def load_secrets(user: Any) -> dict[str, str]:
    return await thread_pools.read(secrets_of, user) if user else {}


@writing()
def keep_secret(user: User, name: str, value: str) -> None:
    secret = Secret(user=user, name=name)
    secret.encrypt(value)
    Secret.objects.update_or_create(user=user, name=name, defaults={"ciphertext": secret.ciphertext})


def encrypt_again() -> None:
    """With the newest key, so that a site can drop SECRET_KEY_FALLBACKS and lose none of them."""
    for row in [*Secret.objects.all(), *OAuthRecord.objects.all()]:
        unchanged = type(row)._default_manager.filter(pk=row.pk, ciphertext=row.ciphertext)
        value = row.value
        if value is not None:
            row.encrypt(value)
            unchanged.update(ciphertext=row.ciphertext)


def accounts_at(config: "ServerConfig") -> "Accounts":
    from tools.mcp.accounts import Accounts  # The SDK takes a second to import.

    return Accounts(config, OAuthStore(config.name, address_of(config)))


class OAuthStore:
    """The SDK's store for one server. The database makes it the same on every node."""

    def __init__(self, server: str, address: str) -> None:
        self._server = server
        self._address = address

    async def get(self, key: "StoreKey", /) -> str | None:
        return await thread_pools.read(self._get, key)

    async def compare_and_set(
        self, key: "StoreKey", expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        return await thread_pools.write(self._compare_and_set, key, expected, value, ttl)

    def _get(self, key: "StoreKey") -> str | None:
        row = OAuthRecord.objects.filter(key=self._name(key)).exclude(expires_at__lt=timezone.now()).first()
        return row.value if row else None

    @writing()
    def _compare_and_set(
        self, key: "StoreKey", expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        server = locked(McpServer.objects.filter(name=self._server), no_key=True).get()
        if self._get(key) != expected:
            return False
        server.oauth_records.filter(expires_at__lt=timezone.now()).delete()
        row = OAuthRecord(key=self._name(key), server=server)
        if value is None:
            row.delete()
        else:
            row.user_id = key.context.user_id if key.context else None
            row.expires_at = None if ttl is None else timezone.now() + timedelta(seconds=ttl)
            row.encrypt(value)
            row.save()
        return True

    def _name(self, key: "StoreKey") -> str:
        """A node whose config has another URL for this name finds none of these records."""
        return f"{self._address}/{key}"
