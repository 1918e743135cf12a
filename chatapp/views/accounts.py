"""The Account page: a user's instructions, spending, tokens and credentials."""

from typing import Any

from django import forms
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST
from pydantic import TypeAdapter, ValidationError

from chatapp.conf import config
from chatapp.db.transactions import writing
from chatapp.live.frames import ToolNames
from chatapp.models import ApiToken, Profile, SharedValue
from chatapp.render.access import user_of
from chatapp.render.usage import count, money
from chatapp.runs import spending
from chatapp.users import User, may_chat
from chatapp.views import connections, secrets

_TOOL_NAMES: TypeAdapter[list[str]] = TypeAdapter(ToolNames)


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


class MailForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = Profile
        fields = ("mails_approvals", "mails_runs")


def mail_form(user: User) -> MailForm | None:
    """None on a server that sends no mail."""
    if not config().mail:
        return None
    return MailForm(instance=Profile.objects.filter(user=user).first(), label_suffix="")


@require_POST
def choose_mail(request: HttpRequest) -> HttpResponse:
    chosen = {name: name in request.POST for name in MailForm.Meta.fields}
    with writing():
        Profile.objects.update_or_create(user=user_of(request), defaults=chosen)
    page = "tooltrail:account" if may_chat(request.user) else "tooltrail:approvals"
    return redirect(reverse(page, query={"mail": "saved"}, fragment="being-told"))


@require_POST
def choose_tools(request: HttpRequest) -> HttpResponse:
    """The composer sends the names of the tools that are off, whenever the user changes them."""
    try:
        names = _TOOL_NAMES.validate_json(request.body)
    except ValidationError:
        raise BadRequest from None
    with writing():
        Profile.objects.update_or_create(user=user_of(request), defaults={"tools_off": names})
    return HttpResponse(status=204)


def account(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    profile = Profile.objects.filter(user=user).first()
    form = ProfileForm(request.POST or None, instance=profile, label_suffix="")
    if form.is_valid():
        with writing():
            Profile.objects.update_or_create(user=user, defaults=form.cleaned_data)
        return redirect(reverse("tooltrail:account", query={"saved": "1"}))
    own = {
        "connections": connections.listed(user),
        "secrets": secrets.listed(user),
        "mail_form": mail_form(user),
    }
    return render(request, "tooltrail/account/account.html", {"form": form, **own, **meter_of(user)})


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


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, required=False)
    revoke = forms.IntegerField(required=False)


def change_tokens(request: HttpRequest) -> HttpResponse:
    """Make an API token, or revoke one."""
    user = user_of(request)
    form = TokenForm(request.POST)
    if not form.is_valid():
        raise BadRequest
    if form.cleaned_data["revoke"] is not None:
        user.tooltrail_api_tokens.filter(pk=form.cleaned_data["revoke"]).delete()
    elif request.method == "POST" and _is_first_submission(request):
        # No redirect follows, because that would need the token to be stored.
        context = {"token": ApiToken.issue(user, form.cleaned_data["name"])}
        return render(request, "tooltrail/account/new_token.html", context)
    return redirect(reverse("tooltrail:account", fragment="tokens"))


def _is_first_submission(request: HttpRequest) -> bool:
    """Reloading the result makes no second token. Each showing of a form has a CSRF token of its own."""
    form = salted_hmac("token form", f"{request.user.pk} {request.POST.urlencode()}").hexdigest()
    return SharedValue.add(f"token-form:{form}", True, 24 * 60 * 60)
