"""A diagram's picture, for whoever may read its message."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID
from weakref import WeakValueDictionary

from asgiref.sync import sync_to_async
from django.db import connections
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from chatapp.models import Conversation, Message
from chatapp.render import access, downloads
from chatapp.render.markdown import diagrams
from chatapp.render.transcript import messages
from chatapp.render.viewer import Viewer, reader_of
from chatapp.users import UserId

# Each user draws on one thread at a time, as do all strangers together, so nobody can take them all.
_threads = ThreadPoolExecutor(3, "diagram")
_readers_locks: WeakValueDictionary[UserId, asyncio.Lock] = WeakValueDictionary()


@require_safe
async def picture(request: HttpRequest, id: UUID, message: int, hash: str) -> HttpResponse:
    @sync_to_async
    def find() -> str:
        conversation = get_object_or_404(Conversation, pk=id)
        return _source(conversation.messages.all(), access.viewer(request, conversation), message, hash)

    return await _drawn(request, await find())


@require_safe
async def shared_picture(request: HttpRequest, token: str, message: int, hash: str) -> HttpResponse:
    @sync_to_async
    def find() -> str:
        share = access.link_for(request, token)
        if share is None:
            raise Http404
        return _source(share.branch.messages(), reader_of(share, request.user), message, hash)

    return await _drawn(request, await find())


def _source(readable: QuerySet[Message], viewer: Viewer, message_id: int, hash: str) -> str:
    sources = messages.diagram_sources(get_object_or_404(readable, pk=message_id), viewer)
    if hash not in sources:
        raise Http404
    return sources[hash]


async def _drawn(request: HttpRequest, source: str) -> HttpResponse:
    async with _readers_locks.setdefault(await _reader_id(request), asyncio.Lock()):
        svg = await asyncio.get_running_loop().run_in_executor(_threads, diagrams.draw, source)
    if not svg:
        return HttpResponse(status=422)
    return downloads.as_svg(svg)


@sync_to_async
def _reader_id(request: HttpRequest) -> UserId:
    pk = request.user.pk
    connections.close_all()  # Other pages can use the connection while this request waits.
    return pk
