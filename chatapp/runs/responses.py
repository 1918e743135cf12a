"""Storing a model's response: its blocks, and a ToolCall for each call in it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from django.utils import timezone

from chatapp.claude import container, history
from chatapp.claude.blocks import CALLS, SERVER_CALLS, Json, to_json
from chatapp.claude.server_results import server_outcome
from chatapp.claude.stream import BadInput, Content
from chatapp.models import Message, ModelCall, Run, ToolCall
from chatapp.runs import results
from chatapp.toolbox import call_errors
from tools.results import failed
from tools.text import shorten

if TYPE_CHECKING:
    from chatapp.files.outputs import Kept


def close(
    run: Run,
    message: Message,
    content: Content,
    stop_reason: str,
    early: list[ToolCall],
    made: Mapping[str, "Kept"] = {},
) -> list[ToolCall]:
    """Finish the open assistant message. Returns the calls that need an answer, the queued ones unsaved.

    `early` are its calls that started while it streamed. `made` has the files of server calls, by id.
    """
    end_early_calls(early, are_used=stop_reason == "tool_use" and not run.stop_requested)
    started = {call.index: call for call in early}
    message.withheld = history.withheld(content, stop_reason)
    message.close(content.blocks)
    to_answer = []
    for index, block in enumerate(content.blocks):
        if block["type"] in CALLS:
            call = started.get(index) or _add_call(
                run, message, index, content.bad_inputs.get(index), stop_reason
            )
            if not call.by_server and index not in message.withheld:
                to_answer.append(call)
        elif "tool_use_id" in block:
            _record_server_result(run, block, made.get(block["tool_use_id"]))
    return to_answer


def store_server_calls(run: Run, message: Message, so_far: Content, stored: list[ToolCall]) -> None:
    """While the response streams: Anthropic's calls that have begun, and their results so far.

    `stored` are the calls that the message already has.
    """
    known = {call.index for call in stored}
    whole = {index: block for index, block in enumerate(so_far.blocks) if index not in so_far.unfinished}
    new = [index for index, block in whole.items() if block["type"] in SERVER_CALLS and index not in known]
    if new:
        message.blocks = so_far.blocks
        message.save(update_fields=["blocks", "revision"])  # No execution is ever without its block.
    for index in new:
        _add_call(run, message, index, so_far.bad_inputs.get(index), stop_reason="")
    if run.has_server_calls:
        answers = {block["tool_use_id"]: block for block in whole.values() if "tool_use_id" in block}
        for call in run.tool_calls.filter(by_server=True, state=ToolCall.State.RUNNING):
            if call.tool_use_id in answers:
                results.record(call, server_outcome(answers[call.tool_use_id]))


def end_early_calls(calls: list[ToolCall], are_used: bool) -> None:
    """The response that asked for these has ended, and their head start with it."""
    calls = [call for call in calls if not call.by_server]
    for call in calls:
        call.ahead_until = timezone.now()
    if calls and are_used:
        ToolCall.objects.filter(pk__in=[call.pk for call in calls]).update(ahead_until=timezone.now())
    elif calls:
        for call in calls:
            call.images = []
            call.outputs = []
        results.save([results.end(call, call_errors.NOT_USED, call.ended_at) for call in calls])


def checkpoint(message_id: int, content: Content) -> None:
    """Save a response's text so far. It makes no revision, because tabs follow the stream itself."""
    # No epoch is needed: whoever takes a run over closes or discards its open message.
    Message.objects.filter(pk=message_id, state=Message.State.OPEN).update(blocks=content.blocks)


def close_from_checkpoint(run: Run, message: Message) -> None:
    """Finish a message whose stream was lost, keeping the text that had been saved."""
    if ModelCall.objects.filter(response=message).exists():
        content = Content(message.blocks, frozenset(range(len(message.blocks))))
        close(run, message, content, stop_reason="", early=results.load(message.tool_calls.all()))
    else:  # Its request was still being planned.
        discard(run, message)


def discard(run: Run, message: Message) -> None:
    """Take the head off the branch, so that the same request is made again. Its model call stays logged."""
    message.state = Message.State.DISCARDED
    message.save(update_fields=["state", "revision"])
    run.head = run.conversation.leaf = message.parent


def call_for(run: Run, message: Message, index: int) -> ToolCall:
    """An unsaved execution of one of the message's blocks."""
    block = message.blocks[index]
    call = ToolCall(conversation=run.conversation, run=run, message=message, index=index)
    call.tool_use_id = block["id"]
    call.name = block["name"]
    call.input = to_json(block["input"])
    call.by_server = block["type"] in SERVER_CALLS
    call.head = ""
    return call


def _add_call(run: Run, message: Message, index: int, bad: BadInput | None, stop_reason: str) -> ToolCall:
    call = call_for(run, message, index)
    if bad:
        call.input = bad.text
    if index in message.withheld and (bad or not call.by_server):
        results.record(call, call_errors.RESPONSE_CUT)
    elif call.by_server:  # Once its block is whole it runs, whatever becomes of the response.
        call.state = ToolCall.State.RUNNING
        run.has_server_calls = True
        call.save()
    elif stop_reason != "tool_use":
        results.record(call, failed(f"This call was not run, because the response ended with {stop_reason}."))
    elif bad:
        written = shorten(bad.text, 500)
        results.record(
            call, failed(f"This call was not run. Its input is invalid JSON ({bad.cause}): {written}")
        )
    return call


def _record_server_result(run: Run, block: Json, made: "Kept | None") -> None:
    """It may have been recorded as it came, but then without its files."""
    # After pause_turn, the call is in an earlier message than its result.
    call = run.tool_calls.filter(by_server=True, tool_use_id=block["tool_use_id"]).last()
    if call is None:
        return
    outcome = server_outcome(block)
    problem = ""
    if made:
        call.outputs = list(made.outputs)
        problem = made.outcome.text
    elif container.files_made(block):
        problem = "The response was cut short before its files were fetched."
    results.record(call, failed(f"{problem}\n{outcome.text}") if problem else outcome, call.ended_at)
