"""Searching one's own conversations."""

from dataclasses import dataclass
from uuid import UUID

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from chatapp.db import indexing
from chatapp.models import AssistantUse, Conversation, Message, search
from chatapp.models.search import SearchEntry
from chatapp.render.access import user_of
from chatapp.render.http import number_in
from chatapp.render.transcript import links
from chatapp.users import User

PAGE = 20
# How many characters a snippet has on each side of where its first match starts.
BEFORE = 60
AFTER = 160


@dataclass(frozen=True)
class Hit:
    conversation: Conversation
    link: str  # From the conversation's page.
    tool: str
    snippet: list[tuple[str, bool]]  # Pieces of text, and whether each is a match.


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    query = request.GET.get("q", "")[:500]
    before = number_in(request.GET.get("before"))
    terms = search.terms_in(query)
    user = user_of(request)
    context: dict[str, object] = {"query": query}
    if terms:
        found = _entries(user, terms, before)
        if before:
            titled = []
        else:
            titled = _by_title(user, terms, {entry.conversation_id for entry in found})
        context["hits"] = titled + [_hit(entry, terms) for entry in found[:PAGE]]
        context["next"] = found[PAGE - 1].pk if len(found) > PAGE else None
    return render(request, "tooltrail/chat/search.html", context)


def _entries(user: User, terms: list[str], before: int | None) -> list[SearchEntry]:
    found = indexing.matching(terms).filter(conversation__owner=user, message__state=Message.State.DONE)
    found = found.filter(conversation__erase_at=None)
    if not Conversation.reads_all_details(user):  # Even whether a word matches would tell.
        hiding = AssistantUse.objects.filter(assistant__shows_details=False).values("conversation")
        found = found.filter(Q(call=None) | ~Q(conversation__in=hiding))
        found = found.exclude(conversation__parent__in=hiding)
    if before:
        found = found.filter(pk__lt=before)
    found = found.select_related("conversation__parent", "message", "call")
    return list(found.defer("words", "call__result", "call__traceback").order_by("-pk")[: PAGE + 1])


def _by_title(user: User, terms: list[str], listed: set[UUID]) -> list[Hit]:
    others = user.tooltrail_conversations.filter(parent=None).exclude(pk__in=listed).order_by("-updated_at")
    found = [pk for pk, title in others.values_list("pk", "title") if search.holds_all(title, terms)]
    return [Hit(each, "", "", []) for each in others.filter(pk__in=found[:PAGE])]


def _hit(entry: SearchEntry, terms: list[str]) -> Hit:
    find = " ".join(terms)
    if call := entry.call:
        text = search.text_of_call(call, call.result).removeprefix(call.name)
        del call.result  # It can have megabytes, so only one is held at a time.
        return Hit(entry.conversation, links.to_call(call, find), call.name, snippet(text, terms))
    link = links.to_message(entry.message_id, find)
    return Hit(entry.conversation, link, "", snippet(entry.message.searchable_text, terms))


def snippet(text: str, terms: list[str]) -> list[tuple[str, bool]]:
    matches = search.first_matches(text, terms)
    first = matches[0][0] if matches else 0
    start = max(0, first - BEFORE)
    end = min(len(text), first + AFTER)
    pieces = [("…" if start else "", False)]
    done = start
    for match_start, match_end in matches:
        if match_start < end:
            pieces += [(text[done:match_start], False), (text[match_start : min(match_end, end)], True)]
            done = match_end
    return [*pieces, (text[done:end] + ("…" if end < len(text) else ""), False)]
