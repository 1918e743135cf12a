"""Letting people in, and what each may spend."""

import secrets
from datetime import datetime, timedelta

from django.conf import settings
from django.core.validators import MinValueValidator
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from chatapp.models.conversations import Conversation, Message


def new_token() -> str:
    return secrets.token_urlsafe(24)


def in_a_week() -> datetime:
    return timezone.now() + timedelta(days=7)


class Invitation(models.Model):
    token = models.CharField(max_length=64, unique=True, default=new_token, editable=False)
    note = models.CharField(_("who it is for"), max_length=200, blank=True)
    email = models.EmailField(
        _("email address"), blank=True, help_text=_("With single sign-on, this address needs no link.")
    )
    expires_at = models.DateTimeField(_("expires"), default=in_a_week)
    used_by = models.CharField(_("used by"), max_length=150, blank=True, editable=False)

    class Meta:
        verbose_name = _("invitation")
        verbose_name_plural = _("invitations")
        default_permissions = ("add", "view", "delete")

    def __str__(self) -> str:
        return self.note or self.email or f"#{self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("invitation", args=[self.token])

    @classmethod
    def open(cls) -> models.QuerySet["Invitation"]:
        return cls.objects.filter(used_by="", expires_at__gt=timezone.now())


class Share(models.Model):
    """A read-only link to one branch, as it stood. Deleting the row revokes it."""

    token = models.CharField(max_length=64, unique=True, default=new_token)
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="shares")
    leaf = models.ForeignKey(Message, models.CASCADE, related_name="+")
    title = models.CharField(max_length=200)
    is_public = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("shared", args=[self.token])


class Allowance(models.Model):
    """One user's daily limits, where they differ from the server's."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    dollars = models.DecimalField(
        _("US dollars a day"),
        max_digits=9,
        decimal_places=2,
        null=True,
        blank=True,
        validators=[MinValueValidator(0)],
    )
    tokens = models.PositiveBigIntegerField(
        _("tokens a day"), null=True, blank=True, help_text=_("For models with no known price.")
    )

    class Meta:
        verbose_name = _("daily limit")
        verbose_name_plural = _("daily limits")

    def __str__(self) -> str:
        return str(self.user)


class Spending(models.Model):
    """What a user spent on one day in UTC. Apart from model calls, so that deleting those refunds nothing."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    day = models.DateField()
    dollars = models.DecimalField(max_digits=15, decimal_places=9, default=0)
    unpriced_tokens = models.BigIntegerField(default=0)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["user", "day"], name="one_row_a_day")]

    def __str__(self) -> str:
        return f"{self.user_id} on {self.day}"
