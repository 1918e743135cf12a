"""One version of a turn, with all that its viewer may see of it, on a time axis."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise

from django.utils import timezone

from chatapp.claude.blocks import Json, short_id
from chatapp.models import Conversation, Message, ModelCall, ToolCall
from chatapp.render.transcript import entries, timing, trace, turns
from chatapp.render.transcript.entries import Entry
from chatapp.render.transcript.timing import Interval
from chatapp.render.viewer import Viewer

LONGEST_PAUSE = 1.0  # In seconds.

_OF_REQUEST = ("run", "leaf", "response", "failure", "started_at", "first_token_at", "ended_at")

Span = tuple[datetime, datetime]


class Clock:
    """Seconds since a version's first request.

    A longer pause in which nothing ran is cut out, or a wait for a person would shrink the bars to dots.
    """

    def __init__(self, busy: Iterable[Interval]) -> None:
        stretches = timing.merged(busy)
        self._first = min((start for start, _end in stretches), default=0.0)
        self._last = max((end for _start, end in stretches), default=0.0)
        pauses = [(before[1], after[0]) for before, after in pairwise(stretches)]
        self._cut = [(start, end) for start, end in pauses if end - start > LONGEST_PAUSE]
        self.length = self._position(self._last)
        self.cuts = [self._position(start) for start, _end in self._cut]
        self.seconds_cut = timing.length(self._cut)

    def at(self, moment: datetime | None) -> float:
        """An unknown moment lies at 0."""
        return self._position(moment.timestamp()) if moment else 0.0

    def _position(self, timestamp: float) -> float:
        timestamp = min(max(timestamp, self._first), self._last)
        cut = sum(min(end, timestamp) - start for start, end in self._cut if start < timestamp)
        return round(timestamp - self._first - cut, 3)


@dataclass(frozen=True)
class CallId:
    """A call's id as Present shows it: on its lane, on its request and on its result.

    A toolUseId is unique only along a branch, so the page ties elements together by `key`.
    """

    text: str
    message_id: int
    index: int

    @property
    def key(self) -> str:
        return f"{self.message_id}-{self.index}"

    @property
    def hue(self) -> int:
        return trace.hue(self.message_id, self.index)

    @property
    def short(self) -> str:
        return min(self.text, short_id(self.text), key=len)


@dataclass
class Recording:
    viewer: Viewer
    messages: list[Message]  # With the blocks that the viewer may see.
    entries: dict[int, Entry]  # By message. Results are a part of the response that asked for them.
    requests: dict[int, list[ModelCall]]  # By response: any attempts that failed, then the one that wrote it.
    now: datetime
    sub_agents: dict[int, "Recording"] = field(default_factory=dict)  # By call. They lie on this one's clock.

    @property
    def id(self) -> int:
        return self.messages[-1].pk

    @property
    def question(self) -> str:
        return self.messages[0].searchable_text

    @property
    def responses(self) -> list[Message]:
        return [each for each in self.messages if each.kind == Message.Kind.ASSISTANT]

    @cached_property
    def calls(self) -> list[ToolCall]:
        return [call for response in self.responses for call in self.calls_of(response.pk)]

    @property
    def is_scripted(self) -> bool:
        return any(each.is_scripted for each in self.messages)

    @cached_property
    def is_timed(self) -> bool:
        """An imported log has no requests, and a viewer who sees no details is given none."""
        written = [each.pk for each in self.responses if each.blocks]
        return bool(self.requests) and all(pk in self.requests for pk in written)

    @cached_property
    def clock(self) -> Clock:
        return Clock((start.timestamp(), end.timestamp()) for start, end in self._busy() if self.is_timed)

    def _busy(self) -> list[Span]:
        """A sub-agent's own spans stand for its call's, so that its waits are cut out too."""
        spans = [self.span_of_request(each) for attempts in self.requests.values() for each in attempts]
        for call in self.calls:
            if call.pk in self.sub_agents:
                spans += self.sub_agents[call.pk]._busy()
            elif span := self.span_of_call(call):
                spans.append(span)
        return spans

    def calls_of(self, response_id: int) -> list[ToolCall]:
        return [call for _index, call in sorted(self.entries[response_id].calls.items())]

    def span_of_request(self, request: ModelCall) -> Span:
        """After a crash the end is unknown, and the span has no length."""
        if request.ended_at:
            return request.started_at, request.ended_at
        if request.response_id == self.id and self.messages[-1].state == Message.State.OPEN:
            return request.started_at, self.now
        return request.started_at, request.started_at

    def span_of_call(self, call: ToolCall) -> Span | None:
        if not (self.is_timed and call.started_at):
            return None
        if call.state == ToolCall.State.RUNNING:
            return call.started_at, self.now
        return call.started_at, call.started_at + timedelta(seconds=call.seconds or 0)


def load(conversation: Conversation, last_id: int, viewer: Viewer) -> Recording:
    branch = conversation.branch(last_id)
    messages = branch.to_show(from_depth=conversation.messages.only("depth").get(pk=last_id).depth)
    shown = entries.of(branch, viewer, messages, entries.run_at(messages))
    _add_results(messages, shown, viewer)
    requests = _requests(messages) if viewer.sees_details else {}
    found = Recording(viewer, messages, {each.message.pk: each for each in shown}, requests, timezone.now())
    for entry in shown:
        for call_id, sub_agent in entry.sub_agents.items():
            own = sub_agent.conversation
            found.sub_agents[call_id] = load(own, _last_shown(own, viewer), viewer)
    for each in found.sub_agents.values():
        each.clock = found.clock
    return found


def _last_shown(sub_agent: Conversation, viewer: Viewer) -> int:
    messages = sub_agent.branch().messages()
    if viewer.shared_at:
        messages = messages.filter(created_at__lte=viewer.shared_at)
    return messages.values_list("pk", flat=True).last() or 0


def _add_results(messages: list[Message], shown: list[Entry], viewer: Viewer) -> None:
    """A transcript shows each call's own result, but a history holds the blocks that Claude was sent."""
    holders = {each.pk: each for each in messages if each.kind in Message.OF_RESULTS}
    calls = [call for entry in shown for call in entry.calls.values()]
    too_late = {call.tool_use_id for call in calls if viewer.ends_after_sharing(call)}
    for pk, blocks in Message.objects.filter(pk__in=holders).values_list("pk", "blocks"):
        holders[pk].blocks = []
        for block in blocks:
            is_shown = viewer.sees_details and block.get("tool_use_id") not in too_late
            holders[pk].blocks.append(block if is_shown else _without_content(block))


def _without_content(result: Json) -> Json:
    return {key: result[key] for key in ("type", "tool_use_id", "is_error", "status") if key in result}


def _requests(messages: list[Message]) -> dict[int, list[ModelCall]]:
    own = {each.pk for each in messages}
    attempts: dict[tuple[int, int], list[ModelCall]] = defaultdict(list)
    found = turns.model_calls_of(own).only(*_OF_REQUEST)
    # A stalled former owner can log its attempt after the one that counts.
    for call in sorted(found, key=lambda each: (each.response_id in own, each.pk)):
        attempts[call.run_id, call.leaf_id].append(call)
    return {calls[-1].response_id: calls for calls in attempts.values() if calls[-1].response_id in own}
