"""Ending a user's ways in for good: sessions, API tokens and single sign-on."""

from typing import Any

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.db.models.signals import pre_save
from django.dispatch import receiver
from django.utils import timezone

from chatapp.models import ApiToken


def after_reset(user: Any) -> None:
    """Whoever stole the old password may have made tokens, or connected an identity of their own.

    Django itself ends the sessions that began under another password.
    """
    ApiToken.objects.filter(user=user).delete()
    if user.has_usable_password():  # Otherwise an admin has left single sign-on as the only way in.
        SocialAccount.objects.filter(user=user).delete()


class Revoking:
    """For a form that resets a password."""

    def save(self, commit: bool = True) -> Any:
        user = super().save(commit)  # type: ignore[misc]
        after_reset(user)
        return user


@receiver(pre_save, sender=settings.AUTH_USER_MODEL)
def end_all_on_deactivation(sender: Any, instance: Any, raw: bool, update_fields: Any, **kwargs: Any) -> None:
    """Also on reactivation, since `update()` and earlier versions deactivate a user without coming here."""
    if raw or (update_fields and "is_active" not in update_fields):
        return
    stored = sender._default_manager.filter(pk=instance.pk).first()
    if stored and stored.is_active != instance.is_active:
        ApiToken.objects.filter(user=instance).delete()
        _end_sessions(instance)


def _end_sessions(user: Any) -> None:
    """A session names its user only inside its signed data."""
    live = Session.objects.filter(expire_date__gt=timezone.now())
    own = [each for each in live.iterator() if each.get_decoded().get(SESSION_KEY) == str(user.pk)]
    for session in own:
        session.delete()
