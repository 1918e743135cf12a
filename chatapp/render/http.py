"""Addresses and responses that several views use."""

from typing import Any
from uuid import UUID

from django.apps import apps
from django.conf import settings
from django.contrib.admin import AdminSite
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render, resolve_url
from django.urls import reverse
from django.urls.converters import IntConverter
from django.utils.module_loading import import_string

from chatapp.conf import config
from chatapp.users import may_chat


def explain(request: HttpRequest, heading: str, advice: str, status: int, quote: str = "") -> HttpResponse:
    """The page for a link or a sign-in that didn't work: what happened, and what to do."""
    context = {
        "heading": heading,
        "advice": advice,
        "quote": quote,
        "login_url": resolve_url(settings.LOGIN_URL),
        "is_shut_out": not may_chat(request.user),
    }
    return render(request, "tooltrail/account/explanation.html", context, status=status)


def plain_text(text: str, status: int = 200) -> HttpResponse:
    return HttpResponse(text, "text/plain; charset=utf-8", status)


_MOST_DIGITS = 18  # With more, an id could overflow the database's integers.


class NumberConverter(IntConverter):
    regex = f"[0-9]{{1,{_MOST_DIGITS}}}"


def public_url(request: HttpRequest, path: str) -> str:
    """An address to hand to someone else, even if this request came by a loopback name."""
    if config().url:
        return f"{config().origin}{path}"
    return request.build_absolute_uri(path)


def number_in(text: str | None) -> int | None:
    """An id or a count from a query. None for any other text."""
    if text and text.isdecimal() and len(text) <= _MOST_DIGITS:
        return int(text)
    return None


def admin_site() -> AdminSite:
    """The one that has the logs."""
    site: AdminSite = import_string(config().admin_site)
    return site


def admin_url(name: str, *args: object, query: Any = None) -> str:
    return reverse(f"admin:{name}", args=args, query=query, current_app=admin_site().name)


def admin_log_of(conversation_id: UUID) -> str:
    """Blank in a site with no admin."""
    if not apps.is_installed("django.contrib.admin"):
        return ""
    return admin_url("chatapp_conversation_change", conversation_id)
