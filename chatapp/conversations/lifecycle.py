"""How a run begins, ends and is picked up again. A function that takes a row is called inside `changing`."""

from dataclasses import asdict
from uuid import UUID

from django.utils import timezone

from chatapp.conversations import responses, results
from chatapp.db import events
from chatapp.db.changes import changing
from chatapp.models import Assistant, Conversation, Message, ModelCall, Reason, Run, SearchEntry, ToolCall
from chatapp.toolbox import permissions
from chatapp.toolbox.options import Options
from tools.results import Outcome

# A run that has been resumed this often probably is what kills the server.
MAX_CRASHES = 3

_NO_SERVER_RESULT = Outcome("cancelled", "Error: The run ended before this call's result came.")


def unfinished_run(conversation: Conversation) -> Run | None:
    return conversation.runs.filter(state__in=Run.UNFINISHED).first()


def run_ended_at_leaf(conversation: Conversation) -> Run | None:
    return conversation.runs.filter(head=conversation.leaf_id).exclude(ended_at=None).order_by("pk").last()


def begin(conversation: Conversation, message: Message, has_pending: bool = False) -> None:
    """Give a user's message its turn."""
    message.state = Message.State.DONE
    SearchEntry.of(conversation.add(message, conversation.leaf)).save()
    start(Run(conversation=conversation, head=message, has_pending=has_pending), Options(**message.options))


def return_pending(conversation: Conversation) -> None:
    for message in conversation.messages.filter(state=Message.State.PENDING):
        message.state = Message.State.RETURNED
        message.save(update_fields=["state"])


def start(run: Run, options: Options) -> None:
    run.options = asdict(options)
    run.save()
    if options.assistant and not options.is_demo:
        # It can be deleted while a message waits for its turn, but no longer once it has been used.
        if not Assistant.objects.filter(pk=options.assistant).exists():
            end(run, Run.State.FAILED, Reason.ASSISTANT_DELETED)
            run.save()
            return
        hid = run.conversation.hides_details()
        run.conversation.assistant_uses.get_or_create(assistant_id=options.assistant)
        if run.conversation.hides_details() != hid:
            run.conversation.render_anew()
    wake(run.conversation)


def wake(conversation: Conversation) -> None:
    events.publish_on_commit(events.Woken(conversation.pk))


def let_go(run: Run) -> None:
    """End the present owner's right to write."""
    run.epoch += 1
    run.lease_until = None


def end(run: Run, state: Run.State, reason: str = "", detail: str = "") -> None:
    """End the run wherever it stands, leaving a valid history. `reason` is a Reason. The caller saves it."""
    if response := run.open_message(Message.Kind.ASSISTANT):
        responses.close_from_checkpoint(run, response)
    if answers := run.open_message(Message.Kind.RESULTS):
        calls = results.load(answers.results.all())
        results.save([results.end(call, _outcome_at_end(call)) for call in calls if not call.is_finished])
        results.close(run.branch, answers, calls)
    if run.has_server_calls:
        for call in run.tool_calls.filter(by_server=True, state=ToolCall.State.RUNNING):
            results.record(call, _NO_SERVER_RESULT)
    if (
        run.head
        and run.head.kind != Message.Kind.ASSISTANT
        and run.head.children.filter(state=Message.State.DONE)
    ):
        # Regenerate ended before any response. An empty one keeps its notice off the other versions.
        run.append(Message(kind=Message.Kind.ASSISTANT))
    run.state, run.reason, run.detail = state, reason, detail
    run.ended_at, run.retry_at = timezone.now(), None
    let_go(run)
    if run.has_pending:
        run.has_pending = False
        run.save()  # A conversation can have only one unfinished run.
        if waiting := list(run.conversation.messages.filter(state=Message.State.PENDING).order_by("pk")[:2]):
            begin(run.conversation, waiting[0], has_pending=len(waiting) > 1)


def _outcome_at_end(call: ToolCall) -> Outcome:
    return results.UNKNOWN if call.state == ToolCall.State.RUNNING else results.NOT_STARTED


def reopen(run: Run, options: Options) -> None:
    """Retry or Continue: the run goes on from its last good message."""
    is_paused = ModelCall.objects.filter(response=run.head, stop_reason="pause_turn").exists()
    if run.head and run.head.kind == Message.Kind.ASSISTANT and not is_paused:
        responses.discard(run, run.head)
    run.state, run.reason, run.detail, run.stop_requested = Run.State.RUNNING, "", "", False
    run.steps = run.retries = run.crashes = 0
    run.ended_at = None
    start(run, options)


def stop_copied_run(conversation_id: UUID) -> None:
    """End the unfinished run of a conversation from a backup or an export, or of one being deleted.

    The original went on after the copy was made, so even a call that hadn't started may have run.
    """
    with changing(conversation_id) as conversation:
        return_pending(conversation)
        if run := unfinished_run(conversation):
            for call in run.tool_calls.filter(state__in=ToolCall.UNFINISHED, by_server=False):
                results.record(call, results.COPIED)
            run.has_server_calls = True  # An export doesn't say.
            end(run, Run.State.STOPPED, Reason.STOPPED)
            run.save()


def recover(run: Run, has_crashed: bool) -> None:
    """Tidy up after a former owner, so that the loop can go on as if nothing had happened."""
    run.crashes += has_crashed
    if run.crashes > MAX_CRASHES:
        end(run, Run.State.FAILED, Reason.CRASHES)
    elif run.stop_requested:
        end(run, Run.State.STOPPED, Reason.STOPPED)
    elif response := run.open_message(Message.Kind.ASSISTANT):
        early = results.load(response.tool_calls.all())
        for call in early:
            call.crashes += has_crashed and not call.is_finished
        responses.end_early_calls(early, are_used=False)
        responses.discard(run, response)
    elif answers := run.open_message(Message.Kind.RESULTS):
        tools = permissions.for_run(run).tools
        for call in answers.results.filter(state=ToolCall.State.RUNNING):
            call.crashes += has_crashed
            if call.crashes >= results.MAX_CALL_CRASHES:
                results.record(call, results.GIVEN_UP)
            elif call.read_only and call.name in tools and tools[call.name].read_only:
                call.state, call.started_at, call.progress = ToolCall.State.QUEUED, None, ""
                call.save()
            else:
                results.record(call, results.UNKNOWN)
