"""Read-only links to a conversation."""

from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string

from chatapp.claude import media
from chatapp.conversations.titles import title_from
from chatapp.db.changes import changing
from chatapp.db.transactions import snapshot
from chatapp.models import Conversation, Message, Share, ToolCall
from chatapp.present import comparisons
from chatapp.render import downloads, transcript
from chatapp.render.access import for_all_readers, own_conversation, through_link
from chatapp.render.http import plain_text, public_url
from chatapp.render.transcript import entries
from chatapp.render.viewer import Viewer
from chatapp.runs import lifecycle
from chatapp.views import chat, files


def links(request: HttpRequest, id: UUID) -> HttpResponse:
    conversation = own_conversation(request, id)
    if request.method == "POST":
        with changing(id) as conversation:
            if "revoke" in request.POST:
                conversation.shares.filter(token=request.POST["revoke"]).delete()
            elif conversation.leaf and not _is_running(conversation):
                conversation.shares.create(
                    title=_title(conversation),
                    leaf=conversation.leaf,
                    compared=comparisons.messages_beside(conversation.branch()),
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
        "has_comparisons": bool(comparisons.messages_beside(conversation.branch())),
        "is_running": _is_running(conversation),
    }
    return render(request, "tooltrail/chat/links.html", context)


def _is_running(conversation: Conversation) -> bool:
    run = lifecycle.unfinished_run(conversation)
    return run is not None and not run.waits_only_for_others


def _title(conversation: Conversation) -> str:
    """An automatic title may come from another branch's first message."""
    root = conversation.branch().messages().first()
    if conversation.is_renamed or root is None or root.kind != Message.Kind.USER:
        return conversation.title
    if conversation.messages.filter(parent=None).count() == 1:
        return conversation.title
    return title_from(root.text.strip() or root.searchable_text)


def _entries(share: Share, viewer: Viewer) -> list[entries.Entry]:
    return for_all_readers(share, viewer, "entries", lambda: entries.load(share.branch, viewer))


@through_link
def shared(request: HttpRequest, share: Share, viewer: Viewer) -> HttpResponse:
    def page() -> str:
        context = {
            "title": share.title,
            "token": share.token,
            "transcript": transcript.still(share.branch, viewer),
        }
        return render_to_string("tooltrail/chat/shared.html", context)

    return HttpResponse(for_all_readers(share, viewer, "page", page))


@through_link
@snapshot()
def answer(request: HttpRequest, share: Share, viewer: Viewer, last: int) -> HttpResponse:
    return chat.answer_as_markdown(get_object_or_404(share.branch.messages(), pk=last), viewer)


@through_link
def call_value(request: HttpRequest, share: Share, viewer: Viewer, id: int, field: str) -> HttpResponse:
    shown = {call.pk: call for entry in _entries(share, viewer) for call in entry.calls_in_tree}
    if not (viewer.sees_details and id in shown and field in ("input", "result")):
        raise Http404
    if field == "result" and viewer.ends_after_sharing(shown[id]):
        raise Http404
    return plain_text(getattr(get_object_or_404(ToolCall.objects.only(field), pk=id), field))


@through_link
def output(
    request: HttpRequest, share: Share, viewer: Viewer, id: int, number: int, part: str
) -> HttpResponse:
    shown = {call.pk: call for entry in _entries(share, viewer) for call in entry.calls.values()}
    if id not in shown:
        raise Http404
    return downloads.respond(request, share.conversation_id, shown[id].outputs, number, part)


@through_link
def file(request: HttpRequest, share: Share, viewer: Viewer, hash: str) -> HttpResponse:
    shown = _entries(share, viewer)
    blocks = [block for entry in shown for block in entry.message.blocks]
    blocks += [block for entry in shown for call in entry.calls_in_tree for block in call.images]
    if not any(source["hash"] == hash for source in media.sources_in(blocks)):
        raise Http404
    return files.serve(request, share.conversation, hash)
