"""Read-only links to a conversation."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar
from uuid import UUID

from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.utils import timezone, translation
from django.views.decorators.http import require_safe

from chatapp.claude import media
from chatapp.conversations.titles import title_from
from chatapp.db.changes import changing
from chatapp.db.transactions import snapshot
from chatapp.models import Conversation, Message, Share, ToolCall
from chatapp.present import compared
from chatapp.present.views import StageQuery, stage_asked_for
from chatapp.render import downloads, transcript
from chatapp.render.access import own_conversation
from chatapp.render.addresses import public_url
from chatapp.render.http import plain_text
from chatapp.render.shared_work import SharedWork
from chatapp.render.transcript import entries
from chatapp.render.viewer import Viewer, reader_of
from chatapp.runs import lifecycle
from chatapp.views import answers, files

T = TypeVar("T")

_readers = SharedWork(at_once=1, most_waiting=200)


def links(request: HttpRequest, id: UUID) -> HttpResponse:
    conversation = own_conversation(request, id)
    if request.method == "POST":
        with changing(id) as conversation:
            if "revoke" in request.POST:
                conversation.shares.filter(token=request.POST["revoke"]).delete()
            elif conversation.leaf and not lifecycle.unfinished_run(conversation):
                conversation.shares.create(
                    title=_title(conversation),
                    leaf=conversation.leaf,
                    compared=compared.messages_beside(conversation.branch()),
                    is_public=request.POST.get("public") == "on",
                )
        return redirect(request.path)
    shares = [
        (share, public_url(request, share.get_absolute_url()))
        for share in conversation.shares.order_by("-pk")
    ]
    context = {
        "conversation": conversation,
        "shares": shares,
        "has_comparisons": bool(compared.messages_beside(conversation.branch())),
        "is_running": lifecycle.unfinished_run(conversation),
    }
    return render(request, "chat/links.html", context)


def _title(conversation: Conversation) -> str:
    """An automatic title may come from another branch's first message."""
    root = conversation.branch().messages().first()
    if conversation.is_renamed or root is None or root.kind != Message.Kind.USER:
        return conversation.title
    return title_from(root.text.strip() or root.searchable_text)


def link_for(request: HttpRequest, token: str) -> Share | None:
    """None if the reader must sign in first."""
    share = get_object_or_404(Share, token=token, conversation__owner__is_active=True)
    if share.is_public or request.user.is_authenticated:
        return share
    return None


def _through_link(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Give `view` the link, and its reader as a viewer."""

    @login_not_required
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


def _for_all_readers(share: Share, viewer: Viewer, name: Hashable, work: Callable[[], T]) -> T:
    """Readers who may see the same get one result. So `work` must not ask who reads."""

    @snapshot()
    def if_still_shared() -> T:
        get_object_or_404(Share, pk=share.pk)  # Its conversation may have been erased during the wait.
        return work()

    locale = translation.get_language(), timezone.get_current_timezone_name()
    key = name, viewer, share.conversation.revision, locale
    return _readers.result(share.conversation_id, key, if_still_shared)


def _entries(share: Share, viewer: Viewer) -> list[entries.Entry]:
    return _for_all_readers(share, viewer, "entries", lambda: entries.load(share.branch, viewer))


@_through_link
def shared(request: HttpRequest, share: Share, viewer: Viewer) -> HttpResponse:
    def page() -> str:
        context = {
            "title": share.title,
            "token": share.token,
            "transcript": transcript.still(share.branch, viewer),
        }
        return render_to_string("chat/shared.html", context)

    return HttpResponse(_for_all_readers(share, viewer, "page", page))


@_through_link
def present(request: HttpRequest, share: Share, viewer: Viewer) -> HttpResponse:
    def page() -> str:
        stage = stage_asked_for(request, share.branch, viewer, share.compared)
        context = {"stage": stage, "title": share.title, "back": share.get_absolute_url()}
        return render_to_string("present/page.html", context)

    query = StageQuery(request.GET)
    asked = query.is_valid() and tuple(query.cleaned_data.values())
    return HttpResponse(_for_all_readers(share, viewer, ("present", asked), page))


@_through_link
@snapshot()
def answer(request: HttpRequest, share: Share, viewer: Viewer, last: int) -> HttpResponse:
    return answers.as_markdown(get_object_or_404(share.branch.messages(), pk=last))


@_through_link
def call_value(request: HttpRequest, share: Share, viewer: Viewer, id: int, field: str) -> HttpResponse:
    shown = {call.pk for entry in _entries(share, viewer) for call in entry.calls.values()}
    if not (viewer.sees_details and id in shown and field in ("input", "result")):
        raise Http404
    return plain_text(getattr(get_object_or_404(ToolCall.objects.only(field), pk=id), field))


@_through_link
def output(
    request: HttpRequest, share: Share, viewer: Viewer, id: int, number: int, part: str
) -> HttpResponse:
    shown = {call.pk: call for entry in _entries(share, viewer) for call in entry.calls.values()}
    if id not in shown:
        raise Http404
    return downloads.respond(request, share.conversation_id, shown[id].outputs, number, part)


@_through_link
def file(request: HttpRequest, share: Share, viewer: Viewer, hash: str) -> HttpResponse:
    shown = _entries(share, viewer)
    blocks = [block for entry in shown for block in entry.message.blocks]
    blocks += [block for entry in shown for call in entry.calls.values() for block in call.images]
    if not any(source["hash"] == hash for source in media.sources_in(blocks)):
        raise Http404
    return files.serve(request, share.conversation, hash)
