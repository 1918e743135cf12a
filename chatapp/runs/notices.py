"""Noting, in a run's own transaction, who is owed a mail. `chatapp.conversations.mail` sends it."""

from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from chatapp.conf import config
from chatapp.models import Decision, Notice, Run, ToolCall
from chatapp.users import User, UserId

BATCH_SECONDS = 2  # The rules of one response's calls end at about the same time.
UNSEEN_SECONDS = 10  # A tab that somebody looks at has said so by then.
LONG_RUN = timedelta(minutes=1)


def tell_approvers(decision: Decision, approvers: list[User]) -> None:
    if config().mail:
        same = {"conversation_id": decision.conversation_id, "decision_id": decision.pk}
        due_at = timezone.now() + timedelta(seconds=BATCH_SECONDS)
        Notice.objects.bulk_create(
            Notice(user=each, kind=Notice.Kind.APPROVAL, due_at=due_at, **same) for each in approvers
        )


def tell_of_wait(user_id: UserId, call: ToolCall) -> None:
    if config().mail:
        _tell(user_id, call.conversation.root_id, Notice.Kind.NEEDS_YOU)


def tell_of_ending(run: Run, state: str, is_over: bool) -> None:
    """A turn has ended so. Unless the run `is_over`, calls of it are still open."""
    if state in (Run.State.FAILED, Run.State.PAUSED):
        _tell(run.conversation.owner_id, run.conversation_id, Notice.Kind(state))
    elif state == Run.State.DONE and is_over and timezone.now() - run.started_at > LONG_RUN:
        _tell(run.conversation.owner_id, run.conversation_id, Notice.Kind.ENDED)


def seen(user_id: UserId, conversation_id: UUID) -> None:
    """A tab that is in view, or a program, has the chat's latest news."""
    own = Notice.objects.filter(user=user_id, conversation_id=conversation_id)
    own.exclude(kind=Notice.Kind.APPROVAL).delete()


def _tell(user_id: UserId, conversation_id: UUID, kind: Notice.Kind) -> None:
    if config().mail:
        due_at = timezone.now() + timedelta(seconds=UNSEEN_SECONDS)
        Notice.objects.create(user_id=user_id, conversation_id=conversation_id, kind=kind, due_at=due_at)
