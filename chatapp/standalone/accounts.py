"""Getting an account: the setup link, invitations and password resets. Signing in is allauth's job."""

import logging
from pathlib import Path
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordResetForm, SetPasswordForm, UserCreationForm
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.contrib.auth.views import PasswordResetConfirmView
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse, reverse_lazy
from django.utils.crypto import constant_time_compare
from django.utils.http import urlsafe_base64_encode
from django.utils.translation import gettext as _

from chatapp import folders, usernames
from chatapp.conf import config
from chatapp.conversations import mail
from chatapp.models import Invitation, SharedValue
from chatapp.render.http import explain
from chatapp.standalone import failed_logins, revocation
from chatapp.standalone.sso import may_leave_for_provider

logger = logging.getLogger(__name__)

BACKEND = settings.AUTHENTICATION_BACKENDS[0]


class ResetForm(revocation.Revoking, SetPasswordForm):  # type: ignore[type-arg]
    pass


reset_password = PasswordResetConfirmView.as_view(
    form_class=ResetForm,
    template_name="account/reset.html",
    post_reset_login=True,
    post_reset_login_backend=BACKEND,
    success_url=reverse_lazy("tooltrail:new-conversation"),
)


def reset_path(user: User) -> str:
    arguments = [urlsafe_base64_encode(str(user.pk).encode()), default_token_generator.make_token(user)]
    return reverse("password-reset", args=arguments)


@login_not_required
def forgot_password(request: HttpRequest) -> HttpResponse:
    """It says the same whether or not the address is known, and mails each account once in five minutes."""
    if not config().mail:
        raise Http404
    form = PasswordResetForm(request.POST or None, label_suffix="")
    if not form.is_valid():
        return render(request, "account/forgot.html", {"form": form})
    for user in form.get_users(form.cleaned_data["email"]):
        if SharedValue.add(f"reset:{user.pk}", True, 5 * 60):
            words = _("Choose a new password for %s here. The link works once, within three days:") % user
            try_to_mail(user.email, _("Your Tooltrail password"), words, reset_path(user))
    advice = _("If an account has that address, a link is on its way to it.")
    return explain(request, _("Look in your mail"), advice, 200)


def try_to_mail(address: str, subject: str, words: str, path: str) -> bool:
    """At once and only once, since a link that lets somebody in isn't stored."""
    try:
        mail.send(address, subject, f"{words}\n\n{mail.link_to(path)}\n")
    except OSError as error:  # As all of smtplib's are.
        logger.error("A link can't be mailed: %r", error)
        return False
    return True


class DistinctUsername:
    """For a form that creates or renames a user: refuses a name that is another's in a different case."""

    instance: Any
    cleaned_data: dict[str, Any]

    def clean_username(self) -> str:
        name: str = self.cleaned_data["username"]
        if name != self.instance.username and set(usernames.names_like(name)) - {self.instance.username}:
            raise self.instance.unique_error_message(User, ["username"])
        return name


class NewAccountForm(DistinctUsername, UserCreationForm):  # type: ignore[type-arg]
    pass


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def authenticate(self, request: HttpRequest, *, username: str, password: str, **others: str) -> Any:
        limits = failed_logins.from_address(self.get_client_ip(request)), failed_logins.for_username(username)
        self._refuse_if_blocked(*limits)
        user = super().authenticate(request, username=usernames.stored_spelling(username), password=password)
        self._refuse_if_blocked(*limits)  # Of many guesses made at once, those past a limit get no answer.
        if user is None:
            for failures in limits:
                failures.record()
        return user

    def _refuse_if_blocked(self, *limits: failed_logins.Failures) -> None:
        if any(failures.are_too_many() for failures in limits):
            raise self.validation_error("too_many_login_attempts")

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return reverse("tooltrail:account", query={"changed": "1"})

    def add_message(self, *args: object, **kwargs: object) -> None:
        """allauth would announce every sign-in and sign-out, on whichever page comes next."""


def setup_path() -> str | None:
    """The link that creates the first admin, for as long as there is none."""
    if _has_admin():
        _token_file().unlink(missing_ok=True)
        return None
    return reverse("setup", args=[folders.kept_secret(_token_file())])


@login_not_required
@transaction.atomic
def setup(request: HttpRequest, token: str) -> HttpResponse:
    if _has_admin():
        advice = _("The admin account exists. Sign in, or ask an admin for an invitation.")
        return explain(request, _("This server is already set up"), advice, 404)
    if not (_token_file().exists() and constant_time_compare(token, _token_file().read_text())):
        advice = _("Copy the whole link that the server printed at its latest start.")
        return explain(request, _("This link isn't valid"), advice, 404)
    form = NewAccountForm(request.POST or None, label_suffix="")
    if form.is_valid():
        form.instance.is_staff = form.instance.is_superuser = True
        login(request, form.save(), BACKEND)
        transaction.on_commit(_token_file().unlink)
        return redirect("tooltrail:new-conversation")
    return render(request, "account/setup.html", {"form": form})


@login_not_required
@may_leave_for_provider
@transaction.atomic
def accept_invitation(request: HttpRequest, token: str) -> HttpResponse:
    invitation = Invitation.open().select_for_update().filter(token=token).first()
    if invitation is None:
        return _explain_closed_invitation(request, token)
    form = NewAccountForm(request.POST or None, label_suffix="")
    if form.is_valid():
        form.instance.email = invitation.email
        login(request, form.save(), BACKEND)
        invitation.take_place(form.instance.username)
        return redirect("tooltrail:new-conversation")
    request.session["invitation"] = token  # For single sign-on, which leaves this page.
    return render(request, "account/invitation.html", {"form": form})


def _explain_closed_invitation(request: HttpRequest, token: str) -> HttpResponse:
    invitation = Invitation.objects.filter(token=token).first()
    if invitation is None:
        advice = _("The invitation was withdrawn, or the link is incomplete. Ask an admin for another.")
        return explain(request, _("This link isn't valid"), advice, 404)
    if invitation.is_used_up:
        advice = _("If you made an account with it, use that account. If not, ask an admin for another.")
        return explain(request, _("This invitation has been used"), advice, 404)
    return explain(request, _("This invitation has expired"), _("Ask an admin for another."), 404)


def _has_admin() -> bool:
    return User.objects.filter(is_superuser=True).exists()


def _token_file() -> Path:
    return config().home / "setup-token"
