"""What each user has entrusted to Tooltrail, for tools to act as them."""

import base64

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.db import models
from django.utils.crypto import salted_hmac

from chatapp.conf import config
from chatapp.models.fields import JSONTextField
from chatapp.models.tools import McpServer


class Encrypted(models.Model):
    """Each row has a key of its own, so a value that is copied to another user's row can't be read."""

    ciphertext = models.TextField()

    class Meta:
        abstract = True

    @property
    def value(self) -> str | None:
        """None if it was encrypted with a key that is lost."""
        try:
            return self._fernet().decrypt(self.ciphertext).decode()
        except InvalidToken:
            return None

    def encrypt(self, value: str) -> None:
        self.ciphertext = self._fernet().encrypt(value.encode()).decode()

    @property
    def _identity(self) -> str:
        """The row's key is derived from this, so changing how it is spelt would lose every stored value."""
        raise NotImplementedError

    def _fernet(self) -> MultiFernet:
        """It encrypts with the first key, and decrypts with any."""
        fernets = []
        for secret in filter(
            None, [config().credentials_key, settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
        ):
            key = salted_hmac(self._meta.label, self._identity, secret, algorithm="sha256")
            fernets.append(Fernet(base64.urlsafe_b64encode(key.digest())))
        return MultiFernet(fernets)


class Secret(Encrypted):
    """One user's value for a name in `@tool(secrets=…)`."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_index=False, related_name="+")
    name = models.CharField(max_length=128)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["user", "name"], name="one_value_for_a_secret")]

    def __str__(self) -> str:
        return self.name

    @property
    def _identity(self) -> str:
        return f"{self.user_id}/{self.name}"


class OAuthRecord(Encrypted):
    """A value of the MCP SDK's: tokens, a registered client, or a sign-in under way, which has no user."""

    key = models.CharField(max_length=200, primary_key=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    server = models.ForeignKey(McpServer, models.CASCADE, related_name="oauth_records")
    expires_at = models.DateTimeField(null=True, db_index=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.key

    @property
    def _identity(self) -> str:
        return self.key


class Listing(models.Model):
    """What a server lists for one user. A description or a schema may tell of their private data."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_index=False, related_name="+")
    server = models.ForeignKey(McpServer, models.CASCADE, related_name="listings")
    definitions = JSONTextField(default=dict)  # By the tool's name.
    instructions = models.TextField(blank=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["user", "server"], name="one_listing_for_a_user")]

    def __str__(self) -> str:
        return f"listing {self.pk}"
