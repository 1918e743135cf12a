"""What a run does next. It is decided from what is stored, so starting and resuming are the same thing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from django.utils import timezone

from chatapp import waits
from chatapp.conf import config
from chatapp.db.changes import stamp
from chatapp.models import Message, Reason, Run, ToolCall
from chatapp.runs import background, lifecycle, results, spending, sub_agents, tool_calls
from chatapp.runs.tool_calls import News, Start
from chatapp.toolbox.options import Options


@dataclass(frozen=True)
class Request:
    """A model call that the run's owner must now make."""

    leaf_id: int
    response_id: int  # The open message that it streams into.
    options: Options
    wants_summary: bool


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
    calls = background.load(run)
    if answers:
        calls = results.load(answers.results.all()) + calls
    tool_calls.store(run, news, calls)
    return next_step(run, news, calls, tool_calls.start(run, news, calls))


def next_step(run: Run, news: News, calls: list[ToolCall], starts: Sequence[Start] = ()) -> Step:
    """`calls` are those whose results the run's head waits for, and its open background calls."""
    step = Step(starts=starts, running=running_among(calls))
    waiting = [call for call in calls if call.needs_a_person]
    run.waits_for_others = bool(waiting) and all(map(waits.is_for_others, waiting))
    if run.stop_requested and run.state in Run.UNFINISHED:
        lifecycle.end(run, Run.State.STOPPED, Reason.STOPPED)
    if answers := run.open_message(Message.Kind.RESULTS):
        if holding := _holding_claude_up(run, calls):
            deadlines = filter(None, map(background.deadline, holding))
            return _wait(run, news, step, until=min(deadlines, default=None))
        _answer(run, answers, calls)
    # A turn that can't go on ends. A result or a message may begin another.
    while run.state in Run.UNFINISHED:
        if run.ending and (run.has_pending or background.ready(run, calls)):
            _wake(run, calls)
        elif run.ending:
            needs_a_person = any(call.needs_a_person for call in calls)
            run.state = Run.State.WAITING if needs_a_person else Run.State.SLEEPING
            return _wait(run, news, step)
        elif news.is_draining or (run.retry_at and run.retry_at > timezone.now()):
            return _wait(run, news, step, run.retry_at)
        elif limit := _limit_reached(run):
            lifecycle.end_turn(run, Run.State.PAUSED, *limit)
        elif spending.is_spent(run.conversation.owner_id, Options.of(run).model):
            lifecycle.end_turn(run, Run.State.FAILED, Reason.SPENDING_LIMIT)
        else:
            return replace(step, request=_open_response(run, calls))
    return Step(leaves=True)


def running_among(calls: list[ToolCall]) -> frozenset[int]:
    return frozenset(call.pk for call in calls if call.is_executing)


def _limit_reached(run: Run) -> tuple[Reason, str] | None:
    """With the assistant's own figure, if it is that one."""
    parent = sub_agents.run_of_its_turn(run)
    if not (run.steps or parent):
        return None
    assistant = Options.of(run).load_assistant()
    if run.steps >= (assistant.max_steps or config().max_steps):
        return Reason.STEP_LIMIT, str(assistant.max_steps or "")
    spent = max(run.tally.spent, parent.tally.spent if parent else 0)
    if assistant.max_dollars and spent >= assistant.max_dollars:
        return Reason.COST_LIMIT, f"${assistant.max_dollars}"
    return None


def _holding_claude_up(run: Run, calls: list[ToolCall]) -> list[ToolCall]:
    background.end_wait_tool_calls(run, calls)
    holding = [call for call in calls if background.holds_claude_up(run, call)]
    # A call that is still queued waits for the place of one of the others.
    others = [call for call in holding if not (call.is_wait_tool or call.state == ToolCall.State.QUEUED)]
    if others and all(call.needs_a_person for call in others):
        run.state = Run.State.WAITING
    else:
        run.state = Run.State.RUNNING
    return holding


def _answer(run: Run, answers: Message, calls: list[ToolCall]) -> None:
    asked = [call for call in calls if call.pk not in run.open_calls]
    results.close(run.branch, answers, asked)
    background.keep_open(run, [call for call in asked if not call.is_finished])
    if run.has_pending and any(map(_gives_way_to_a_message, asked)):
        # Claude reads the user's message together with these results.
        lifecycle.end_turn(run, Run.State.DONE)


def _gives_way_to_a_message(call: ToolCall) -> bool:
    if call.state == ToolCall.State.DENIED or call.is_wait_tool:
        return True
    return waits.is_answered_by_a_person(call) or waits.is_for_others(call)


def _wake(run: Run, calls: list[ToolCall]) -> None:
    lifecycle.wake_from_sleep(run)
    background.deliver(run, calls)
    if run.has_pending:
        lifecycle.join_pending(run)
    elif lifecycle.has_lost_assistant(run):
        lifecycle.end_turn(run, Run.State.FAILED, Reason.ASSISTANT_DELETED)


def _wait(run: Run, news: News, step: Step, until: datetime | None = None) -> Step:
    """A run that waits only for a person needs no owner, and one that is handed over waits only for tools."""
    if step.running or not (run.state == Run.State.WAITING or news.is_draining):
        return replace(step, wake_at=until)
    lifecycle.let_go(run)
    return Step(leaves=True)


def _open_response(run: Run, calls: list[ToolCall]) -> Request:
    # After pause_turn, the response must go back with nothing after it.
    if run.head and run.head.role == "user":
        background.deliver(run, calls)
        lifecycle.steer(run)
    leaf = run.head
    options = Options.of(run)
    assert leaf is not None
    if leaf.kind not in Message.OPENS_TURN:
        stamp(leaf.pk)  # Its results now show as sent.
    response = run.append(Message(kind=Message.Kind.ASSISTANT, state=Message.State.OPEN, model=options.model))
    run.retry_at = None
    return Request(
        leaf.pk, response.pk, options, run.wants_summary or leaf.kind == Message.Kind.SUMMARY_REQUEST
    )
