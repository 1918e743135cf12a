"""What is shown of a turn once it has ended: its answer, its time and its model calls."""

from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from chatapp.claude.blocks import CALLS, Json, call_ids, text_of
from chatapp.claude.citations import passages_in
from chatapp.models import Branch, Message, ModelCall, Rating
from chatapp.models.conversations import split_into_turns
from chatapp.models.model_calls import SUMMED
from chatapp.render.transcript import trace
from chatapp.render.transcript.sources import Marks
from chatapp.render.usage import Total
from chatapp.render.viewer import Viewer
from chatapp.runs.retries import LONGEST_RETRY_SECONDS

# Words before a call that are no longer than this only announce it, as in "I'll look that up."
LONGEST_NARRATION = 280

_SHOWN = ("pk", "depth", "run_started_at", "model", "failure", "details", "started_at", "ended_at")

Request = Any  # A row with those fields of a ModelCall, and its sums. A turn may have a thousand.


@dataclass
class Turn:
    """A user's message and all that answered it, or as much of that as a page has loaded."""

    messages: list[Message]
    model_calls: list[Request] = field(default_factory=list)
    delegated: Total = field(default_factory=Total)  # What its sub-agents used.

    @property
    def last_id(self) -> int:
        return self.messages[-1].pk

    @property
    def rating(self) -> Rating | None:
        """From the columns that `Branch.to_show` adds."""
        last = vars(self.messages[-1])
        is_good = last["rated_good"]
        if is_good is None:
            return None
        return Rating(is_good=bool(is_good), comment=last["rating_comment"])

    @property
    def is_answer(self) -> bool:
        return self.messages[0].kind == Message.Kind.USER

    @property
    def has_words(self) -> bool:
        return any(each.text.strip() for each in self.messages if each.kind in Message.OF_CLAUDE)

    def answer(self, viewer: Viewer) -> str:
        """Claude's words as Markdown, with their sources, and without those that only announce a call."""
        responses = [each for each in self.messages if each.kind in Message.OF_CLAUDE]
        said = [each for response in responses for each in _texts(response)]
        kept = [blocks for blocks, only_announces in said if not only_announces]
        if not kept:
            kept = [blocks for blocks, _only_announces in said]
        marks = Marks()
        texts = [marks.markdown_of(map(viewer.block, blocks)).strip() for blocks in kept]
        return "\n\n".join([*texts, marks.as_list()]).strip()

    @cached_property
    def elapsed(self) -> str:
        """From its first request to its last word, less the time until a person chose Retry or Run again."""
        seconds = 0.0
        for before, call in pairwise([None, *self.model_calls]):
            assert call is not None
            seconds += ((call.ended_at or call.started_at) - _start(call, before)).total_seconds()
        return trace.duration(seconds) if seconds > 0 else ""


def among(messages: list[Message]) -> list[Turn]:
    return [Turn(each) for each in split_into_turns(messages, lambda message: message.kind)]


def model_calls_of(message_ids: Iterable[object]) -> QuerySet[ModelCall]:
    """The requests that wrote these messages, and the attempts at them that were discarded.

    All versions of an answer follow one message, so an attempt is ours only if its run went on our way.
    """
    wrote = Q(response__in=message_ids)
    later = ModelCall.objects.filter(wrote, run=OuterRef("run"), response__depth__gt=OuterRef("leaf__depth"))
    attempts = Q(leaf__in=message_ids, response__state=Message.State.DISCARDED)
    return ModelCall.objects.filter(wrote | (attempts & (Q(run__head__in=message_ids) | Exists(later))))


def add_model_calls(branch: Branch, turns: list[Turn]) -> None:
    """`turns` lie on the branch, in order. A run can go on into later ones, so the path goes to its end."""
    if not turns:
        return
    conversation = branch.conversation
    path = branch.messages(turns[0].messages[0].depth).values("pk")
    calls = model_calls_of(path).filter(conversation=conversation, leaf__in=path)
    calls = calls.filter(leaf__depth__lte=turns[-1].messages[-1].depth)
    calls = calls.annotate(depth=F("leaf__depth"), run_started_at=F("run__started_at")).order_by("pk")
    starts = [turn.messages[0].depth for turn in turns]
    for call in calls.values_list(*_SHOWN, *SUMMED, named=True):
        turn = turns[bisect(starts, call.depth) - 1]
        if call.depth <= turn.messages[-1].depth:
            turn.model_calls.append(call)
    if conversation.has_sub_agents:
        for sub_agent in branch.sub_agents(starts[0]):
            turn = turns[bisect(starts, sub_agent.depth) - 1]
            if sub_agent.depth <= turn.messages[-1].depth:
                turn.delegated += Total.of_all_in(sub_agent)


def is_narration(message: Message) -> bool:
    return _has_calls(message) and _is_a_remark(message.blocks)


def _texts(message: Message) -> Iterator[tuple[tuple[Json, ...], bool]]:
    """The blocks of each stretch of its text, and whether that only announces a call."""
    last_call = max((n for n, block in enumerate(message.blocks) if block["type"] in CALLS), default=-1)
    for _is_text, group in groupby(enumerate(message.blocks), lambda pair: pair[1]["type"] == "text"):
        indexes, blocks = zip(*group, strict=True)
        if text_of(blocks).strip():
            yield blocks, indexes[0] < last_call and _is_a_remark(blocks)


def _is_a_remark(blocks: Sequence[Json]) -> bool:
    """Words with a source are a part of the answer, however few."""
    return len(text_of(blocks).strip()) <= LONGEST_NARRATION and not any(map(passages_in, blocks))


def _has_calls(message: Message) -> bool:
    return bool(call_ids(message.blocks))


def _start(call: Request, before: Request | None) -> datetime:
    """When the work that led to this request began."""
    started_at: datetime = call.started_at
    if before is None or before.ended_at is None:
        return started_at
    is_retried_by_hand = (started_at - before.ended_at).total_seconds() > LONGEST_RETRY_SECONDS
    if before.failure and is_retried_by_hand:
        return started_at
    began_at: datetime = max(before.ended_at, call.run_started_at)
    return began_at
