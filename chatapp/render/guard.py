"""What every view of Tooltrail's gets, so that a site needs no middleware for it."""

from collections.abc import Callable
from functools import wraps
from inspect import iscoroutinefunction
from typing import Any, Literal

from asgiref.sync import sync_to_async
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_protect

from chatapp import content_policy
from chatapp.errors import OverLimit
from chatapp.render import scripts
from chatapp.render.http import explain, plain_text
from chatapp.users import may_chat

View = Callable[..., Any]
# Who gets as far as the view: those who may chat, the same in a frame, whoever is signed in, or anyone.
Audience = Literal["users", "panel", "signed in", "anyone"]


def guarded(view: View, audience: Audience) -> View:
    @wraps(view)
    def blocking(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        try:
            response = _refusal(request, audience) or view(request, **arguments)
        except OverLimit as error:
            response = plain_text(str(error), 429)
            response["Retry-After"] = "10"
        return _with_headers(response, audience)

    @wraps(view)
    async def waiting(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        refusal = None if audience == "anyone" else await sync_to_async(_refusal)(request, audience)
        return _with_headers(refusal or await view(request, **arguments), audience)

    # The async views only read, or take a token and no cookie.
    wrapped: View = waiting if iscoroutinefunction(view) else csrf_protect(blocking)
    return outside_transactions(login_not_required(wrapped))


def outside_transactions(view: View) -> View:
    """In spite of ATOMIC_REQUESTS. Ours are short, and on SQLite each must begin by taking the write lock."""
    for alias in settings.DATABASES:
        transaction.non_atomic_requests(alias)(view)
    return view


def _refusal(request: HttpRequest, audience: Audience) -> HttpResponse | None:
    if audience == "anyone" or may_chat(request.user):
        return None
    if audience == "panel":  # A login page doesn't show in a frame.
        return in_panel(request, _("You are signed out, or may no longer chat. Reload the page."), 403)
    if not request.user.is_authenticated:
        return redirect_to_login(request.get_full_path())
    if audience == "signed in":
        return None
    advice = _("Ask an admin for the permission “Can chat with Claude” (chatapp.use_chat).")
    return explain(request, _("You don't have access to the chat"), advice, 403)


def in_panel(request: HttpRequest, problem: str, status: int) -> HttpResponse:
    """A panel that can only say what is wrong, and close."""
    return render(request, "tooltrail/panel/problem.html", {"problem": problem}, status=status)


def _with_headers(response: HttpResponseBase, audience: Audience) -> HttpResponseBase:
    directives = content_policy.DIRECTIVES | scripts.directives()
    if audience == "panel":
        directives["frame-ancestors"] = ["'self'"]
    headers = {
        "Content-Security-Policy": "; ".join(f"{name} {' '.join(each)}" for name, each in directives.items()),
        "X-Frame-Options": "SAMEORIGIN" if audience == "panel" else "DENY",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "private, no-store",  # Unless its view says how it may be cached.
    }
    for name, value in headers.items():
        response.setdefault(name, value)
    return response
