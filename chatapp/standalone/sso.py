"""Single sign-on through allauth's OpenID Connect: who gets an account, and what the others are told."""

import itertools
import logging
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any, NoReturn, TypeVar, cast

from allauth.account.models import EmailAddress
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp
from allauth.socialaccount.providers.base import AuthError, ProviderException
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView, OAuth2LoginView
from csp.decorators import csp_update
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from chatapp import usernames
from chatapp.models import Invitation
from chatapp.render.http import explain
from chatapp.standalone import oidc

logger = logging.getLogger(__name__)

_LONGEST_SUGGESTED = 140  # Leaves room in Django's 150 characters for a number.

View = TypeVar("View", bound=Callable[..., Any])


def may_leave_for_provider(view: View) -> View:
    """Its form posts to us, and we redirect to wherever the provider says. CSP follows redirects."""
    return cast(View, csp_update({"form-action": settings.SSO_FORM_TARGETS})(cast(Any, view)))


@login_not_required
@may_leave_for_provider
def start(request: HttpRequest, provider_id: str) -> HttpResponse:
    return _serve(OAuth2LoginView, request, provider_id)


@login_not_required
def callback(request: HttpRequest, provider_id: str) -> HttpResponse:
    return _serve(OAuth2CallbackView, request, provider_id)


class SocialAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        if sociallogin.state.get("process") == "connect":
            if sociallogin.is_existing and sociallogin.user != request.user:
                advice = _(
                    "That identity is connected to another account. Sign out to use that account, "
                    "or ask an admin to disconnect it."
                )
                _refuse(request, advice)
        elif not sociallogin.is_existing:
            self._admit(request, sociallogin)

    def _admit(self, request: HttpRequest, sociallogin: Any) -> None:
        user = sociallogin.user
        if user.email and User.objects.filter(email__iexact=user.email).exists():
            # Joining them unasked would hand the account to whoever has that address at the provider.
            advice = _("An account has this address already. Sign in to it, and connect it under Account.")
            _refuse(request, advice)
        if not self.is_open_for_signup(request, sociallogin):
            _refuse(request, _why_closed(request, sociallogin))
        claims = oidc.claims_in(sociallogin.account.extra_data)
        names = [claims.get(name, "") for name in ("preferred_username", "given_name", "name")]
        user.username = _free_username([*names, user.email.partition("@")[0]])
        if _verified_address(sociallogin):
            # allauth's copy of an address stays behind when an admin changes the user's.
            EmailAddress.objects.filter(email=user.email).delete()
        else:  # Stored, the address could keep its real owner out.
            user.email = ""
            sociallogin.email_addresses = []

    def is_open_for_signup(self, request: HttpRequest, sociallogin: Any) -> bool:
        return _is_in_domain(_verified_address(sociallogin)) or _invitations(request, sociallogin).exists()

    @transaction.atomic
    def save_user(self, request: HttpRequest, sociallogin: Any, form: Any = None) -> Any:
        used = list(_invitations(request, sociallogin).select_for_update())
        for invitation in used:
            invitation.take_place(sociallogin.user.username)
        if not used and not _is_in_domain(
            _verified_address(sociallogin)
        ):  # Another browser used the link first.
            _refuse(request, _why_closed(request, sociallogin))
        return super().save_user(request, sociallogin, form)

    def get_connect_redirect_url(self, request: HttpRequest, socialaccount: Any) -> str:
        return reverse("tooltrail:account")

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, error: str, exception: Any, extra_context: dict[str, Any]
    ) -> NoReturn:
        if exception:
            raise ImmediateHttpResponse(_failed(request, exception))
        if "state" not in extra_context:  # This browser started no such sign-in, or has finished it.
            if request.user.is_authenticated:
                advice = _("That sign-in was already finished, or has expired. Nothing has changed.")
                raise ImmediateHttpResponse(explain(request, _("You are already signed in"), advice, 200))
            _refuse(request, _("That sign-in was used, has expired, or began in another browser. Try again."))
        said = request.GET.get("error_description") or request.GET.get("error", "")
        if error == AuthError.CANCELLED:  # Also how Okta says that the person isn't assigned to the app.
            _refuse(request, _("The sign-in was cancelled or refused. Try again, or ask an admin."), said)
        raise ImmediateHttpResponse(_failed(request, f"authorization: {said or 'no code'}", said))


def _serve(view: Any, request: HttpRequest, provider_id: str) -> HttpResponse:
    connection = oidc.Connection(request, provider_id)
    try:
        connection.get_provider()
        return cast(HttpResponse, view.adapter_view(connection)(request))
    except SocialApp.DoesNotExist:
        raise Http404 from None
    except ProviderException as error:  # allauth catches none from discovery.
        return _failed(request, error)


def _verified_address(sociallogin: Any) -> str:
    """The person's address in lower case, or "" unless the provider vouches for it."""
    return next((address.email for address in sociallogin.email_addresses if address.verified), "")


def _is_in_domain(address: str) -> bool:
    return bool(address) and address.rpartition("@")[2] in settings.TOOLTRAIL_OIDC_DOMAINS


def _invitations(request: HttpRequest, sociallogin: Any) -> QuerySet[Invitation]:
    """The open ones whose link this browser opened, or that are for the verified address."""
    token = request.session.get("invitation")
    address = _verified_address(sociallogin)
    # Not `iexact`: PostgreSQL compares capitals, and a dotless i has the same capital as i.
    found = [
        each.pk
        for each in Invitation.open()
        if each.token == token or (address and each.email.lower() == address)
    ]
    return Invitation.open().filter(pk__in=found)


def _why_closed(request: HttpRequest, sociallogin: Any) -> str:
    if "invitation" in request.session:
        return _("Your invitation has been used, or has expired. Ask an admin for another.")
    if not _verified_address(sociallogin):
        logger.warning("Single sign-on refused: no address with a true email_verified or xms_edov claim.")
    return _("You have no invitation, and no verified address in an allowed domain. Ask an admin.")


def _heading(request: HttpRequest) -> str:
    if request.user.is_authenticated:
        return _("Single sign-on didn't work")
    return _("You are not signed in")


def _failed(request: HttpRequest, cause: object, said: str = "") -> HttpResponse:
    logger.warning("Single sign-on failed: %r", str(cause)[:500])
    advice = _("Single sign-on failed. Try again, or ask an admin.")
    return explain(request, _heading(request), advice, 401, said)


def _refuse(request: HttpRequest, advice: str, said: str = "") -> NoReturn:
    raise ImmediateHttpResponse(explain(request, _heading(request), advice, 403, said))


def _free_username(suggestions: Iterable[str]) -> str:
    """The first suggestion that can be a username, with a number added if it is taken."""
    name = next(filter(None, map(_as_username, suggestions)), "user")
    taken = set(map(usernames.folded, User.objects.values_list("username", flat=True)))
    numbered = (f"{name}{number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if usernames.folded(each) not in taken)


def _as_username(text: str) -> str:
    """Gives "Mary_OBrien" for "Mary O'Brien", and "" for a name that would have to lose letters."""
    text = usernames.visible(text)
    text = "".join(each for each in text if unicodedata.category(each) not in ("So", "Cf"))  # Emoji.
    words = re.sub("['’\",()\ufe0f]", "", text).split()
    name = "_".join(words)[:_LONGEST_SUGGESTED]
    try:
        User.username_validator(name)
    except ValidationError:
        return ""
    return name
