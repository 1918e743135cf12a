"""Files on their way in as attachments, and out as a call's outputs."""

from collections.abc import Callable
from typing import TypeVar

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.db import connection
from django.http import Http404, HttpRequest, HttpResponseBase
from ninja.errors import HttpError

from chatapp import charsets
from chatapp.api import acting, schemas
from chatapp.conf import config
from chatapp.errors import Refused
from chatapp.files import uploads
from chatapp.live.frames import Sender
from chatapp.models import Message
from chatapp.render import downloads
from chatapp.render.transcript import attachments
from chatapp.render.viewer import owner_of

T = TypeVar("T")


async def on_own_thread(work: Callable[[], T]) -> T:
    """Converting a file can take a minute, which no database thread has to spare."""

    def then_disconnect() -> T:
        try:
            return work()
        finally:
            connection.close()

    async with ThreadSensitiveContext():
        return await sync_to_async(then_disconnect)()


def upload(request: HttpRequest, sender: Sender, name: str, model: str, encoding: str) -> schemas.Upload:
    if request.content_type == "multipart/form-data":  # It would pass for a text file.
        raise Refused("Send the file itself and not a form, as with curl --data-binary.", "body")
    data = request.read(config().max_attachment_bytes + 1)
    return attach(sender, data, name, model, "body", encoding, request.headers.get("Accept-Language", ""))


def attach(
    sender: Sender, data: bytes, name: str, model: str, field: str, encoding: str = "", language: str = ""
) -> schemas.Upload:
    if len(data) > config().max_attachment_bytes:
        raise HttpError(413, uploads.too_large())
    try:
        block = uploads.keep(sender.user, sender.conversation_id, data, name, model, encoding, language)
    except uploads.Unusable as error:
        raise Refused(str(error), field) from None
    read_in = charsets.NAMES.get(block["source"].get("encoding", ""))
    return schemas.Upload(**attachments.chip(sender.conversation_id, block), encoding=read_in)


def download(request: HttpRequest, sender: Sender, tool_use_id: str, number: int) -> HttpResponseBase:
    call = acting.call_named(sender, tool_use_id)
    if number < 0 or call.message.state != Message.State.DONE:  # An early call may still be thrown away.
        raise Http404
    outputs = owner_of(call.conversation).outputs(call)
    return downloads.respond(request, call.conversation.root_id, outputs, number, "download")
