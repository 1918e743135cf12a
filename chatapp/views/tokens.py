"""Making and revoking one's own API tokens, under Account."""

from django import forms
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.crypto import salted_hmac

from chatapp.models import ApiToken
from chatapp.render.access import user_of


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, required=False)
    revoke = forms.IntegerField(required=False)


def change(request: HttpRequest) -> HttpResponse:
    user, form = user_of(request), TokenForm(request.POST)
    if not form.is_valid():
        return render(request, "400.html", status=400)
    if form.cleaned_data["revoke"] is not None:
        user.api_tokens.filter(pk=form.cleaned_data["revoke"]).delete()
    elif request.method == "POST" and _is_first_submission(request):
        # No redirect follows, because that would need the token to be stored.
        context = {"token": ApiToken.issue(user, form.cleaned_data["name"])}
        return render(request, "account/new_token.html", context)
    return redirect(reverse("account", fragment="tokens"))


def _is_first_submission(request: HttpRequest) -> bool:
    """Reloading the result makes no second token. Each showing of a form has a CSRF token of its own."""
    form = salted_hmac("token form", f"{request.user.pk} {request.POST.urlencode()}").hexdigest()
    return cache.add(f"token-form:{form}", True, 24 * 60 * 60)
