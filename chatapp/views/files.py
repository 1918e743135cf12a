"""Serving a conversation's files, never as anything that a browser would run."""

import io
from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe
from PIL import Image

from chatapp.claude import media
from chatapp.models import Conversation, Message, files
from chatapp.views import access


@require_safe
def download(request: HttpRequest, id: UUID, hash: str) -> HttpResponse:
    conversation = get_object_or_404(Conversation, pk=id)
    attached = conversation.messages.filter(kind=Message.Kind.USER, blocks__contains=hash)
    if not (access.viewer(request, conversation).sees_details or attached.exists()):
        raise Http404
    return serve(request, conversation, hash)


def serve(request: HttpRequest, conversation: Conversation, hash: str) -> HttpResponse:
    try:
        data = files.read(conversation.pk, hash)
    except FileNotFoundError:
        raise Http404 from None
    try:
        media_type = media.IMAGE_TYPES[
            Image.open(io.BytesIO(data), formats=list(media.IMAGE_TYPES)).format or ""
        ]
    except (OSError, KeyError, ValueError, Image.DecompressionBombError):
        media_type = "application/octet-stream"
    name = " ".join(request.GET.get("name", "").split()) or "file"
    headers = {
        "Content-Disposition": content_disposition_header(not media_type.startswith("image/"), name) or "",
        "Content-Security-Policy": "default-src 'none'; sandbox",
    }
    return HttpResponse(data, media_type, headers=headers)
