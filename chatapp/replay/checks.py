"""Saving a conversation as a check, and preparing a trial on an assistant's checks."""

from collections.abc import Iterator
from dataclasses import asdict
from decimal import Decimal

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from chatapp.claude import usage
from chatapp.claude.blocks import Json
from chatapp.models import Assistant, Branch, Check, Message, Trial, TrialTurn
from chatapp.replay import recording, today, turns
from chatapp.replay.comparison import Comparison, Verdict
from chatapp.runs.planning import tokens_about
from chatapp.toolbox.options import provider, provider_of

_SCRIPTED = gettext_noop("The scripted demo model reads no prompt, so there is nothing to check.")


class Unfit(Exception):
    """It could check nothing. The message says why."""


def save(branch: Branch) -> Check:
    """As a check of the assistant that answered last, in place of any other branch of its conversation."""
    if not branch.conversation.messages.filter(pk=branch.leaf_id or 0, state=Message.State.DONE).exists():
        raise Unfit(_("Wait until this conversation's run has ended."))
    found = [(turn, _begin(turn)) for turn in recording.of_branch(branch)]
    usable = [turn for turn, comparison in found if comparison.verdict != Verdict.SKIPPED]
    if not usable:
        reason = _(found[-1][1].reason) if found else ""
        raise Unfit(" ".join([_("No turn of this conversation can be replayed."), reason]).strip())
    fields = {"assistant": today.assistant_of(usable[-1]), "leaf_id": branch.leaf_id}
    return Check.objects.update_or_create(conversation=branch.conversation, defaults=fields)[0]


def prepare(user: User, assistant: Assistant | None, saved: Json, draft: Json) -> Trial:
    """A trial that hasn't started, with its likely cost. `saved` and `draft` are the form's values."""
    trial = Trial(user=user, assistant=assistant, saved=saved, draft=draft)
    setup = today.Setup.of_draft(draft)
    if not provider_of(setup.model).follows_assistants:
        raise Unfit(_(_SCRIPTED))
    rows: list[TrialTurn] = []
    used: list[usage.Usage] = []
    for check in Check.of(trial.assistant_id, draft["is_default"]).select_related("conversation"):
        for turn in recording.of_branch(check.conversation.branch(check.leaf_id)):
            row = TrialTurn(trial=trial, conversation=check.conversation, leaf_id=check.leaf_id)
            found = _begin(turn)
            if found.verdict != Verdict.SKIPPED and today.assistant_of(turn) != check.assistant:
                found.ending(Verdict.SKIPPED, gettext_noop("Another assistant answered it."))
            if found.verdict == Verdict.SKIPPED:
                row.verdict = found.verdict
            else:
                used += _likely_usage(turn, setup)
            row.number, row.comparison = turn.number, asdict(found)
            rows.append(row)
    if not used:
        raise Unfit(_("This assistant has no checks. Open a conversation here, and save it as one."))
    costs = [each.cost for each in used if each.cost is not None]
    trial.likely_cost = sum(costs, Decimal(0)) if len(costs) == len(used) else None
    trial.likely_tokens = sum(each.input_tokens + each.output_tokens for each in used)
    with transaction.atomic():
        trial.save()
        TrialTurn.objects.bulk_create(rows)
    return trial


def _begin(turn: recording.RecordedTurn) -> Comparison:
    found = turns.begin(turn)
    return found.ending(Verdict.SKIPPED, _SCRIPTED) if turn.is_demo else found


def _likely_usage(turn: recording.RecordedTurn, setup: today.Setup) -> Iterator[usage.Usage]:
    """As if each response came again, to the new prompt and with nothing cached."""
    prompt = today.toolbox(turn, setup).prompt()
    counts = []
    for call in turn.model_calls:
        added = tokens_about(prompt.system, prompt.tools, [])
        added -= tokens_about(call.prompt.system, call.prompt.tools, [])
        counts.append((max(call.input_tokens + added, 0), call.output_tokens))
    for index, reply in enumerate([] if turn.model_calls else turn.replies):  # A log has no counts.
        if reply.role == "assistant":
            sent = tokens_about(prompt.system, prompt.tools, turn.history + turn.replies[:index])
            counts.append((sent, tokens_about("", [], [reply])))
    for sent, written in counts:
        reported = {"input_tokens": sent, "output_tokens": written}
        yield usage.measure(reported, setup.model, timezone.now(), provider().prices)
