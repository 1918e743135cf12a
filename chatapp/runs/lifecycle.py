"""How a run begins, ends and is picked up again. A function that takes a row is called inside `changing`."""

from collections.abc import Collection
from dataclasses import asdict, replace

from django.utils import timezone

from chatapp import waits
from chatapp.conf import config
from chatapp.db import events
from chatapp.db.changes import include, stamp
from chatapp.models import (
    Assistant,
    Conversation,
    Ending,
    Message,
    ModelCall,
    Reason,
    Run,
    ToolCall,
)
from chatapp.models.runs import Tally
from chatapp.runs import announcing, background, notices, responses, results, sub_agent_results
from chatapp.toolbox import call_errors
from chatapp.toolbox.options import Options
from tools.results import Outcome


def unfinished_run(conversation: Conversation) -> Run | None:
    return conversation.runs.filter(state__in=Run.UNFINISHED).first()


def run_at_leaf(conversation: Conversation) -> Run | None:
    """The unfinished one, or else the last that ended at the end of the branch that is shown."""
    return (
        unfinished_run(conversation)
        or conversation.runs.filter(head=conversation.leaf_id).order_by("pk").last()
    )


def begin(
    conversation: Conversation, message: Message, has_pending: bool = False, wants_summary: bool = False
) -> Run:
    """Give a user's message its turn."""
    _give_its_own_turn(conversation, message)
    run = Run(conversation=conversation, head=message, has_pending=has_pending, wants_summary=wants_summary)
    start(run, Options.read(message.options))
    return run


def join_pending(run: Run) -> None:
    """Give the oldest pending message its turn within this run, which has background calls open."""
    waiting = _pending(run.conversation)
    run.has_pending = len(waiting) > 1
    if waiting:
        stamp(run.head_id)  # It now ends a turn.
        run.head = _give_its_own_turn(run.conversation, waiting[0])
        run.steps = 0
        run.tally = Tally(since=timezone.now().timestamp(), context=run.tally.context)
        _take_up(run, Options.read(waiting[0].options))


def steer(run: Run) -> None:
    """Just before a request: add the pending messages that are meant for Claude's next step."""
    if not run.has_pending or (run.head and run.head.kind == Message.Kind.SUMMARY_REQUEST):
        return
    if run.has_server_calls and run.tool_calls.filter(by_server=True, state=ToolCall.State.RUNNING).exists():
        return  # Until its result, the API takes no words of the user's.
    waiting = list(run.conversation.messages.filter(state=Message.State.PENDING).order_by("pk"))
    steering = [message for message in waiting if message.steers]
    run.has_pending = len(steering) < len(waiting)
    for message in steering:
        stamp(run.head_id)  # It now ends a turn.
        run.head = _add_to_branch(run.conversation, message)


def switch_off(run: Run, tools: Collection[str]) -> None:
    """The one choice of a steering message that counts. It does so at once, and for sub-agents too."""
    tree = Conversation.tree_of(run.conversation_id)
    for each in Run.objects.filter(conversation__in=tree, state__in=Run.UNFINISHED):
        off = sorted({*each.options["tools_off"], *tools})
        Run.objects.filter(pk=each.pk).update(options=each.options | {"tools_off": off})


def _pending(conversation: Conversation) -> list[Message]:
    """The oldest two: the next, and whether there are more."""
    return list(conversation.messages.filter(state=Message.State.PENDING).order_by("pk")[:2])


def _give_its_own_turn(conversation: Conversation, message: Message) -> Message:
    if message.steers:  # It came too late for that.
        message.options = message.options | {"steer": False}
    return _add_to_branch(conversation, message)


def _add_to_branch(conversation: Conversation, message: Message) -> Message:
    message.state = Message.State.DONE
    message.needs_indexing = True
    return conversation.add(message, conversation.leaf)


def return_pending(conversation: Conversation) -> None:
    for message in conversation.messages.filter(state=Message.State.PENDING):
        message.state = Message.State.RETURNED
        message.save(update_fields=["state"])


def start(run: Run, options: Options) -> None:
    """Store a run that is new, or that a person has picked up again."""
    run.options = asdict(options)
    run.save()
    _take_up(run, options)
    if run.ending:
        run.save()
    wake(run.conversation)


def _take_up(run: Run, options: Options) -> None:
    run.options = asdict(options)
    if has_lost_assistant(run):
        end_turn(run, Run.State.FAILED, Reason.ASSISTANT_DELETED)
    elif options.assistant and options.provider.follows_assistants:
        hid = run.conversation.hides_details()
        run.conversation.assistant_uses.get_or_create(assistant_id=options.assistant)
        if run.conversation.hides_details() != hid:
            run.conversation.render_anew()


def has_lost_assistant(run: Run) -> bool:
    """It can be deleted while a message waits for its turn, but no longer once it has been used."""
    options = Options.of(run)
    if options.assistant is None or not options.provider.follows_assistants:
        return False
    return not Assistant.objects.filter(pk=options.assistant).exists()


def wake(conversation: Conversation) -> None:
    events.publish_on_commit(events.Woken(conversation.pk))


def resume(run: Run) -> None:
    """A person has done something that the run may have waited for."""
    set_to_work(run)
    run.save(update_fields=["state", "stop_requested", "has_pending"])
    wake(run.conversation)


def request_stop(run: Run) -> None:
    """Its owner ends it. From here on neither it nor a sub-agent of it starts anything."""
    include(run.conversation)
    run.stop_requested = True
    run.has_pending = False
    resume(run)
    if run.conversation.has_sub_agents:
        for sub_run in Run.objects.filter(conversation__parent=run.conversation, state__in=Run.UNFINISHED):
            request_stop(sub_run)


def set_to_work(run: Run) -> None:
    """Make it one that needs an owner, who finds out whether it must still wait for a person."""
    run.state = Run.State.SLEEPING if run.ending else Run.State.RUNNING


def let_go(run: Run) -> None:
    """End the present owner's right to write."""
    run.epoch += 1
    run.lease_until = None


def hand_over(run: Run) -> None:
    """At a shutdown. Even a run that waits for approval needs the next server, for its background calls."""
    set_to_work(run)
    let_go(run)


def end_turn(run: Run, state: Run.State, reason: str = "", detail: str = "") -> None:
    """Claude is done, or can't go on. The run ends too, unless it must sleep for its background calls."""
    if not run.open_calls:
        end(run, state, reason, detail)
        return
    _close_head(run)
    _set_ending(run, Ending(state, reason, detail, Options.of(run).model))
    run.state = Run.State.SLEEPING
    run.slept_at = timezone.now()
    if not run.conversation.parent_id:
        notices.tell_of_ending(run, state, is_over=False)
    forget_retries(run)


def wake_from_sleep(run: Run) -> None:
    """The caller then adds what woke it: a late result, or a user's message."""
    if run.ending and run.ending.reason in (Reason.STEP_LIMIT, Reason.COST_LIMIT, Reason.SPENDING_LIMIT):
        _set_ending(run, None)  # If the limit still holds, it ends the turn again further down.
    run.state = Run.State.RUNNING


def forget_retries(run: Run) -> None:
    run.retries = 0
    run.retry_at = None
    run.reason = ""
    run.detail = ""


def end(run: Run, state: Run.State, reason: str = "", detail: str = "", tells_nobody: bool = False) -> None:
    """End the run wherever it stands, leaving a valid history. `reason` is a Reason. The caller saves it."""
    _close_head(run)
    background.deliver(run, _end_calls(background.load(run)))
    if reason:
        _set_ending(run, Ending(state, reason, detail, Options.of(run).model))
    run.state = state
    run.reason = reason
    run.detail = detail
    run.retry_at = None
    run.ended_at = timezone.now()
    if config().traces and not tells_nobody:
        run.telemetry_records.create(
            state=state, reason=reason, detail=detail, ended_at=run.ended_at, send_at=run.ended_at
        )
    if not (tells_nobody or run.conversation.parent_id):
        announcing.run_ended(run)
        notices.tell_of_ending(run, state, is_over=True)
    let_go(run)
    if run.has_pending:
        run.has_pending = False
        run.save()  # A conversation can have only one unfinished run.
        if waiting := _pending(run.conversation):
            begin(
                run.conversation, waiting[0], len(waiting) > 1, run.wants_summary and state == Run.State.DONE
            )
    elif run.returns_to:
        run.conversation.switch_to(run.conversation.messages.get(pk=run.returns_to))
    elif run.wants_summary and state == Run.State.DONE:  # The user asked for it during the last answer.
        run.wants_summary = False
        run.save()
        begin(run.conversation, Message(kind=Message.Kind.SUMMARY_REQUEST, options=run.options))


def _close_head(run: Run) -> None:
    if response := run.open_message(Message.Kind.ASSISTANT):
        responses.close_from_checkpoint(run, response)
    if answers := run.open_message(Message.Kind.RESULTS):
        results.close(run.branch, answers, _end_calls(results.load(answers.results.all())))
    if run.has_server_calls:
        for call in run.tool_calls.filter(by_server=True, state=ToolCall.State.RUNNING):
            results.record(call, call_errors.NO_SERVER_RESULT)
    if run.head and run.head.role == "user" and run.head.children.filter(state=Message.State.DONE).exists():
        # Regenerate ended before any response. An empty one keeps its notice off the other versions.
        run.append(Message(kind=Message.Kind.ASSISTANT))


def _end_calls(calls: list[ToolCall]) -> list[ToolCall]:
    results.save([_end_call(call) for call in calls if not call.is_finished])
    return calls


def _end_call(call: ToolCall) -> ToolCall:
    if not call.awaits_sub_agent:
        return results.end(call, _error_for(call))
    sub_run = Run.objects.get(conversation__parent_call=call)
    sub_agent_results.end(call, sub_run)
    if sub_run.state in Run.UNFINISHED:
        request_stop(sub_run)
    return call


def _error_for(unfinished: ToolCall) -> Outcome:
    if unfinished.is_being_judged:
        return call_errors.NOT_STARTED
    if unfinished.is_executing:
        return call_errors.SERVER_STOPPED
    if unfinished.state == ToolCall.State.RUNNING:
        return call_errors.WAIT_ENDED
    if any(wait.follows_a_start for wait in waits.of(unfinished)):
        return call_errors.QUESTION_ENDED
    return call_errors.NOT_STARTED


def _set_ending(run: Run, ending: Ending | None) -> None:
    if run.head and run.ending != ending:
        run.head.ending = asdict(ending) if ending else {}
        run.head.save(update_fields=["ending", "revision"])


def forget_ending(message: Message) -> None:
    """Before a user's message is answered again. Its ending would show on every version of the answer."""
    message.conversation.runs.filter(head=message).update(head=None)
    if message.ending:
        message.ending = {}
        message.save(update_fields=["ending", "revision"])


def reopen(run: Run, options: Options) -> None:
    """Retry or Continue: the run goes on from its last good message."""
    _set_ending(run, None)
    run.conversation.ratings.filter(message=run.head).delete()  # The rated answer is replaced.
    is_paused = ModelCall.objects.filter(response=run.head, stop_reason="pause_turn").exists()
    if run.head and run.head.kind == Message.Kind.ASSISTANT and not is_paused:
        if run.head.tool_calls.exists():  # The step before it is the last again, and unfolds.
            run.conversation.render_anew()
        responses.discard(run, run.head)
        _set_ending(run, None)  # An import, or an earlier release, may have left one there too.
    forget_retries(run)
    run.state = Run.State.RUNNING
    run.stop_requested = False
    run.ended_at = None
    run.steps = 0
    run.tally = replace(run.tally, spent=0)
    run.crashes = 0
    start(run, options)
