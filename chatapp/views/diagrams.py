"""A diagram's picture."""

import asyncio
import contextlib
from concurrent.futures import ThreadPoolExecutor
from subprocess import TimeoutExpired
from weakref import WeakValueDictionary

from asgiref.sync import sync_to_async
from django.contrib.auth.decorators import login_not_required
from django.core.signing import BadSignature
from django.db import connections
from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from chatapp.render import diagrams

# Each user draws on one thread at a time, as do all strangers together, so nobody can take them all.
_threads = ThreadPoolExecutor(3, "diagram")
_turns: WeakValueDictionary[int | None, asyncio.Lock] = WeakValueDictionary()
_HEADERS = {
    # A browser runs and fetches nothing for an <img>. This holds when the picture is opened on its own.
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; sandbox",
    "Cache-Control": "private, max-age=86400",
}


@login_not_required
@require_safe
async def picture(request: HttpRequest, token: str) -> HttpResponse:
    try:
        source = diagrams.source_in(token)
    except BadSignature:
        raise Http404 from None
    async with _turns.setdefault(await _reader_id(request), asyncio.Lock()):
        with contextlib.suppress(TimeoutExpired):
            if svg := await asyncio.get_running_loop().run_in_executor(_threads, diagrams.draw, source):
                return HttpResponse(svg, "image/svg+xml", headers=_HEADERS)
    return HttpResponse(status=422)


@sync_to_async
def _reader_id(request: HttpRequest) -> int | None:
    pk = request.user.pk
    connections.close_all()  # Other pages can use the connection while this request waits.
    return pk
