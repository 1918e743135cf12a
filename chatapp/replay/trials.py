"""An assistant's checks, and trials of a draft on them.

A trial runs in the server, one turn at a time, at the cost of the admin who started it.
"""

import asyncio
import contextlib
import logging
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from decimal import Decimal

from django.db import Error
from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from chatapp import users
from chatapp.claude import usage
from chatapp.claude.blocks import Json
from chatapp.claude.client import ModelApi
from chatapp.db import thread_pools
from chatapp.db.transactions import writing
from chatapp.models import Assistant, Branch, Check, DeletedModelCall, Message, ModelCall, Trial, TrialTurn
from chatapp.replay import current_setup, recording, turns
from chatapp.replay.comparison import Comparison, Verdict
from chatapp.replay.turns import Halted, RequestHooks
from chatapp.runs import spending
from chatapp.runs.planning import tokens_about
from chatapp.toolbox.options import provider_of
from chatapp.toolbox.permissions import Toolbox
from chatapp.users import User

logger = logging.getLogger(__name__)

RENEW_SECONDS = 2
_SCRIPTED = gettext_noop("The scripted demo model reads no prompt, so there is nothing to check.")


class Unfit(Exception):
    """It could check nothing. The message says why."""


def save_check(branch: Branch) -> Check:
    """As a check of the assistant that answered last, in place of any other branch of its conversation."""
    if not branch.conversation.messages.filter(pk=branch.leaf_id or 0, state=Message.State.DONE).exists():
        raise Unfit(_("Wait until this conversation's run has ended."))
    found = [(turn, _begin(turn)) for turn in recording.of_branch(branch)]
    usable = [turn for turn, comparison in found if comparison.verdict != Verdict.SKIPPED]
    if not usable:
        message = _("No turn of this conversation can be replayed.")
        if found:
            _turn, last = found[-1]
            message += f" {_(last.reason)}"
        raise Unfit(message)
    fields = {"assistant": current_setup.assistant_of(usable[-1]), "leaf_id": branch.leaf_id}
    return Check.objects.update_or_create(conversation=branch.conversation, defaults=fields)[0]


def prepare(user: User, assistant: Assistant | None, saved: Json, draft: Json) -> Trial:
    """A trial that hasn't started, with its likely cost. `saved` and `draft` are the form's values."""
    trial = Trial(user=user, assistant=assistant, saved=saved, draft=draft)
    setup = current_setup.Setup.of_draft(draft)
    if not provider_of(setup.model).follows_assistants:
        raise Unfit(_(_SCRIPTED))
    rows: list[TrialTurn] = []
    used: list[usage.Usage] = []
    for check in Check.of(trial.assistant_id, draft["is_default"]).select_related("conversation"):
        for turn in recording.of_branch(check.conversation.branch(check.leaf_id)):
            row = TrialTurn(
                trial=trial,
                conversation=check.conversation,
                leaf_id=check.leaf_id,
                number=turn.number,
                sub_agent=turn.sub_agent,
            )
            found = _begin(turn)
            if found.verdict != Verdict.SKIPPED and current_setup.assistant_of(turn) != check.assistant:
                found.ending(Verdict.SKIPPED, gettext_noop("Another assistant answered it."))
            if found.verdict == Verdict.SKIPPED:
                row.verdict = found.verdict
            else:
                used += _likely_usage(turn, setup)
            row.comparison = asdict(found)
            rows.append(row)
    if not used:
        raise Unfit(_("This assistant has no checks. Open a conversation here, and save it as one."))
    costs = [each.cost for each in used if each.cost is not None]
    trial.likely_cost = sum(costs, Decimal(0)) if len(costs) == len(used) else None
    trial.likely_tokens = sum(each.input_tokens + each.output_tokens for each in used)
    with writing():
        trial.save()
        TrialTurn.objects.bulk_create(rows)
    return trial


def _begin(turn: recording.RecordedTurn) -> Comparison:
    found = turns.begin(turn)
    if turn.is_demo:
        found.ending(Verdict.SKIPPED, _SCRIPTED)
    return found


def _likely_usage(turn: recording.RecordedTurn, setup: current_setup.Setup) -> Iterator[usage.Usage]:
    """As if each response came again, to the new prompt and with nothing cached."""
    prompt = current_setup.toolbox(turn, setup).prompt()
    counts = []
    for call in turn.model_calls:
        added = tokens_about(prompt.system, prompt.tools, [])
        added -= tokens_about(call.prompt.system, call.prompt.tools, [])
        counts.append((max(call.input_tokens + added, 0), call.output_tokens))
    if not turn.model_calls:  # An imported log has no counts.
        for index, reply in enumerate(turn.replies):
            if reply.role == "assistant":
                sent = tokens_about(prompt.system, prompt.tools, turn.history + turn.replies[:index])
                counts.append((sent, tokens_about("", [], [reply])))
    for sent, written in counts:
        reported = {"input_tokens": sent, "output_tokens": written}
        yield spending.priced(reported, setup.model_for(turn), timezone.now())


def claim(trial: Trial) -> bool:
    """Whether the caller is the one who starts it. A second click isn't."""
    now = timezone.now()
    unstarted = Trial.objects.filter(pk=trial.pk, started_at=None)
    return bool(unstarted.update(started_at=now, running_until=now + Trial.LEASE))


def stop(trial_id: int) -> None:
    """Its task notices before its next request, or at its next renewal."""
    Trial.objects.filter(pk=trial_id).update(running_until=None)


async def run(trial_id: int, api: ModelApi) -> None:
    work = asyncio.create_task(_replay_all(trial_id, api))
    try:
        while not (await asyncio.wait([work], timeout=RENEW_SECONDS))[0]:
            with contextlib.suppress(Error):  # The lease outlasts several renewals.
                if not await thread_pools.write(_renew, trial_id):
                    return
        work.result()
    except Exception:
        logger.exception("trial=%s failed", trial_id)
    finally:
        work.cancel()
        await asyncio.wait([work])
        with contextlib.suppress(Error):  # Its lease then lapses.
            await thread_pools.write(stop, trial_id)


async def _replay_all(trial_id: int, api: ModelApi) -> None:
    trial = await thread_pools.render(Trial.objects.get, pk=trial_id)
    setup = await thread_pools.render(current_setup.Setup.of_draft, trial.draft)
    loaded: dict[int, list[recording.RecordedTurn]] = {}  # By leaf, and one at a time.

    def load_next() -> tuple[TrialTurn, recording.RecordedTurn, Toolbox] | None:
        nonlocal loaded
        row = _waiting(trial_id).select_related("conversation").order_by("pk").first()
        if row is None:
            return None
        if row.leaf_id not in loaded:
            loaded = {row.leaf_id: recording.of_branch(row.conversation.branch(row.leaf_id))}
        by_place = {(each.number, each.sub_agent): each for each in loaded[row.leaf_id]}
        turn = by_place.get((row.number, row.sub_agent))
        if turn is None:  # Its conversation was erased just now.
            return load_next()
        return row, turn, current_setup.toolbox(turn, setup)

    # On the pool that no run waits for.
    while step := await thread_pools.render(load_next):
        row, turn, box = step
        found = await turns.replay(turn, box, setup.model_for(turn), api, _TrialAccount(trial, row.pk))
        stored = _waiting(trial_id).filter(pk=row.pk)
        await thread_pools.write(stored.update, verdict=found.verdict, comparison=asdict(found))


def _waiting(trial_id: int) -> QuerySet[TrialTurn]:
    """Nothing once the trial is stopped, and nothing of a conversation that has been deleted."""
    rows = TrialTurn.objects.filter(trial=trial_id, trial__running_until__isnull=False)
    return rows.filter(verdict="", conversation__erase_at=None)


def _renew(trial_id: int) -> int:
    running = Trial.objects.filter(pk=trial_id, running_until__isnull=False)
    return running.update(running_until=timezone.now() + Trial.LEASE)


@dataclass
class _TrialAccount(RequestHooks):
    trial: Trial
    turn_id: int

    async def before_request(self, model: str) -> None:
        def check() -> None:
            user = users.find(self.trial.user_id)
            if not (user and user.is_active) or not _waiting(self.trial.pk).filter(pk=self.turn_id).exists():
                raise Halted(gettext_noop("The trial ended before this turn did."))
            if spending.is_spent(user, model):
                raise Halted(gettext_noop("The daily spending limit of whoever started this was reached."))

        await thread_pools.render(check)

    async def after_response(self, call: ModelCall) -> None:
        @writing()
        def add() -> None:
            call.owner_id = self.trial.user_id
            call.assistant = DeletedModelCall.TRIAL
            spending.charge_figures(call)
            cost = None if call.cost is None else F("cost") + call.cost
            tokens = F("tokens") + call.input_tokens + call.output_tokens
            Trial.objects.filter(pk=self.trial.pk).update(cost=cost, tokens=tokens)

        await thread_pools.write(add)
