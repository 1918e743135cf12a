"""What an approver does about somebody else's call, and what happens if none does."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from chatapp import waits
from chatapp.conversations import decisions
from chatapp.db.changes import changing
from chatapp.errors import Refused
from chatapp.models import Conversation, Decision, ToolCall
from chatapp.toolbox import call_errors
from chatapp.users import User
from chatapp.waits import typed_text
from chatapp.waits.approver import Approver
from chatapp.waits.kind import EXPIRY, Kind, Settlement

_WHY = "Its approving group has been deleted."
_GROUP_DELETED = Settlement(outcome=call_errors.no_approver(_WHY), verdict="error", reason=_WHY)


def decide(user: User, decision_id: int, approves: bool, reason: str = "") -> Decision:
    """Raises Decision.DoesNotExist unless `user` may decide it. A repeat of their own decision is taken."""
    reason = typed_text.checked_length(reason).strip()
    theirs = Decision.objects.filter(pk=decision_id).for_approver(user)
    with suppress(Conversation.DoesNotExist), _its_wait(theirs.get()) as wait:
        if wait and wait.has_expired:
            decisions.settle(wait, EXPIRY)
        elif isinstance(wait, Approver):
            decisions.settle(wait, wait.decided_by(user, approves, "" if approves else reason))
    decision = Decision.objects.get(pk=decision_id)
    wanted = Decision.Verdict.APPROVED if approves else Decision.Verdict.DENIED
    if (decision.verdict, decision.approver_id) != (wanted, user.pk):
        raise Refused(_("Too late: %s") % in_words(decision))
    return decision


def in_words(decision: Decision) -> str:
    """How it was decided."""
    match decision.verdict:
        case Decision.Verdict.APPROVED:
            return _("Approved by %s.") % decision.approver_name
        case Decision.Verdict.DENIED:
            return _("Denied by %s.") % decision.approver_name
        case Decision.Verdict.EXPIRED:
            return _("It has expired.")
    return _("It was withdrawn.")


def overdue() -> list[int]:
    """Those that have expired, and those whose group has been deleted."""
    is_over = Q(expires_at__lte=timezone.now()) | (Q(group=None) & ~Q(group_name=""))
    return list(Decision.objects.waiting().filter(is_over).values_list("pk", flat=True))


def expire(decision_id: int) -> None:
    gone = Conversation.DoesNotExist, Decision.DoesNotExist
    with suppress(*gone), _its_wait(Decision.objects.get(pk=decision_id)) as wait:
        if wait and wait.has_expired:
            decisions.settle(wait, EXPIRY)
        elif wait:
            decisions.settle(wait, _GROUP_DELETED)


@contextmanager
def _its_wait(decision: Decision) -> Iterator[Kind | None]:
    """Under its conversation's lock. None if the call no longer waits for this decision."""
    assert decision.conversation_id is not None  # Try it makes none that waits.
    with changing(decision.conversation_id) as conversation:
        call = ToolCall.objects.in_tree_of(conversation).filter(pk=decision.call_id or 0).first()
        wait = waits.current(call) if call else None
        yield wait if wait and wait.row.request.get("decision") == decision.pk else None
