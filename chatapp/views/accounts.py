"""Getting an account. Signing in is django-allauth's job."""

from pathlib import Path

from allauth.account.adapter import DefaultAccountAdapter
from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.crypto import constant_time_compare

from chatapp import environment


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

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
    if (
        _has_admin()
        or not _token_file().exists()
        or not constant_time_compare(token, _token_file().read_text())
    ):
        raise Http404
    form: UserCreationForm[User] = UserCreationForm(request.POST or None, label_suffix="")
    if form.is_valid():
        form.instance.is_staff = form.instance.is_superuser = True
        login(request, form.save())
        transaction.on_commit(_token_file().unlink)
        return redirect("new-conversation")
    return render(request, "account/setup.html", {"form": form})


def _has_admin() -> bool:
    return User.objects.filter(is_superuser=True).exists()


def _token_file() -> Path:
    return settings.TOOLTRAIL_HOME / "setup-token"
