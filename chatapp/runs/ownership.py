"""Which process may work on a run: the one that holds its lease, at its present epoch."""

from collections.abc import Collection
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

from chatapp.db.changes import changing_run
from chatapp.models import About, Message, Run, ToolCall
from chatapp.runs import lifecycle, recovery, steps
from chatapp.runs.tool_calls import News
from chatapp.users import User

# With a sweep every 2 s, a dead owner's run is taken over within 12 s.
LEASE_SECONDS = 10

# A run that waits for approval has a lease only while it has background calls going.
_UNOWNED = Q(state__in=Run.AT_WORK, lease_until=None) | Q(state__in=Run.UNFINISHED, lease_until__lt=Now())


@dataclass(frozen=True)
class Claim:
    conversation_id: UUID
    run_id: int
    epoch: int
    user: User
    about: About | None
    first_step: steps.Step | None  # Of a run that only begins. It saves that run a transaction.

    def changing(self) -> AbstractContextManager[Run]:
        """Raises Run.DoesNotExist once another process has claimed the run."""
        return changing_run(self.conversation_id, Q(pk=self.run_id, epoch=self.epoch))


def claim(conversation_id: UUID) -> Claim | None:
    """Become the owner of the conversation's run, if it needs one."""
    with suppress(Run.DoesNotExist), changing_run(conversation_id, _UNOWNED) as run:
        has_crashed = run.lease_until is not None  # An owner that leaves in good order clears it.
        run.epoch += 1
        run.writes = 0
        run.lease_until = _deadline()
        lifecycle.set_to_work(run)
        recovery.recover(run, has_crashed)
        is_new = run.epoch == 1 and not (run.open_calls or run.open_message(Message.Kind.RESULTS))
        step = steps.next_step(run, News(), []) if is_new else None
        if run.state in Run.AT_WORK:
            return Claim(
                conversation_id, run.pk, run.epoch, run.conversation.owner, run.conversation.about, step
            )
    return None


def renew(claims: Collection[Claim], may_take_over: bool) -> set[UUID]:
    """Returns the conversations to look at: a run was lost, has news from a person, or has no owner."""
    by_epoch: dict[int, list[int]] = {}
    for each in claims:
        by_epoch.setdefault(each.epoch, []).append(each.run_id)
    for epoch, run_ids in by_epoch.items():
        Run.objects.filter(pk__in=run_ids, epoch=epoch).update(lease_until=_deadline())
    ours = Run.objects.filter(pk__in=[each.run_id for each in claims])
    epochs = dict(ours.values_list("pk", "epoch"))
    lost = {each.conversation_id for each in claims if epochs.get(each.run_id) != each.epoch}
    cancels = Q(tool_calls__state=ToolCall.State.RUNNING, tool_calls__cancel_requested=True)
    has_news = ours.filter(
        Q(stop_requested=True) | Q(has_pending=True) | Q(tool_calls__state=ToolCall.State.QUEUED) | cancels
    )
    unowned = Run.objects.filter(_UNOWNED) if may_take_over else Run.objects.none()
    return lost.union(*(runs.values_list("conversation", flat=True) for runs in (has_news, unowned)))


def expire_all() -> None:
    """For a server that knows it is the only one: whoever held these leases is dead."""
    Run.objects.filter(lease_until__isnull=False).update(lease_until=timezone.now() - timedelta(seconds=1))


def _deadline() -> Any:
    """By the database's clock, which is the one that all nodes share."""
    return Now() + timedelta(seconds=LEASE_SECONDS)
