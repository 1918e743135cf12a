"""Who may see what. Someone else's object is a 404, so that its existence isn't revealed."""

from typing import cast
from uuid import UUID

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404

from chatapp.models import AccessRecord, Conversation
from chatapp.render.addresses import admin_log_of, number_in
from chatapp.render.viewer import ADMIN, Viewer, owner_of


def user_of(request: HttpRequest) -> User:
    """LoginRequiredMiddleware has turned everyone else away."""
    return cast(User, request.user)


def own_conversation(request: HttpRequest, id: UUID) -> Conversation:
    return get_object_or_404(Conversation, pk=id, owner=user_of(request))


def viewer(request: HttpRequest, conversation: Conversation) -> Viewer:
    """The owner may read a conversation. So may staff with the permission, which is recorded."""
    user = user_of(request)
    if conversation.erase_at:  # Reached through one of its calls.
        raise Http404
    if conversation.owner_id == user.pk:
        return owner_of(conversation)
    if not Conversation.reads_all_details(user):
        raise Http404
    AccessRecord.record(request, conversation)
    return ADMIN


def inspect(request: HttpRequest, conversation: Conversation) -> str:
    """Check that the user may see a conversation's details. Returns where they read its transcript."""
    found = viewer(request, conversation)
    if not found.inspects:
        raise PermissionDenied
    if found.can_act:
        return conversation.get_absolute_url()
    return admin_log_of(conversation.pk)


def leaf_asked_for(request: HttpRequest, conversation: Conversation) -> int | None:
    leaf = request.GET.get("leaf")
    return get_object_or_404(conversation.messages, pk=number_in(leaf) or 0).pk if leaf else None
