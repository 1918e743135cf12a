"""The list of a user's conversations."""

from uuid import UUID

from django.core.paginator import Paginator
from django.db.models import F, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from chatapp.models import Conversation, Decision, Run
from chatapp.render.access import user_of
from chatapp.views.accounts import meter_of

PER_PAGE = 40
# The list reaches down to the open conversation, if that is among this many. Otherwise it is put on top.
FURTHEST = 5 * PER_PAGE
FOR_OTHERS = "for-others"  # The mark of a chat that waits, but not for its user.
STUCK = (Run.State.FAILED, Run.State.PAUSED)


@require_safe
def conversation_list(request: HttpRequest) -> HttpResponse:
    """One `?page=`, or else the list from its start: its first `?pages=`, and the one that is `?open=`."""
    if "page" in request.GET:
        page = Paginator(_mine(request), PER_PAGE).get_page(request.GET["page"])
        listed = _listed(list(page), _marks(request))
        next_page = page.next_page_number() if page.has_next() else None
        return render(request, "tooltrail/chat/list.html", {"listed": listed, "next_page": next_page})
    pages = request.GET.get("pages", "")
    count = max(1, int(pages)) if pages.isdecimal() and len(pages) < 5 else 1
    return render(request, "tooltrail/chat/list.html", context(request, request.GET.get("open", ""), count))


def context(request: HttpRequest, open_id: str, pages: int = 1) -> dict[str, object]:
    mine = _mine(request)
    marks = _marks(request)
    found = list(mine[: pages * PER_PAGE + 1])
    open_further = []
    if len(found) > pages * PER_PAGE and open_id and all(str(each.pk) != open_id for each in found[:-1]):
        ids = list(mine.values_list("pk", flat=True))
        position = next((n for n, pk in enumerate(ids) if str(pk) == open_id), None)
        if position is not None and position < FURTHEST:
            pages = position // PER_PAGE + 1
            found = list(mine[: pages * PER_PAGE + 1])
        elif position is not None:
            open_further = list(mine.filter(pk=open_id))
    shown = found[: pages * PER_PAGE]
    needing = {pk for pk, state in marks.items() if state not in (Run.State.RUNNING, FOR_OTHERS)}
    needing_further = list(mine.filter(pk__in=needing - {each.pk for each in shown + open_further}))
    return {
        "listed": [
            *_listed(open_further, marks, _("Open now")),
            *_listed(needing_further, marks, _("Needs you")),
            *_listed(shown, marks),
        ],
        "next_page": pages + 1 if len(found) > len(shown) else None,
        "approvals": Decision.objects.inbox_of(user_of(request)).count(),
        **meter_of(user_of(request)),
    }


def _mine(request: HttpRequest) -> QuerySet[Conversation]:
    chats = user_of(request).tooltrail_conversations.filter(parent=None)
    return chats.exclude(leaf=None).order_by("-is_pinned", "-updated_at")


def _marks(request: HttpRequest) -> dict[UUID, str]:
    """The state of each conversation whose last run is unfinished, or goes on only if the user says so."""
    is_stuck = Q(state__in=STUCK, head=F("conversation__leaf"))
    runs = Run.objects.filter(Q(state__in=Run.UNFINISHED) | is_stuck, conversation__owner=user_of(request))
    runs = runs.filter(conversation__parent=None)
    marks = {}
    for run in (
        runs.select_related("head")
        .only("conversation", "state", "waits_for_others", "head__ending")
        .order_by("pk")
    ):
        marks[run.conversation_id] = FOR_OTHERS if run.waits_only_for_others else run.public_state
        if run.ending and run.ending.state in STUCK:  # It may be asleep.
            marks[run.conversation_id] = run.ending.state
    return marks


def _listed(
    conversations: list[Conversation], marks: dict[UUID, str], heading: str = ""
) -> list[dict[str, object]]:
    return [
        {"heading": heading or _heading(each), "conversation": each, "mark": marks.get(each.pk)}
        for each in conversations
    ]


def _heading(conversation: Conversation) -> str:
    if conversation.is_pinned:
        return _("Pinned")
    day = timezone.localdate(conversation.updated_at)
    age = (timezone.localdate() - day).days
    if age < 1:
        return _("Today")
    if age == 1:
        return _("Yesterday")
    if age <= 7:
        return _("Previous 7 days")
    return date_format(day, "YEAR_MONTH_FORMAT")
