"""Giving Django the body that `bodies` received, or saying why a body was not taken."""

import logging
from collections.abc import Awaitable, Callable
from typing import IO, Any

from asgiref.sync import markcoroutinefunction, sync_to_async
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from chatapp.api import errors
from chatapp.db import full_disk
from chatapp.exchange import importing
from chatapp.files import uploads
from chatapp.models.storage import NotStored
from chatapp.render.http import plain_text
from chatapp.render.usage import count
from chatapp.standalone.bodies import Body, limit_of, route_of
from chatapp.views.exchange import ImportForm

logger = logging.getLogger(__name__)


class BodyMiddleware:
    sync_capable = False
    async_capable = True

    def __init__(self, get_response: Callable[[HttpRequest], Awaitable[HttpResponse]]) -> None:
        self.get_response = get_response
        markcoroutinefunction(self)

    async def __call__(self, request: Any) -> HttpResponse:
        body: Body = getattr(request, "scope", {}).get("body") or Body()
        if body.is_too_large:
            return await sync_to_async(_too_large)(request)
        if body.error:
            return await sync_to_async(_not_stored)(request, body.error)
        if not body.file:
            return await self.get_response(request)
        with body.file:
            await _hand_to_django(request, body.file)
            if _is_api(request):  # It takes no forms, whatever type curl names.
                return await self.get_response(request)
            refusal = await sync_to_async(_read_form)(request)
            if refusal:
                return refusal
            return await self.get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, NotStored) or full_disk.cause_of(error):
            return _not_stored(request, error)
        return None


async def _hand_to_django(request: Any, file: IO[bytes]) -> None:
    """The one use of Django's private attributes. It has no public way to take a body that is in a file
    already, or to raise DATA_UPLOAD_MAX_MEMORY_SIZE for one route. The tests of large bodies check both.
    """
    file.seek(0)
    request._stream = file
    if route_of(request.path_info) == "tooltrail:api:ag-ui":
        request._body = await sync_to_async(file.read)()


def _is_api(request: HttpRequest) -> bool:
    return (route_of(request.path_info) or "").startswith("tooltrail:api:")


def _read_form(request: HttpRequest) -> HttpResponse | None:
    """Django writes a form's large file to the disk. Left to the CSRF check, a failure is a bare 500."""
    try:
        request.POST  # noqa: B018
    except OSError as error:
        return _not_stored(request, error)
    return None


def _too_large(request: HttpRequest) -> HttpResponse:
    route = route_of(request.path_info)
    if route in ("tooltrail:upload", "tooltrail:api:upload"):
        return _refusal(request, uploads.too_large(), 413)
    if route == "tooltrail:import":
        return _refusal(request, importing.too_large(), 413)
    return _refusal(request, _("The request is over %s bytes.") % count(limit_of(route)), 413)


def _not_stored(request: HttpRequest, error: Exception) -> HttpResponse:
    cause = getattr(error, "strerror", None) or full_disk.cause_of(error) or str(error)
    logger.error("What was sent to the route %s can't be stored: %s", route_of(request.path_info), cause)
    return _refusal(request, _("The server couldn't store it (%s). Tell an admin.") % cause, 507)


def _refusal(request: HttpRequest, reason: str, status: int) -> HttpResponse:
    """In the form that the route's own page shows."""
    route = route_of(request.path_info)
    if _is_api(request):
        return errors.response(status, reason, "body" if status == 413 else "")
    if route == "tooltrail:upload":
        return JsonResponse({"error": reason}, status=status)
    if route == "tooltrail:import":
        form = ImportForm({})
        form.errors["file"] = form.error_class([reason])
        return render(request, "tooltrail/chat/import.html", {"form": form}, status=status)
    return plain_text(reason, status)
