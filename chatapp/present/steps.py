"""The steps of a version: what → moves through, each with a sentence and a stretch of the time axis."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from chatapp import waits
from chatapp.claude import async_calls
from chatapp.models import Message, ToolCall
from chatapp.present import sentences
from chatapp.present.recording import Recording


@dataclass(frozen=True)
class Step:
    sentence: str
    end: float = 0  # It starts where the step before it ends.
    adds: int | None = None  # The message that joins the history.

    @property
    def in_converse(self) -> str:
        return self.sentence.replace("tool_use_id", "toolUseId")


def of(recording: Recording) -> list[Step]:
    steps: list[Step] = []
    for message, following in zip(recording.messages, [*recording.messages[1:], None], strict=True):
        found = list(_for_message(recording, message, following))
        if following is None or following.shown_in != message.shown_in:
            found += [Step(sentences.ending(each)) for each in recording.entries[message.shown_in].endings]
        for step in found:
            steps.append(replace(step, end=max(step.end, steps[-1].end if steps else 0)))
    steps = steps or [Step(sentences.response(recording, recording.messages[0]))]
    return [*steps[:-1], replace(steps[-1], end=recording.clock.length)]


def _for_message(recording: Recording, message: Message, following: Message | None) -> Iterator[Step]:
    # A message in the user's role is on its way until the response to it begins.
    attempts = recording.requests.get(following.pk, []) if following else []
    sent = recording.clock.at(attempts[0].first_token_at or attempts[0].started_at) if attempts else 0
    if message.kind == Message.Kind.ASSISTANT:
        yield from _response(recording, message)
    elif message.kind == Message.Kind.RESULTS:
        yield from _results(recording, message, sent)
    elif message.kind == Message.Kind.LATE:
        calls = recording.entries[message.pk].late
        yield Step(sentences.late(calls), max(sent, _end_of(recording, calls)), message.pk)
    else:
        yield Step(sentences.opening(message), sent, message.pk)


def _response(recording: Recording, message: Message) -> Iterator[Step]:
    attempts = recording.requests.get(message.pk, [])
    if len(attempts) > 1:
        yield Step(sentences.retries(len(attempts) - 1), recording.clock.at(attempts[-1].started_at))
    if message.blocks or message.state == Message.State.OPEN:
        end = recording.clock.at(recording.span_of_request(attempts[-1])[1]) if attempts else 0
        yield Step(sentences.response(recording, message), end, message.pk)


def _results(recording: Recording, message: Message, sent: float) -> Iterator[Step]:
    asker = recording.entries[message.shown_in]
    calls = [
        call
        for call in recording.calls_of(message.shown_in)
        if not call.by_server and call.index not in asker.message.withheld
    ]
    for sentence, concerned in sentences.by_people(calls):
        yield Step(
            sentence, max(recording.clock.at(each.decided_at or each.created_at) for each in concerned)
        )
    still_open = {block["tool_use_id"] for block in message.blocks if async_calls.is_running(block)}
    if ran := [call for call in calls if call.tool_use_id not in still_open and _runs(recording, call)]:
        yield Step(sentences.running(recording, ran), _end_of(recording, ran))
    if waiting := [call for call in calls if call.state == ToolCall.State.WAITING]:
        yield Step(sentences.waiting(waiting))
    if message.blocks:
        yield Step(sentences.results(message, calls, asker.answered_by is not None), sent, message.pk)


def _runs(recording: Recording, call: ToolCall) -> bool:
    if waits.is_answered_by_a_person(call) or call.state in (ToolCall.State.DENIED, ToolCall.State.WAITING):
        return False
    if call.origin == ToolCall.Origin.REPLACED:
        return False
    return bool(call.started_at) or not (recording.is_timed and call.is_finished)


def _end_of(recording: Recording, calls: list[ToolCall]) -> float:
    spans = filter(None, map(recording.span_of_call, calls))
    return max((recording.clock.at(end) for _start, end in spans), default=0)
