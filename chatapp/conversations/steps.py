"""What a run does next. It is decided from what is stored, so starting and resuming are the same thing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from django.conf import settings
from django.utils import timezone

from chatapp.conversations import lifecycle, results, spending, tool_calls
from chatapp.conversations.tool_calls import News, Start
from chatapp.db.changes import stamp
from chatapp.models import Message, Reason, Run, ToolCall
from chatapp.toolbox.options import Options


@dataclass(frozen=True)
class Request:
    """A model call that the run's owner must now make."""

    leaf_id: int
    response_id: int  # The open message that it streams into.
    options: Options
    is_retry: bool  # The run itself asks again, and not a person.


@dataclass(frozen=True)
class Step:
    """What the run's owner does next. With no request, it waits for its tools, a person or `wake_at`."""

    request: Request | None = None
    starts: Sequence[Start] = ()
    running: frozenset[int] = frozenset()  # The owner cancels any other call that it has going.
    wake_at: datetime | None = None
    leaves: bool = False  # The run has ended, waits for a person, or is left to the next server.


def advance(run: Run, news: News) -> Step:
    """Store what became of the calls, start those that can start, and go on."""
    answers = run.open_message(Message.Kind.RESULTS)
    asked = results.load(answers.results.all()) if answers else []
    tool_calls.store(run, news, asked)
    return next_step(run, news, asked, tool_calls.start(run, news, asked))


def next_step(run: Run, news: News, asked: list[ToolCall], starts: Sequence[Start] = ()) -> Step:
    """`asked` are the calls whose results the run's head waits for."""
    if run.stop_requested and run.state in Run.UNFINISHED:
        lifecycle.end(run, Run.State.STOPPED, Reason.STOPPED)
    if run.state not in Run.UNFINISHED:
        return Step(leaves=True)
    step = Step(starts=starts, running=running_among(asked))
    if answers := run.open_message(Message.Kind.RESULTS):
        if unfinished := {call.state for call in asked if not call.is_finished}:
            if unfinished == {ToolCall.State.AWAITING_APPROVAL}:
                run.state = Run.State.WAITING
            return _wait(run, news, step)
        results.close(run.branch, answers, asked)
        if run.has_pending and any(call.state == ToolCall.State.DENIED for call in asked):
            return _end(run, Run.State.DONE)  # Claude reads that message together with the denial.
    if news.is_draining or (run.retry_at and run.retry_at > timezone.now()):
        return _wait(run, news, replace(step, wake_at=run.retry_at))
    if run.steps >= settings.LIMITS.max_steps:
        return _end(run, Run.State.PAUSED, Reason.STEP_LIMIT)
    if spending.is_spent(run.conversation.owner, Options.of(run).model):
        return _end(run, Run.State.FAILED, Reason.SPENDING_LIMIT)
    return replace(step, request=_open_response(run))


def running_among(calls: list[ToolCall]) -> frozenset[int]:
    return frozenset(call.pk for call in calls if call.state == ToolCall.State.RUNNING)


def _wait(run: Run, news: News, step: Step) -> Step:
    """A run that waits only for a person needs no owner, and one that is handed over waits only for tools."""
    if step.running or not (run.state == Run.State.WAITING or news.is_draining):
        return step
    lifecycle.let_go(run)
    return Step(leaves=True)


def _end(run: Run, state: Run.State, reason: str = "") -> Step:
    lifecycle.end(run, state, reason)
    return Step(leaves=True)


def _open_response(run: Run) -> Request:
    leaf, options = run.head, Options.of(run)
    assert leaf is not None
    if leaf.kind != Message.Kind.USER:
        stamp(leaf.pk)  # Its results now show as sent.
    response = run.append(Message(kind=Message.Kind.ASSISTANT, state=Message.State.OPEN, model=options.model))
    run.retry_at = None
    return Request(leaf.pk, response.pk, options, is_retry=bool(run.reason))
