"""What is shown of a turn once it has ended: its answer, its time and its model calls."""

from bisect import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from chatapp.claude.blocks import CALLS, call_ids, text_of
from chatapp.models import Conversation, Message, ModelCall, Rating
from chatapp.models.conversations import split_into_turns
from chatapp.models.model_calls import SUMMED
from chatapp.render.transcript import trace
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
    def has_calls(self) -> bool:
        return any(map(_has_calls, self.messages))

    @property
    def has_words(self) -> bool:
        return any(each.text.strip() for each in self.messages if each.kind in Message.OF_CLAUDE)

    @property
    def answer(self) -> str:
        """Claude's words as Markdown, without those that only announce a call."""
        said = [text for each in self.messages if each.kind in Message.OF_CLAUDE for text in _texts(each)]
        kept = [text for text, leads_to_call in said if not leads_to_call or len(text) > LONGEST_NARRATION]
        return "\n\n".join(kept or [text for text, _leads_to_call in said])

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


def add_model_calls(conversation: Conversation, turns: list[Turn]) -> None:
    """`turns` lie on one branch, in order."""
    if not turns:
        return
    path = conversation.branch(turns[-1].last_id).messages(turns[0].messages[0].depth).values("pk")
    calls = model_calls_of(path).filter(conversation=conversation, leaf__in=path)
    calls = calls.annotate(depth=F("leaf__depth"), run_started_at=F("run__started_at")).order_by("pk")
    starts = [turn.messages[0].depth for turn in turns]
    for call in calls.values_list(*_SHOWN, *SUMMED, named=True):
        turn = turns[bisect(starts, call.depth) - 1]
        if call.depth <= turn.messages[-1].depth:
            turn.model_calls.append(call)


def is_narration(message: Message) -> bool:
    return _has_calls(message) and len(message.text.strip()) <= LONGEST_NARRATION


def _texts(message: Message) -> Iterator[tuple[str, bool]]:
    """Each stretch of its text, and whether a call comes after that."""
    last_call = max((n for n, block in enumerate(message.blocks) if block["type"] in CALLS), default=-1)
    for _is_text, group in groupby(enumerate(message.blocks), lambda pair: pair[1]["type"] == "text"):
        indexes, blocks = zip(*group, strict=True)
        if text := text_of(blocks).strip():
            yield text, indexes[0] < last_call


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
