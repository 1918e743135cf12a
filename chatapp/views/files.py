"""Uploading a conversation's files, and serving them, never as anything that a browser would run."""

import io
import logging
from uuid import UUID

from django.core.signing import BadSignature
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe
from PIL import Image

from chatapp.claude import media
from chatapp.conf import config
from chatapp.errors import Deleted
from chatapp.files import cleanup, uploads
from chatapp.models import Conversation, Message, ToolCall, stored_files
from chatapp.models.storage import NotStored
from chatapp.render import access, downloads
from chatapp.render.transcript import attachments

logger = logging.getLogger(__name__)

_SUFFIXES = {"JPEG": "jpg", "PNG": "png", "GIF": "gif", "WEBP": "webp", "PDF": "pdf"}


@require_POST
def upload(request: HttpRequest, id: UUID) -> HttpResponse:
    """The file is the request's whole body. What Claude can't take is refused here, with the reason."""
    limit = config().max_attachment_bytes
    data = request.read(limit + 1)
    if len(data) > limit:
        return JsonResponse({"error": uploads.too_large()}, status=413)
    return _keep(request, id, data, request.GET.get("name", ""))


@require_POST
def reread(request: HttpRequest, id: UUID) -> HttpResponse:
    """The composer picked another encoding for `ticket`, and gets a new ticket in its place."""
    conversation = access.own_conversation(request, id)
    try:
        source = uploads.redeem(id, request.POST.get("ticket", ""))["source"]
    except BadSignature:
        raise Http404 from None
    try:
        data = stored_files.read(conversation.pk, source["hash"])
    except FileNotFoundError:
        expired = _("The upload of %s has expired. Attach it again.") % source["name"]
        return JsonResponse({"error": expired}, status=400)
    return _keep(request, id, data, source["name"])


def _keep(request: HttpRequest, id: UUID, data: bytes, name: str) -> HttpResponse:
    model = request.GET.get("model", "")
    encoding = request.GET.get("encoding", "")
    language = request.headers.get("Accept-Language", "")
    try:
        block = uploads.keep(access.user_of(request), id, data, name, model, encoding, language)
    except Conversation.DoesNotExist:
        raise Http404 from None
    except Deleted as error:
        return JsonResponse({"error": str(error)}, status=410)
    except uploads.Unusable as error:
        return JsonResponse({"error": str(error)}, status=400)
    except NotStored as error:
        logger.error("An upload can't be stored: %s", error.strerror)
        refusal = _("The server couldn't store it (%s). Tell an admin.") % error.strerror
        return JsonResponse({"error": refusal}, status=507)
    return JsonResponse(attachments.chip(id, block))


@require_POST
def discard(request: HttpRequest, id: UUID) -> HttpResponse:
    """The composer removed `ticket`. One of the tickets that it has `kept` may be for the same content."""
    conversation = access.own_conversation(request, id)
    try:
        removed = media.hashes_in(uploads.redeem(id, ticket) for ticket in request.POST.getlist("ticket"))
        kept = media.hashes_in(uploads.redeem(id, ticket) for ticket in request.POST.getlist("kept"))
    except BadSignature:
        raise Http404 from None
    cleanup.discard(conversation.pk, removed - kept)
    return HttpResponse(status=204)


@require_safe
def download(request: HttpRequest, id: UUID, hash: str) -> HttpResponse:
    conversation = get_object_or_404(Conversation, pk=id)
    attached = conversation.messages.filter(kind=Message.Kind.USER, blocks__contains=hash)
    if not (access.viewer(request, conversation).sees_details or attached.exists()):
        raise Http404
    return serve(request, conversation, hash)


def serve(request: HttpRequest, conversation: Conversation, hash: str) -> HttpResponse:
    try:
        data = stored_files.read(conversation.root_id, hash)
    except FileNotFoundError:
        raise Http404 from None
    try:
        kind = Image.open(io.BytesIO(data), formats=list(media.IMAGE_TYPES)).format or ""
    except (OSError, ValueError, Image.DecompressionBombError):
        kind = "PDF" if data.startswith(b"%PDF-") else ""
    media_type = media.IMAGE_TYPES.get(kind, "application/octet-stream")
    name = _with_suffix_for(kind, uploads.file_name(request.GET.get("name", "")) or "file")
    return downloads.as_file(data, media_type, name, opens=media_type.startswith("image/"))


def _with_suffix_for(kind: str, name: str) -> str:
    """An image may have been converted at upload: IMG_1.HEIC comes back as IMG_1.jpg."""
    if kind not in _SUFFIXES:
        return name
    stem, _dot, suffix = name.rpartition(".")
    kinds = Image.registered_extensions() | dict.fromkeys([".heic", ".heif", ".hif"], "HEIF")
    named_kind = kinds.get(f".{suffix.lower()}")
    if not (stem and named_kind):
        return f"{name}.{_SUFFIXES[kind]}"
    if named_kind != kind:
        return f"{stem}.{_SUFFIXES[kind]}"
    return name


@require_safe
def output(request: HttpRequest, id: int, number: int, part: str) -> HttpResponse:
    """A table or a file that a call has handed to the user."""
    # While its response is open, a call that started early may still be thrown away.
    calls = ToolCall.objects.filter(message__state=Message.State.DONE).only("conversation", "outputs")
    call = get_object_or_404(calls, pk=id)
    chat = call.conversation.root
    viewer = access.viewer(request, chat)
    return downloads.respond(request, chat.pk, viewer.outputs(call), number, part)
