from collections.abc import AsyncIterator, Awaitable, Callable
from typing import cast
from urllib.parse import unquote

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.middleware.gzip import GZipMiddleware
from django.utils import timezone
from django.utils.decorators import async_only_middleware

from chatapp.toolbox.options import TIME_ZONE_COOKIE, known_time_zone

Handler = Callable[[HttpRequest], Awaitable[HttpResponse]]


@async_only_middleware
def browser_time_zone(get_response: Handler) -> Handler:
    """Show dates in the time zone that the page put in a cookie."""

    async def middleware(request: HttpRequest) -> HttpResponse:
        with timezone.override(known_time_zone(unquote(request.COOKIES.get(TIME_ZONE_COOKIE, "")))):
            return await get_response(request)

    return middleware


@async_only_middleware
def never_cache(get_response: Handler) -> Handler:
    """Every page is someone's private data, unless its view says how it may be cached."""

    async def middleware(request: HttpRequest) -> HttpResponse:
        response = await get_response(request)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return middleware


class Compress(GZipMiddleware):
    """Django compresses each chunk of an async stream apart, and Chromium reads only the first of them.

    So scripts and styles are joined into one chunk, and other streams are left as they are.
    """

    def process_request(self, request: HttpRequest) -> None:
        # Compressing makes an ETag weak, and ServeStatic knows only the strong one.
        etag = request.META.get("HTTP_IF_NONE_MATCH")
        if etag and _is_script_or_style(request):
            request.META["HTTP_IF_NONE_MATCH"] = etag.removeprefix("W/")

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        if isinstance(response, StreamingHttpResponse):
            is_whole = request.method == "GET" and response.status_code == 200
            if not (is_whole and response.is_async and _is_script_or_style(request)):
                return response
            response.streaming_content = _joined(cast(AsyncIterator[bytes], response.streaming_content))
        return super().process_response(request, response)


def _is_script_or_style(request: HttpRequest) -> bool:
    return request.path.startswith(settings.STATIC_URL) and request.path.endswith((".js", ".css"))


async def _joined(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    yield b"".join([chunk async for chunk in chunks])
