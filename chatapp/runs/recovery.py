"""Picking up a run that another server had: after its crash or shutdown, or from a backup or an export."""

from uuid import UUID

from chatapp.db.changes import changing
from chatapp.models import Message, Reason, Run, ToolCall
from chatapp.runs import background, lifecycle, responses, results, sub_agent_results, waiting
from chatapp.toolbox import call_errors, permissions

# A run that has been resumed this often probably is what kills the server.
MAX_CRASHES = 3


def recover(run: Run, has_crashed: bool) -> None:
    """Tidy up after a former owner, so that the loop can go on as if nothing had happened."""
    run.crashes += has_crashed
    for call in background.executing(background.load(run)):
        results.record(call, call_errors.SERVER_STOPPED)
    if run.crashes > MAX_CRASHES:
        lifecycle.end(run, Run.State.FAILED, Reason.CRASHES)
    elif run.stop_requested:
        lifecycle.end(run, Run.State.STOPPED, Reason.STOPPED)
    elif run.epoch > 1 and lifecycle.has_lost_assistant(run):
        lifecycle.end(run, Run.State.FAILED, Reason.ASSISTANT_DELETED)
    elif response := run.open_message(Message.Kind.ASSISTANT):
        responses.end_early_calls(results.load(response.tool_calls.all()), are_used=False)
        responses.discard(run, response)
    elif answers := run.open_message(Message.Kind.RESULTS):
        tools = permissions.for_run(run).tools
        for call in background.executing(results.load(answers.results.all())):
            if call.is_being_judged or (call.read_only and call.name in tools and tools[call.name].read_only):
                waiting.follow_live_question(call, None, run.conversation.owner_id)
                call.state = ToolCall.State.QUEUED
                call.started_at = None
                call.progress = ""
                call.save()
            else:
                results.record(call, call_errors.SERVER_STOPPED)


def stop_copied_run(conversation_id: UUID) -> None:
    """End the unfinished run of a conversation from a backup or an export.

    The original went on after the copy was made, so even a call that hadn't started may have run.
    """
    with changing(conversation_id) as conversation:
        lifecycle.return_pending(conversation)
        if run := lifecycle.unfinished_run(conversation):
            for call in run.tool_calls.filter(state__in=ToolCall.UNFINISHED, by_server=False):
                sub_run = Run.objects.filter(conversation__parent_call=call).first()
                if sub_run:
                    results.save([sub_agent_results.end(call, sub_run, call_errors.COPIED)])
                else:
                    results.record(call, call_errors.COPIED)
            run.has_server_calls = True  # An export says neither this nor which calls are open.
            run.open_calls = background.open_on(run.branch)
            lifecycle.end(run, Run.State.STOPPED, Reason.STOPPED, tells_nobody=True)
            run.save()
