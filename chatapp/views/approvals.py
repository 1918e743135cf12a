"""The inbox of calls that wait for the user's approval."""

from django.core.exceptions import BadRequest
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from chatapp.conf import is_standalone
from chatapp.conversations import approvers
from chatapp.errors import Refused
from chatapp.models import Decision
from chatapp.render import inbox as rendering
from chatapp.render.access import user_of
from chatapp.render.http import number_in, plain_text
from chatapp.users import may_chat
from chatapp.views.accounts import mail_form

PAGE = 50


@require_safe
def inbox(request: HttpRequest) -> HttpResponse:
    """The oldest first, so that a new card moves no other. `?after=` is the last id of the page before."""
    waiting = Decision.objects.inbox_of(user_of(request))
    after = number_in(request.GET.get("after")) or 0
    return _page(request, waiting.filter(pk__gt=after).order_by("pk"), waiting.count(), is_waiting=True)


@require_safe
def decided(request: HttpRequest) -> HttpResponse:
    own = Decision.objects.filter(approver=user_of(request), is_for_others=True).order_by("-pk")
    after = number_in(request.GET.get("after"))
    if after:
        own = own.filter(pk__lt=after)
    return _page(request, own, Decision.objects.inbox_of(user_of(request)).count(), is_waiting=False)


def _page(request: HttpRequest, decisions: QuerySet[Decision], count: int, is_waiting: bool) -> HttpResponse:
    cards = rendering.cards(decisions[: PAGE + 1])
    context = {
        "cards": cards[:PAGE],
        "after": cards[PAGE - 1].decision.pk if len(cards) > PAGE else None,
        "count": count,
        "is_waiting": is_waiting,
        "in_a_site": not is_standalone(),
        "may_chat": may_chat(request.user),
        "mail_form": mail_form(user_of(request)),
    }
    return render(request, "tooltrail/approvals/page.html", context)


@require_POST
def decide(request: HttpRequest, id: int) -> HttpResponse:
    """The answer is the words for its card."""
    verdict = request.POST.get("verdict")
    if verdict not in ("approve", "deny"):
        raise BadRequest
    try:
        decision = approvers.decide(
            user_of(request), id, verdict == "approve", request.POST.get("reason", "")
        )
    except Decision.DoesNotExist:
        return plain_text(_("You may not decide this."), 404)
    except Refused as refusal:
        return plain_text(str(refusal), 409)
    return plain_text(approvers.in_words(decision))
