"""Single sign-on through allauth's OpenID Connect: who gets an account."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from csp.decorators import csp_update
from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.shortcuts import render
from django.utils.translation import gettext as _

from chatapp.models import Invitation

View = TypeVar("View", bound=Callable[..., Any])


def may_leave_for_provider(view: View) -> View:
    """Its form posts to us, and we redirect to wherever the provider says. CSP follows redirects."""
    return cast(View, csp_update({"form-action": settings.SSO_FORM_TARGETS})(cast(Any, view)))


class SocialAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        if sociallogin.is_existing or sociallogin.state.get("process") == "connect":
            return
        if sociallogin.user.email and User.objects.filter(email__iexact=sociallogin.user.email).exists():
            # Joining them unasked would hand the account to whoever has that address at the provider.
            _refuse(
                request,
                _("An account has this address already. Sign in to it, and connect it under Account."),
            )
        if not self.is_open_for_signup(request, sociallogin):
            _refuse(
                request,
                _("You have no invitation, and no verified address in an allowed domain. Ask an admin."),
            )

    def is_open_for_signup(self, request: HttpRequest, sociallogin: Any) -> bool:
        domains = {address.rpartition("@")[2] for address in _verified(sociallogin)}
        return (
            bool(domains & set(settings.TOOLTRAIL_OIDC_DOMAINS))
            or _invitations(request, sociallogin).exists()
        )

    @transaction.atomic
    def save_user(self, request: HttpRequest, sociallogin: Any, form: Any = None) -> Any:
        if not _verified(sociallogin):  # Or it could keep the address's real owner out.
            sociallogin.user.email, sociallogin.email_addresses = "", []
        invitations = _invitations(request, sociallogin)
        user = super().save_user(request, sociallogin, form)
        invitations.update(used_by=user.get_username())
        return user

    def get_connect_redirect_url(self, request: HttpRequest, socialaccount: Any) -> str:
        return "/account/"


def _verified(sociallogin: Any) -> list[str]:
    return [address.email.lower() for address in sociallogin.email_addresses if address.verified]


def _invitations(request: HttpRequest, sociallogin: Any) -> QuerySet[Invitation]:
    """The one whose link this browser opened, or one for a verified address."""
    found = Q(token=request.session.get("invitation", ""))
    for address in _verified(sociallogin):
        found |= Q(email__iexact=address)
    return Invitation.open().filter(found)


def _refuse(request: HttpRequest, reason: str) -> None:
    raise ImmediateHttpResponse(
        render(request, "socialaccount/authentication_error.html", {"reason": reason}, status=403)
    )
