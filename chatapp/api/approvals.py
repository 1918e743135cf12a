"""The inbox, for a program."""

from ninja.errors import HttpError

from chatapp.api import schemas
from chatapp.claude.blocks import parse_input
from chatapp.conversations import approvers
from chatapp.models import Decision
from chatapp.users import User


def listing(user: User, limit: int, after: int) -> schemas.Approvals:
    waiting = Decision.objects.inbox_of(user)
    page = waiting.filter(pk__gt=after).order_by("pk").prefetch_related("message")[:limit]
    return schemas.Approvals(count=waiting.count(), approvals=[_described(each) for each in page])


def decide(user: User, decision_id: int, verdict: schemas.Verdict) -> schemas.Approval:
    try:
        return _described(approvers.decide(user, decision_id, verdict.approve, verdict.reason))
    except Decision.DoesNotExist:
        raise HttpError(404, "No call with this id is yours to decide. Nobody decides their own.") from None


def _described(decision: Decision) -> schemas.Approval:
    return schemas.Approval(
        id=decision.pk,
        tool_use_id=decision.tool_use_id,
        name=decision.tool,
        summary=decision.summary,
        input=parse_input(decision.input),
        requester=decision.requester_name,
        message=decision.their_words,
        about=decision.about_name,
        group=decision.group_name,
        is_edited=decision.is_edited,
        ran_before_at=decision.ran_before_at,
        verdict=decision.verdict,
        asked_at=decision.asked_at,
        expires_at=decision.expires_at,
    )
