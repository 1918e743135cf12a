"""Folding a turn's earlier steps under one line.

A short turn's are in the page, hidden. A long turn's are left out of it until the line is opened, so that a
thousand steps take no more room than a few.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from chatapp import waits
from chatapp.claude.async_calls import WAIT
from chatapp.models import Message, ToolCall, Wait
from chatapp.models.conversations import Link, split_into_turns
from chatapp.render.viewer import Viewer

SHORT_TURN = 10  # Steps.
LAST_STEPS_KEPT = 2  # Of a longer one.

_ANSWERS = [name for name, kind in waits.KINDS.items() if kind.is_the_result]
_IS_ANSWERED = Exists(Wait.objects.filter(call=OuterRef("pk"), kind__in=_ANSWERS))
STATES_IN_VIEW = (*ToolCall.UNFINISHED, ToolCall.State.DENIED)
_DENIED_BELOW = ToolCall.objects.filter(conversation__parent_call=OuterRef("pk"), state=ToolCall.State.DENIED)
# What a person said or changed stays in view, and so does a call that outlives its step.
_STAYS_IN_VIEW = (
    Q(state__in=STATES_IN_VIEW)
    | Q(is_delegated=True) & Exists(_DENIED_BELOW)
    | ~Q(origin="")
    | Q(background_at__isnull=False)
    | Q(_IS_ANSWERED, has_waited=True)
)
_CALLS = ToolCall.objects.annotate(stays=_STAYS_IN_VIEW, hands_over=~Q(outputs=[])).order_by("pk")
_OF_A_CALL = (
    "pk",
    "message_id",
    "name",
    "state",
    "read_only",
    "by_server",
    "is_async",
    "stays",
    "hands_over",
    "is_delegated",
)

HAS_CHANGED_SOMETHING = Q(  # As `has_changed_something` says of a row.
    ~Q(is_async=True, name=WAIT), state=ToolCall.State.SUCCESS, read_only=False, by_server=False
)
Call = Any  # A row with the fields above. A turn may have too many to load as models.


@dataclass
class Fold:
    steps: list[int]  # The responses. The first one's item has the line.
    calls: list[Call]
    summaries: list[int]  # All but the turn's last compaction fold with them.
    unloaded: list[int] = field(default_factory=list)  # The steps and summaries that the page lacks.
    gap_before: int | None = None  # The step whose item has the button that loads those.

    @property
    def id(self) -> str:
        return f"steps-{self.steps[0]}"

    @property
    def names(self) -> str:
        return ", ".join(dict.fromkeys(call.name for call in self.calls))

    @property
    def errors(self) -> int:
        return sum(call.state in ToolCall.FAILED for call in self.calls)

    @property
    def last_unloaded_change(self) -> ToolCall | None:
        """A panel tells its page of changes by their rows, and one that lagged may never get this one's."""
        unloaded = set(self.unloaded)
        ids = [call.pk for call in self.calls if call.message_id in unloaded and has_changed_something(call)]
        nested = self._of_sub_agents().filter(conversation__parent_call__message__in=unloaded)
        found = ToolCall.objects.filter(pk__in=[*ids[-1:], *nested.values_list("pk", flat=True)])
        return found.only("name", "tool_use_id", "ended_at").order_by("pk").last()

    @cached_property
    def changes(self) -> int:
        return sum(map(has_changed_something, self.calls)) + self._of_sub_agents().count()

    def _of_sub_agents(self) -> QuerySet[ToolCall]:
        """Their calls that have changed something. With no sub-agent, Django makes no query."""
        delegated = [call.pk for call in self.calls if call.is_delegated]
        return ToolCall.objects.filter(HAS_CHANGED_SOMETHING, conversation__parent_call__in=delegated)


@dataclass
class Folds:
    by_message: dict[int, Fold] = field(default_factory=dict)  # Those that a message shows a part of.
    unloaded: set[int] = field(default_factory=set)
    moved: set[int] = field(default_factory=set)  # Unchanged themselves, but perhaps folded otherwise now.


def has_changed_something(call: Call) -> bool:
    """Its tool isn't read-only, and has run to its end."""
    is_wait_tool = call.is_async and call.name == WAIT
    return call.state == ToolCall.State.SUCCESS and not (call.read_only or call.by_server or is_wait_tool)


def of(conversation_id: UUID, path: list[Link], viewer: Viewer, is_running: bool, since: int = -1) -> Folds:
    """`path` has whole turns of a branch. `moved` is for a reader who has seen the revision `since`."""
    folds = Folds()
    turns = split_into_turns(path, lambda link: link.kind)
    several_steps = [turn for turn in turns if len(_responses(turn)) > 1]
    if viewer.in_admin or not several_steps:  # A log hides nothing.
        return folds
    ids = [link.id for turn in several_steps for link in _responses(turn)]
    rows = _CALLS.filter(conversation=conversation_id, message__gte=min(ids), message__lte=max(ids))
    calls = defaultdict(list)
    for call in rows.values_list(*_OF_A_CALL, named=True):
        calls[call.message_id].append(call)
    for turn in several_steps:
        steps = [link for link in _responses(turn) if link.id in calls]
        has_answer = turn[-1].kind == Message.Kind.ASSISTANT and not (is_running and turn is turns[-1])
        # The last step stays in view. A panel has no room for it once the answer has come.
        last = turn[-1] if (viewer.in_panel and has_answer) or not steps else steps[-1]
        _fold(folds, turn, steps, calls, last.depth, may_unload=viewer.can_act)
        folds.moved |= _moved(folds, turn, steps, since, viewer.in_panel)
    return folds


def _responses(turn: Sequence[Link]) -> list[Link]:
    return [link for link in turn if (link.kind, link.state) == (Message.Kind.ASSISTANT, Message.State.DONE)]


def _fold(
    folds: Folds,
    turn: list[Link],
    steps: list[Link],
    calls: dict[int, list[Call]],
    end: int,
    may_unload: bool,
) -> None:
    """Fold the steps above the depth `end`."""
    folded = [step for step in steps if step.depth < end and not any(call.stays for call in calls[step.id])]
    if not folded:
        return
    summaries = [link for link in turn if link.kind == Message.Kind.COMPACTION][:-1]
    summaries = [link for link in summaries if link.depth > folded[0].depth]
    fold = Fold(
        [step.id for step in folded],
        [call for step in folded for call in calls[step.id]],
        [link.id for link in summaries],
    )
    folds.by_message |= dict.fromkeys(fold.steps + fold.summaries, fold)
    if not may_unload or len(steps) <= SHORT_TURN:
        return
    first_kept = steps[-LAST_STEPS_KEPT]
    plain = [step for step in folded[1:] if not any(call.hands_over for call in calls[step.id])]
    fold.unloaded = sorted(link.id for link in plain + summaries if link.depth < first_kept.depth)
    if fold.unloaded:
        fold.gap_before = first_kept.id
        folds.by_message[first_kept.id] = fold
        folds.unloaded.update(fold.unloaded)


def _moved(folds: Folds, turn: list[Link], steps: list[Link], since: int, in_panel: bool) -> set[int]:
    """How a step shows depends on how many follow it. At `since` there were `known` steps or more."""
    changed = {link.id for link in turn if link.revision > since}
    fold = next((folds.by_message[step.id] for step in steps if step.id in folds.by_message), None)
    if not changed or not steps:
        return set()
    known = max((number for number, step in enumerate(steps, 1) if step.id not in changed), default=0)
    moved = []
    if known < len(steps) or in_panel:
        moved += steps[max(known - 1, 0) :]
    if known < len(steps) and len(steps) > SHORT_TURN:
        moved += steps[known - LAST_STEPS_KEPT :] if known > SHORT_TURN else steps
    summaries = [link for link in turn if link.kind == Message.Kind.COMPACTION]
    if len(summaries) > 1 and (moved or summaries[-1].id in changed):
        moved += summaries[:-1]
    ids = {link.id for link in moved}
    if fold and (ids or changed.intersection(fold.steps)):
        ids |= {fold.steps[0], fold.gap_before or fold.steps[0]}
    return ids
