"""Running a trial in the server, one turn at a time, at the cost of the admin who started it."""

import asyncio
import contextlib
import logging
from dataclasses import asdict, dataclass

from django.contrib.auth.models import User
from django.db import Error, transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.translation import gettext_noop

from chatapp.claude.client import ModelApi
from chatapp.db import lanes
from chatapp.models import DeletedModelCall, ModelCall, Trial, TrialTurn
from chatapp.models.model_calls import SUMMED
from chatapp.replay import recording, today, turns
from chatapp.replay.asking import Halted, Payer
from chatapp.runs import spending
from chatapp.toolbox.permissions import Toolbox

logger = logging.getLogger(__name__)

RENEW_SECONDS = 2


def claim(trial: Trial) -> bool:
    """Whether the caller is the one who starts it. A second click isn't."""
    now, unstarted = timezone.now(), Trial.objects.filter(pk=trial.pk, started_at=None)
    return bool(unstarted.update(started_at=now, running_until=now + Trial.LEASE))


def stop(trial_id: int) -> None:
    """Its task notices before its next request, or at its next renewal."""
    Trial.objects.filter(pk=trial_id).update(running_until=None)


async def run(trial_id: int, api: ModelApi) -> None:
    work = asyncio.create_task(_replay_all(trial_id, api))
    try:
        while not (await asyncio.wait([work], timeout=RENEW_SECONDS))[0]:
            with contextlib.suppress(Error):  # The lease outlasts several renewals.
                if not await lanes.write(_renew, trial_id):
                    return
        work.result()
    except Exception:
        logger.exception("trial=%s failed", trial_id)
    finally:
        work.cancel()
        await asyncio.wait([work])
        with contextlib.suppress(Error):  # Its lease then lapses.
            await lanes.write(stop, trial_id)


async def _replay_all(trial_id: int, api: ModelApi) -> None:
    trial = await lanes.render(Trial.objects.get, pk=trial_id)
    setup = await lanes.render(today.Setup.of_draft, trial.draft)
    loaded: dict[int, list[recording.RecordedTurn]] = {}  # By leaf, and one at a time.

    def load_next() -> tuple[TrialTurn, recording.RecordedTurn, Toolbox] | None:
        nonlocal loaded
        row = _waiting(trial_id).select_related("conversation").order_by("pk").first()
        if row is None:
            return None
        if row.leaf_id not in loaded:
            loaded = {row.leaf_id: recording.of_branch(row.conversation.branch(row.leaf_id))}
        if len(loaded[row.leaf_id]) < row.number:  # Its conversation was erased just now.
            return load_next()
        turn = loaded[row.leaf_id][row.number - 1]
        return row, turn, today.toolbox(turn, setup)

    # On the lane that no run waits for.
    while step := await lanes.render(load_next):
        row, turn, box = step
        found = await turns.replay(turn, box, setup.model, api, _Account(trial, row.pk))
        stored = _waiting(trial_id).filter(pk=row.pk)
        await lanes.write(stored.update, verdict=found.verdict, comparison=asdict(found))


def _waiting(trial_id: int) -> QuerySet[TrialTurn]:
    """Nothing once the trial is stopped, and nothing of a conversation that has been deleted."""
    rows = TrialTurn.objects.filter(trial=trial_id, trial__running_until__isnull=False)
    return rows.filter(verdict="", conversation__erase_at=None)


def _renew(trial_id: int) -> int:
    running = Trial.objects.filter(pk=trial_id, running_until__isnull=False)
    return running.update(running_until=timezone.now() + Trial.LEASE)


@dataclass
class _Account(Payer):
    trial: Trial
    turn_id: int

    async def allow(self, model: str) -> None:
        def check() -> None:
            user = User.objects.filter(pk=self.trial.user_id or 0, is_active=True).first()
            if user is None or not _waiting(self.trial.pk).filter(pk=self.turn_id).exists():
                raise Halted(gettext_noop("The trial ended before this turn did."))
            if spending.is_spent(user, model):
                raise Halted(gettext_noop("The daily spending limit of whoever started this was reached."))

        await lanes.render(check)

    async def pay(self, call: ModelCall) -> None:
        @transaction.atomic
        def add() -> None:
            if owner := User.objects.filter(pk=self.trial.user_id or 0).first():
                spending.add_to_today(owner.pk, call)
            figures = {name: getattr(call, name) for name in ("model", "started_at", *SUMMED)}
            DeletedModelCall.objects.create(owner=owner, assistant=DeletedModelCall.TRIAL, **figures)
            cost = None if call.cost is None else F("cost") + call.cost
            tokens = F("tokens") + call.input_tokens + call.output_tokens
            Trial.objects.filter(pk=self.trial.pk).update(cost=cost, tokens=tokens)

        await lanes.write(add)
