"""The API's one Ninja instance: who may call it, and how it reads bodies and fails."""

import json
from collections.abc import Awaitable, Callable
from functools import wraps
from importlib.metadata import version
from inspect import iscoroutinefunction
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.urls import re_path
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from ninja.operation import Operation
from ninja.parser import Parser
from ninja.security import HttpBearer

from chatapp.api import ag_ui, errors, routes
from chatapp.claude.blocks import Json
from chatapp.live import logins, parsing
from chatapp.models import ApiToken
from chatapp.render.guard import guarded


class Token(HttpBearer):
    async def authenticate(self, request: HttpRequest, token: str) -> ApiToken | None:
        return await logins.token_for(token)


class CleanJson(Parser):
    def parse_body(self, request: HttpRequest) -> Json:
        is_ag_ui = request.resolver_match and request.resolver_match.url_name == "ag-ui"
        text = request.body.decode(json.detect_encoding(request.body), "surrogatepass")
        body = parsing.parse(text, ag_ui.MOST_VALUES if is_ag_ui else parsing.MOST_VALUES)
        if not isinstance(body, dict):
            raise ValueError("it is another kind of value")
        return body


class Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        """Generated clients name their methods after it."""
        return operation.view_func.__name__


# Ninja's docs page would load its scripts from a CDN.
api = Api(
    title="Tooltrail",
    version=version("tooltrail"),
    urls_namespace="tooltrail:api",
    docs_url=None,
    auth=Token(),
    parser=CleanJson(),
)
api.add_router("", routes.router)
for kind in Exception, Http404, HttpError, ValidationError:
    api.add_exception_handler(kind, errors.handle)


async def nothing_here(request: HttpRequest) -> HttpResponse:
    return errors.handle(request, Http404())


def _refusing_in_json(view: Callable[..., Awaitable[HttpResponseBase]]) -> Callable[..., Any]:
    @wraps(view)
    async def wrapped(request: HttpRequest, **arguments: str) -> HttpResponseBase:
        response = await view(request, **arguments)
        if response.status_code != 405:
            return response
        refusal = errors.response(405, f"This address takes only {response['Allow']}.")
        refusal["Allow"] = response["Allow"]
        return refusal

    return wrapped


app_name = "api"
urlpatterns: list[Any] = [each for each in api.urls[0] if getattr(each, "name", "") != "api-root"]
urlpatterns.append(re_path("", nothing_here, name="api-root"))  # Ninja finds its prefix by this name.
for route in urlpatterns:  # No cookie counts here, so there is neither a login page nor a forged request.
    if iscoroutinefunction(route.callback):
        view = _refusing_in_json(route.callback)
    else:
        view = route.callback
    route.callback = guarded(csrf_exempt(view), "anyone")
