"""Getting an account. Signing in is django-allauth's job."""

from pathlib import Path
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from django import forms
from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import SetPasswordForm, UserCreationForm
from django.contrib.auth.models import User
from django.contrib.auth.views import PasswordResetConfirmView
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.crypto import constant_time_compare
from django.utils.translation import gettext as _

from chatapp import environment, failed_logins, revocation, usernames
from chatapp.models import Invitation, Profile
from chatapp.render.access import user_of
from chatapp.render.http import explain
from chatapp.render.usage import count, money
from chatapp.runs import spending
from chatapp.views import connections, secrets
from chatapp.views.sso import may_leave_for_provider

BACKEND = settings.AUTHENTICATION_BACKENDS[0]


class ResetForm(SetPasswordForm):  # type: ignore[type-arg]
    def save(self, commit: bool = True) -> Any:
        user = super().save(commit)
        revocation.after_reset(user)
        return user


reset_password = PasswordResetConfirmView.as_view(
    form_class=ResetForm,
    template_name="account/reset.html",
    post_reset_login=True,
    post_reset_login_backend=BACKEND,
    success_url="/",
)


class NewAccountForm(usernames.DistinctUsername, UserCreationForm):  # type: ignore[type-arg]
    pass


class InstructionsField(forms.CharField):
    def to_python(self, value: Any) -> str:
        """A browser counts a line break as one character, but sends it as two."""
        return (super().to_python(value) or "").replace("\r\n", "\n")

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        """With a `maxlength`, the browser would cut a paste without a word."""
        return {}


class ProfileForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Profile
        fields = ("instructions",)
        field_classes = {"instructions": InstructionsField}
        widgets = {"instructions": forms.Textarea({"rows": 5, "dir": "auto"})}


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def authenticate(self, request: HttpRequest, *, username: str, password: str, **others: str) -> Any:
        address = self.get_client_ip(request)
        self._refuse_if_blocked(address)
        user = super().authenticate(request, username=usernames.stored_spelling(username), password=password)
        self._refuse_if_blocked(address)  # Of many guesses made at once, those past the limit get no answer.
        if user is None:
            failed_logins.record(address)
        return user

    def _refuse_if_blocked(self, address: str) -> None:
        if failed_logins.is_blocked(address):
            raise self.validation_error("too_many_login_attempts")

    def pre_authenticate(self, request: HttpRequest, *, username: str, **others: str) -> None:
        """Count the failed logins of every spelling of a name together."""
        super().pre_authenticate(request, username=usernames.folded(username))

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return reverse("account", query={"changed": "1"})

    def add_message(self, *args: object, **kwargs: object) -> None:
        """allauth would announce every sign-in and sign-out, on whichever page comes next."""


def setup_path() -> str | None:
    """The link that creates the first admin, for as long as there is none."""
    if _has_admin():
        _token_file().unlink(missing_ok=True)
        return None
    return reverse("setup", args=[environment.kept_secret(_token_file())])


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
        return redirect("new-conversation")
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
        return redirect("new-conversation")
    request.session["invitation"] = token  # For single sign-on, which leaves this page.
    return render(request, "account/invitation.html", {"form": form})


@may_leave_for_provider
def account(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    profile = Profile.objects.filter(user=user).first()
    form = ProfileForm(request.POST or None, instance=profile, label_suffix="")
    if form.is_valid():
        Profile.objects.update_or_create(user=user, defaults=form.cleaned_data)
        return redirect(reverse("account", query={"saved": "1"}))
    own = {"connections": connections.listed(user), "secrets": secrets.listed(user)}
    return render(request, "account/account.html", {"form": form, **own, **meter_of(user)})


def meter_of(user: User) -> dict[str, object]:
    now = spending.meter(user)
    meters: list[tuple[str, object, object]] = []
    if now.dollar_limit is not None:
        words = _("%(spent)s of %(limit)s today") % {
            "spent": money(now.dollars),
            "limit": money(now.dollar_limit),
        }
        meters.append((words, now.dollars, now.dollar_limit))
    if now.token_limit is not None and (now.tokens or not meters):
        words = _("%(spent)s of %(limit)s tokens today") % {
            "spent": count(now.tokens),
            "limit": count(now.token_limit),
        }
        meters.append((words, now.tokens, now.token_limit))
    return {"meters": meters}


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
    return settings.TOOLTRAIL_HOME / "setup-token"
