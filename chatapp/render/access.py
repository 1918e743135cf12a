"""Who may see what. Someone else's object is a 404, so that its existence isn't revealed."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar, cast
from uuid import UUID

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone, translation
from django.views.decorators.http import require_safe

from chatapp.db.transactions import snapshot
from chatapp.models import AccessRecord, Conversation, Share
from chatapp.render.http import admin_log_of, number_in
from chatapp.render.shared_work import SharedWork
from chatapp.render.viewer import ADMIN, Viewer, owner_of, reader_of
from chatapp.users import User, may_chat

T = TypeVar("T")

_readers = SharedWork(at_once=1, most_waiting=200)


def user_of(request: HttpRequest) -> User:
    """chatapp.render.guard has turned everyone else away."""
    return cast(User, request.user)


def own_conversation(request: HttpRequest, id: UUID) -> Conversation:
    return get_object_or_404(Conversation, pk=id, owner=user_of(request), parent=None)


def own_or_sub_agent(request: HttpRequest, id: UUID) -> Conversation:
    """For reading only."""
    found = get_object_or_404(Conversation, pk=id, owner=user_of(request))
    if found.is_hidden_from_owner:
        raise Http404
    return found


def viewer(request: HttpRequest, conversation: Conversation) -> Viewer:
    """The owner may read a conversation. So may staff with the permission, which is recorded."""
    user = user_of(request)
    if conversation.erase_at:  # Reached through one of its calls.
        raise Http404
    if conversation.owner_id == user.pk:
        if conversation.is_hidden_from_owner:
            raise Http404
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
    if not leaf:
        return None
    return get_object_or_404(conversation.messages, pk=number_in(leaf) or 0).pk


def link_for(request: HttpRequest, token: str) -> Share | None:
    """None if the reader must sign in first."""
    share = get_object_or_404(Share.objects.select_related("conversation__owner"), token=token)
    if not share.conversation.owner.is_active:
        raise Http404
    if share.is_public or may_chat(request.user):
        return share
    if request.user.is_authenticated:  # Such as a site's customer.
        raise Http404
    return None


def through_link(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Give `view` the link, and its reader as a viewer."""

    @require_safe
    @wraps(view)
    def checked(request: HttpRequest, token: str, **arguments: Any) -> HttpResponse:
        share = link_for(request, token)
        if share is None:
            return redirect_to_login(request.get_full_path())
        response = view(request, share, reader_of(share, request.user), **arguments)
        response["X-Robots-Tag"] = "noindex"
        return response

    return checked


def for_all_readers(share: Share, viewer: Viewer, name: Hashable, work: Callable[[], T]) -> T:
    """Readers who may see the same get one result. So `work` must not ask who reads."""

    @snapshot()
    def if_still_shared() -> T:
        get_object_or_404(Share, pk=share.pk)  # Its conversation may have been erased during the wait.
        return work()

    locale = translation.get_language(), timezone.get_current_timezone_name()
    key = name, viewer, share.conversation.revision, locale
    return _readers.result(share.conversation_id, key, if_still_shared)
