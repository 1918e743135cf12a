"""Renaming, pinning and deleting a conversation."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from chatapp.conversations import deletion
from chatapp.db.changes import changing
from chatapp.render.access import own_conversation
from chatapp.render.http import explain
from tools.text import clean


@require_POST
def rename(request: HttpRequest, id: UUID) -> HttpResponse:
    found = own_conversation(request, id)
    title = " ".join(clean(request.POST.get("title", "")).split())
    if len(title) > 200:
        return explain(
            request, _("The title was not saved"), _("A title has 200 characters at most."), 400, title
        )
    with changing(found.pk) as conversation:
        if title:
            conversation.title, conversation.is_renamed = title, True
    return redirect(conversation)


@require_POST
def pin(request: HttpRequest, id: UUID) -> HttpResponse:
    with changing(own_conversation(request, id).pk) as conversation:
        conversation.is_pinned = request.POST.get("pinned") == "yes"
    return redirect(conversation)


@require_POST
def delete(request: HttpRequest, id: UUID) -> HttpResponse:
    deletion.delete([own_conversation(request, id).pk])
    return redirect("new-conversation")
