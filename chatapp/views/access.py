"""Who may see what. Someone else's object is a 404, so that its existence isn't revealed."""

from typing import cast
from uuid import UUID

from django.contrib.auth.models import User
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from chatapp.models import Conversation


def user_of(request: HttpRequest) -> User:
    """LoginRequiredMiddleware has turned everyone else away."""
    return cast(User, request.user)


def own_conversation(request: HttpRequest, id: UUID) -> Conversation:
    return get_object_or_404(Conversation, pk=id, owner=user_of(request))


def reads_logs(request: HttpRequest) -> bool:
    user = user_of(request)
    return user.is_staff and user.has_perm("chatapp.view_conversation")
