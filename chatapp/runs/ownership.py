"""Which process may work on a run: the one that holds its lease, at its present epoch."""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import connection
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

from chatapp.db.changes import changing_run
from chatapp.db.transactions import writing
from chatapp.models import About, Conversation, Message, Run, ToolCall
from chatapp.runs import lifecycle, recovery, steps, sub_agents
from chatapp.runs.tool_calls import News
from chatapp.users import User

# With a sweep every 2 s, a dead owner's run is taken over within 12 s.
LEASE_SECONDS = 10

# A run that waits for approval has a lease only while it has background calls going.
_UNOWNED = Q(state__in=Run.AT_WORK, lease_until=None) | Q(state__in=Run.UNFINISHED, lease_until__lt=Now())


@dataclass(frozen=True)
class Claim:
    conversation_id: UUID
    root_id: UUID  # Whose folder has its files.
    run_id: int
    epoch: int
    user: User
    about: About | None
    first_step: steps.Step | None  # Of a run that only begins. It saves that run a transaction.
    needs_title: bool = False

    def conversation(self) -> Conversation:
        """As much of it as never changes, with no query."""
        own = Conversation(self.conversation_id, owner=self.user)
        own.set_about(self.about)
        if self.root_id != self.conversation_id:
            own.parent_id = self.root_id
        return own

    def changing(self) -> AbstractContextManager[Run]:
        """Raises Run.DoesNotExist once another process has claimed the run."""
        return _changing(self.conversation_id, Q(pk=self.run_id, epoch=self.epoch))


@contextmanager
def _changing(conversation_id: UUID, which: Q) -> Iterator[Run]:
    with changing_run(conversation_id, which) as run:
        before = run.public_state, run.waits_only_for_others
        yield run
        if (run.public_state, run.waits_only_for_others) != before:
            sub_agents.wake_parent(run)


def claim(conversation_id: UUID) -> Claim | None:
    """Become the owner of the conversation's run, if it needs one."""
    with suppress(Run.DoesNotExist), _changing(conversation_id, _UNOWNED) as run:
        has_crashed = run.lease_until is not None  # An owner that leaves in good order clears it.
        run.epoch += 1
        run.writes = 0
        run.lease_until = _deadline()
        lifecycle.set_to_work(run)
        recovery.recover(run, has_crashed)
        is_new = run.epoch == 1 and not (run.open_calls or run.open_message(Message.Kind.RESULTS))
        step = steps.next_step(run, News(), []) if is_new else None
        if run.state in Run.AT_WORK:
            own = run.conversation
            return Claim(
                conversation_id, own.root_id, run.pk, run.epoch, own.owner, own.about, step, own.needs_title
            )
    return None


def renew(claims: Collection[Claim], may_take_over: bool) -> set[UUID]:
    """Returns the conversations to look at: a run was lost, may have news, or has no owner."""
    _extend(claims)
    ours = Run.objects.filter(pk__in=[each.run_id for each in claims])
    epochs = dict(ours.values_list("pk", "epoch"))
    lost = {each.conversation_id for each in claims if epochs.get(each.run_id) != each.epoch}
    changes_elsewhere = Q(tool_calls__cancel_requested=True) | Q(tool_calls__is_delegated=True)
    may_have_ended = Q(changes_elsewhere, tool_calls__state=ToolCall.State.RUNNING)
    has_news = ours.filter(
        Q(stop_requested=True)
        | Q(has_pending=True)
        | Q(tool_calls__state=ToolCall.State.QUEUED)
        | may_have_ended
    )
    unowned = Run.objects.filter(_UNOWNED) if may_take_over else Run.objects.none()
    return lost.union(*(runs.values_list("conversation", flat=True) for runs in (has_news, unowned)))


def _extend(claims: Collection[Claim]) -> None:
    """PostgreSQL gets a transaction for each run. A change can lock several of a tree, in any order, and
    would deadlock with one that held several too. On SQLite each would wait for the write lock again.
    """
    with writing() if claims and connection.vendor == "sqlite" else nullcontext():
        for each in claims:
            Run.objects.filter(pk=each.run_id, epoch=each.epoch).update(lease_until=_deadline())


def expire_all() -> None:
    """For a server that knows it is the only one: whoever held these leases is dead."""
    Run.objects.filter(lease_until__isnull=False).update(lease_until=timezone.now() - timedelta(seconds=1))


def _deadline() -> Any:
    """By the database's clock, which is the one that all nodes share."""
    return Now() + timedelta(seconds=LEASE_SECONDS)
