"""The tokens with which programs act as a user."""

import hashlib
import secrets

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatapp import users
from chatapp.users import User


class ApiToken(models.Model):
    """Deleting the row revokes it. A token is 256 random bits, so a fast hash is enough."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tooltrail_api_tokens")
    name = models.CharField(_("name"), max_length=100, blank=True)
    hash = models.CharField(max_length=64, unique=True, editable=False)
    ending = models.CharField(max_length=4, editable=False)  # For telling tokens apart.
    created_at = models.DateTimeField(_("created"), default=timezone.now)
    used_at = models.DateTimeField(_("last used"), null=True)

    class Meta:
        verbose_name = _("API token")
        verbose_name_plural = _("API tokens")
        default_permissions = ()
        ordering = ("-pk",)

    def __str__(self) -> str:
        return f"{self.name} …{self.ending}".strip()

    @classmethod
    def issue(cls, user: User, name: str = "") -> str:
        """Returns the token itself, which is stored nowhere."""
        secret = f"tt_{secrets.token_hex(32)}"
        cls.objects.create(user=user, name=name, hash=_hashed(secret), ending=secret[-4:])
        return secret

    @classmethod
    def find(cls, secret: str) -> "ApiToken | None":
        """A token counts only while its user may chat."""
        token = cls.objects.select_related("user").filter(hash=_hashed(secret.strip())).first()
        if token and users.may_chat(token.user):
            return token
        return None


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
