"""The list of a user's conversations."""

from datetime import datetime

from django.core.paginator import Paginator
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from chatapp.models import Conversation, Run
from chatapp.views.access import user_of
from chatapp.views.accounts import meter_of

PER_PAGE = 40
# The list reaches down to the open conversation, if that is among this many. Otherwise it is put on top.
FURTHEST = 5 * PER_PAGE


@require_safe
def conversation_list(request: HttpRequest) -> HttpResponse:
    """One `?page=`, or else the list from its start: its first `?pages=`, and the one that is `?open=`."""
    if "page" in request.GET:
        page = Paginator(_mine(request), PER_PAGE).get_page(request.GET["page"])
        older = {"listed": _listed(list(page)), "next_page": page.has_next() and page.next_page_number()}
        return render(request, "chat/list.html", older)
    pages = request.GET.get("pages", "")
    count = max(1, int(pages)) if pages.isdecimal() and len(pages) < 5 else 1
    return render(request, "chat/list.html", context(request, request.GET.get("open", ""), count))


def context(request: HttpRequest, open_id: str, pages: int = 1) -> dict[str, object]:
    mine, on_top = _mine(request), []
    found = list(mine[: pages * PER_PAGE + 1])
    if len(found) > pages * PER_PAGE and open_id and all(str(each.pk) != open_id for each in found[:-1]):
        ids = list(mine.values_list("pk", flat=True))
        position = next((n for n, pk in enumerate(ids) if str(pk) == open_id), None)
        if position is not None and position < FURTHEST:
            pages = position // PER_PAGE + 1
            found = list(mine[: pages * PER_PAGE + 1])
        elif position is not None:
            on_top = [{"heading": _("Open now"), "conversation": each} for each in mine.filter(pk=open_id)]
    return {
        "listed": on_top + _listed(found[: pages * PER_PAGE]),
        "next_page": len(found) > pages * PER_PAGE and pages + 1,
        **meter_of(user_of(request)),
    }


def _mine(request: HttpRequest) -> QuerySet[Conversation]:
    unfinished = Run.objects.filter(conversation=OuterRef("pk"), state__in=Run.UNFINISHED)
    mine = user_of(request).conversations.exclude(leaf=None).order_by("-is_pinned", "-updated_at")
    return mine.annotate(run_state=Subquery(unfinished.values("state")))


def _listed(conversations: list[Conversation]) -> list[dict[str, object]]:
    return [
        {"heading": _("Pinned") if each.is_pinned else _heading(each.updated_at), "conversation": each}
        for each in conversations
    ]


def _heading(moment: datetime) -> str:
    day = timezone.localdate(moment)
    age = (timezone.localdate() - day).days
    if age < 2:
        return _("Yesterday") if age == 1 else _("Today")
    return _("Previous 7 days") if age <= 7 else date_format(day, "YEAR_MONTH_FORMAT")
