"""The steps of a version: what → moves through, each with a sentence and a stretch of the time axis.

A sentence claims only what the stored turn shows.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import assert_never

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from chatapp import waits
from chatapp.claude import async_calls
from chatapp.models import Ending, Message, Reason, ToolCall
from chatapp.present.recording import Recording
from chatapp.render.transcript import notices, timing, trace

_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Step:
    sentence: str
    end: float = 0  # It starts where the step before it ends.
    adds: int | None = None  # The message that joins the history.

    @property
    def in_converse(self) -> str:
        return self.sentence.replace("tool_use_id", "toolUseId")


def of(recording: Recording) -> list[Step]:
    steps = []
    end = 0.0
    for message, following in zip(recording.messages, [*recording.messages[1:], None], strict=True):
        found = list(_for_message(recording, message, following))
        if following is None or following.shown_in != message.shown_in:
            found += [Step(_ending_sentence(each)) for each in recording.entries[message.shown_in].endings]
        for step in found:
            end = max(end, step.end)
            steps.append(replace(step, end=end))
    if not steps:
        steps.append(Step(_response_sentence(recording, recording.messages[0])))
    steps[-1] = replace(steps[-1], end=recording.clock.length)
    return steps


def _for_message(recording: Recording, message: Message, following: Message | None) -> Iterator[Step]:
    # A message in the user's role is on its way until the response to it begins.
    sent = 0.0
    if following and following.pk in recording.requests:
        first = recording.requests[following.pk][0]
        sent = recording.clock.at(first.first_token_at or first.started_at)
    kind = Message.Kind(message.kind)
    match kind:
        case Message.Kind.USER | Message.Kind.SUMMARY:
            yield Step(_opening_sentence(message), sent, message.pk)
        case Message.Kind.SUMMARY_REQUEST:
            yield Step(_("The user asks for a summary."), sent)
        case Message.Kind.COMPACTION:
            yield Step(_("Claude writes a summary, and later requests begin with that."), sent, message.pk)
        case Message.Kind.ASSISTANT:
            yield from _response_steps(recording, message)
        case Message.Kind.RESULTS:
            yield from _result_steps(recording, message, sent)
        case Message.Kind.LATE:
            calls = recording.entries[message.pk].late
            yield Step(_late_sentence(calls), max(sent, _end_of(recording, calls)), message.pk)
        case _:
            assert_never(kind)


def _response_steps(recording: Recording, message: Message) -> Iterator[Step]:
    attempts = recording.requests.get(message.pk, [])
    if len(attempts) > 1:
        yield Step(_retries_sentence(len(attempts) - 1), recording.clock.at(attempts[-1].started_at))
    if message.blocks or message.state == Message.State.OPEN:
        if attempts:
            end = recording.clock.at(recording.span_of_request(attempts[-1])[1])
        else:
            end = 0
        yield Step(_response_sentence(recording, message), end, message.pk)


def _result_steps(recording: Recording, message: Message, sent: float) -> Iterator[Step]:
    asker = recording.entries[message.shown_in]
    calls = [
        call
        for call in recording.calls_of(message.shown_in)
        if not call.by_server and call.index not in asker.message.withheld
    ]
    for sentence, concerned in _sentences_about_people(calls):
        yield Step(
            sentence, max(recording.clock.at(each.decided_at or each.created_at) for each in concerned)
        )
    still_open = {block["tool_use_id"] for block in message.blocks if async_calls.is_running(block)}
    ran = [call for call in calls if call.tool_use_id not in still_open and _runs(recording, call)]
    if ran:
        yield Step(_running_sentence(recording, ran), _end_of(recording, ran))
    waiting = [call for call in calls if call.state == ToolCall.State.WAITING]
    if waiting:
        yield Step(_waiting_sentence(waiting))
    if message.blocks:
        yield Step(_results_sentence(message, calls, asker.answered_by is not None), sent, message.pk)


def _runs(recording: Recording, call: ToolCall) -> bool:
    if waits.is_answered_by_a_person(call) or call.state in (ToolCall.State.DENIED, ToolCall.State.WAITING):
        return False
    if call.origin == ToolCall.Origin.REPLACED:
        return False
    return bool(call.started_at) or not (recording.is_timed and call.is_finished)


def _end_of(recording: Recording, calls: list[ToolCall]) -> float:
    spans = filter(None, map(recording.span_of_call, calls))
    return max((recording.clock.at(end) for _start, end in spans), default=0)


def _opening_sentence(message: Message) -> str:
    if message.kind == Message.Kind.SUMMARY:
        return _("The history begins with a summary of an earlier conversation.")
    return _("The turn begins: the question joins the history as a user message.")


def _retries_sentence(count: int) -> str:
    return ngettext(
        "After %(n)s attempt with no usable response, the request is made again.",
        "After %(n)s attempts with no usable response, the request is made again.",
        count,
    ) % {"n": count}


def _response_sentence(recording: Recording, message: Message) -> str:
    calls = recording.calls_of(message.pk)
    asked = [call for call in calls if not call.by_server and call.index not in message.withheld]
    words = {"model": _("The script") if recording.is_scripted else "Claude", "n": len(asked)}
    if message.state == Message.State.OPEN:
        return _("%(model)s is still writing.") % words
    if len(asked) > 1:
        return _("%(model)s asks for %(n)s calls in one response, each with an id of its own.") % words
    if asked:
        return _("%(model)s asks for one call, %(tools)s, and gives it an id.") % (words | _tools(asked))
    if any(call.index in message.withheld for call in calls):
        return _("The response is cut short, so not all of its calls join the history.")
    if calls:
        return _("%(model)s uses %(tools)s, which Anthropic runs on its own servers.") % (
            words | _tools(calls)
        )
    if not message.sent_blocks:
        return _("Nothing of this response joins the history.")
    if recording.entries[message.pk].endings:
        return _("%(model)s writes, and asks for no call.") % words
    if any(call.message_id < message.pk for call in recording.calls):
        return _("%(model)s answers, and asks for no further call.") % words
    return _("%(model)s answers without calling a tool.") % words


def _sentences_about_people(calls: Sequence[ToolCall]) -> Iterator[tuple[str, list[ToolCall]]]:
    """Each thing that a person did to these calls, with the calls that it concerns."""
    deeds: dict[str, list[ToolCall]] = {}
    for call in calls:
        if deed := _deed(call):
            deeds.setdefault(deed, []).append(call)
    return ((deed % _tools(concerned), concerned) for deed, concerned in deeds.items())


def _deed(call: ToolCall) -> str:
    if call.state == ToolCall.State.DENIED:
        return _("A person denies %(tools)s, so an error takes the place of a result.")
    if call.origin == ToolCall.Origin.REPLACED:
        return _("A person writes the result of %(tools)s by hand.")
    if call.origin == ToolCall.Origin.EDITED:
        return _("A person edits the input of %(tools)s, but the request in the history stays as it was.")
    if call.origin == ToolCall.Origin.RERUN:
        return _("Later, a person asks for %(tools)s to be run again.")
    if not call.decided_at:
        return ""
    if waits.is_answered_by_a_person(call):
        return _("A person answers %(tools)s, and that answer is the result.")
    return _("A person approves %(tools)s, which has waited until then.")


def _running_sentence(recording: Recording, calls: Sequence[ToolCall]) -> str:
    unfinished = [call for call in calls if not call.is_finished]
    if unfinished:
        return _("There is no result yet from %(tools)s.") % _tools(unfinished)
    if not (recording.is_timed and all(call.seconds is not None for call in calls)):
        if len(calls) > 1:
            return _("Each of %(n)s calls ends with a result of its own.") % {"n": len(calls)}
        return _("The call of %(tools)s ends, and there is a result to send back.") % _tools(calls)
    ran = timing.intervals(calls)
    stretches = timing.merged(ran)
    words = {"work": trace.duration(timing.length(ran)), "time": trace.duration(timing.length(stretches))}
    words |= _tools(calls) | {"n": str(len(calls))}
    if len(calls) == 1:
        said = _("%(tools)s runs for %(time)s.")
    elif len(stretches) == 1:
        said = _("Side by side, %(n)s calls do %(work)s of work in %(time)s.")
    elif len(stretches) < len(calls):
        said = _("Some of the %(n)s calls overlap: %(work)s of work takes %(time)s.")
    else:
        said = _("With no overlap, %(n)s calls take %(time)s in all.")
    sentence = said % words
    if any(call.is_delegated for call in calls):
        sentence += " " + _("A sub-agent has a history of its own, and only its last message comes back.")
    if any(call.ahead_until for call in calls):
        sentence += " " + _("A read-only call can start before the response ends.")
    return sentence


def _waiting_sentence(calls: Sequence[ToolCall]) -> str:
    return _("The turn is waiting for a person, because of %(tools)s.") % _tools(calls)


def _results_sentence(message: Message, calls: Sequence[ToolCall], is_answered: bool) -> str:
    """The page puts toolUseId for tool_use_id where it shows the Converse shape."""
    count = {"n": len(message.blocks)}
    still_open = {block["tool_use_id"] for block in message.blocks if async_calls.is_running(block)}
    if not is_answered:
        said = ngettext(
            "A user message takes %(n)s result into the history, but this turn has no answer to it.",
            "A user message takes %(n)s results into the history, but this turn has no answer to them.",
            len(message.blocks),
        )
        return said % count
    if still_open:
        going = _tools(call for call in calls if call.tool_use_id in still_open)
        return _("For now %(tools)s gets a “running” result, and goes on in the background.") % going
    ends = [call.ended_at for call in calls if call.ended_at and not call.origin]
    if len(message.blocks) == 1 and message.blocks[0].get("is_error"):
        return _("The error goes back as a result like any other, and names its request by tool_use_id.")
    if len(message.blocks) == 1:
        return _("The result goes back in a user message, and names its request by tool_use_id.")
    if ends != sorted(ends):
        said = _(
            "The %(n)s results go back in one user message: they finished out of order, "
            "but each names its request by tool_use_id."
        )
    else:
        said = _("The %(n)s results go back in one user message, and each names its request by tool_use_id.")
    sentence = said % count
    errors = sum(bool(block.get("is_error")) for block in message.blocks)
    if errors:
        sentence += " " + ngettext("%(n)s is an error.", "%(n)s are errors.", errors) % {"n": errors}
    return sentence


def _late_sentence(calls: Sequence[ToolCall]) -> str:
    return _("The final result of %(tools)s comes late, under its request's tool_use_id.") % _tools(calls)


def _ending_sentence(how: Ending) -> str:
    if how.reason == Reason.STOPPED:
        return _("The run is stopped here.")
    return notices.explain(how)


def _tools(calls: Iterable[ToolCall]) -> dict[str, str]:
    names = list(dict.fromkeys(call.name for call in calls))
    if len(names) > _NAMES_SHOWN:
        names = [*names[:_NAMES_SHOWN], "…"]
    return {"tools": ", ".join(names)}
