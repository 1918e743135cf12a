"""The chat page."""

import uuid
from uuid import UUID

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from chatapp.db.transactions import snapshot
from chatapp.exchange.exporting import FORMATS
from chatapp.files import uploads
from chatapp.models import Conversation, DeletedConversation
from chatapp.render import transcript
from chatapp.render.access import own_conversation, user_of
from chatapp.render.addresses import number_in
from chatapp.render.viewer import owner_of
from chatapp.views import composer, sidebar


@require_safe
def new_conversation(request: HttpRequest) -> HttpResponse:
    try:  # The page names the id of a first message that was never acknowledged.
        id_ = UUID(request.GET["id"])
    except (KeyError, ValueError):
        id_ = uuid.uuid4()
    return _page(request, Conversation(pk=id_), transcript.Transcript())


@require_safe
@snapshot()
def conversation(request: HttpRequest, id: UUID) -> HttpResponse:
    if DeletedConversation.objects.filter(pk=id).exists():
        # The page's socket is closed as gone. The page then carries any draft to a new chat.
        page = _page(request, Conversation(pk=id), transcript.Transcript())
        page.status_code = 404
        return page
    found = own_conversation(request, id)
    return _page(request, found, transcript.render(found, owner_of(found)))


@require_safe
@snapshot()
def earlier(request: HttpRequest, id: UUID, before: int) -> HttpResponse:
    """Messages above those shown. With `?reaching=`, all up to that one, if it is on this branch."""
    found, wanted = own_conversation(request, id), number_in(request.GET.get("reaching"))
    first = get_object_or_404(found.messages, pk=before)
    reaching = get_object_or_404(found.branch(first.pk).messages(), pk=wanted) if wanted else None
    shown = transcript.earlier(found, owner_of(found), first, reaching)
    return render(request, "transcript/items.html", {"transcript": shown})


def _page(request: HttpRequest, conversation: Conversation, shown: transcript.Transcript) -> HttpResponse:
    context = {
        "conversation": conversation,
        "transcript": shown,
        "env_file": settings.TOOLTRAIL_HOME / ".env" if user_of(request).is_superuser else ".env",
        "too_large": uploads.too_large(),
        "limits": settings.LIMITS,
        "export_formats": {name: each.label for name, each in FORMATS.items()},
        **composer.choices(request, conversation),
    }
    open_id = str(conversation.pk) if conversation.leaf_id else ""
    return render(request, "chat/page.html", {**context, **sidebar.context(request, open_id)})
