"""Storing the answer to a request for a summary as a compaction, unless it is no whole summary."""

from dataclasses import replace

from chatapp.claude import compaction, history, usage
from chatapp.claude.blocks import CALLS, HistoryMessage, text_block, text_of
from chatapp.claude.failures import Failure
from chatapp.claude.stream import Response
from chatapp.models import Branch, Ending, Message, ModelCall, Reason, Run, ToolCall
from chatapp.runs import (
    background,
    earlier_results,
    lifecycle,
    model_calls,
    responses,
    retries,
    side_effects,
    steps,
    tool_calls,
)
from chatapp.runs.planning import Plan
from chatapp.runs.steps import Step
from chatapp.runs.tool_calls import News

MOST_TRIES = 3


def begin(run: Run) -> None:
    """The page says so, and after a crash the summary is asked for again."""
    run.wants_summary = True


def finish(run: Run, news: News, plan: Plan, response: Response, failure: Failure | None) -> Step:
    message = run.open_message(Message.Kind.ASSISTANT)
    assert message is not None
    going_on = background.load(run)
    tool_calls.store(run, news, going_on)
    call = model_calls.log(run, message, plan, response, failure, made={})
    summary = "" if failure else _summary_in(response)
    if summary:
        _store(run, message, plan, call, summary)
    else:
        message.close([])
        if not run.stop_requested:
            _try_again_or_fail(run, message, plan, response, failure)
    return steps.next_step(run, news, going_on, tool_calls.start(run, news, going_on))


def _summary_in(response: Response) -> str:
    """Blank if it was cut off, or calls a tool."""
    blocks = response.content().blocks
    is_whole = response.complete and response.stop_reason in ("end_turn", "stop_sequence")
    if not is_whole or any(block["type"] in CALLS for block in blocks):
        return ""
    return text_of(blocks).strip()


def _try_again_or_fail(
    run: Run, message: Message, plan: Plan, response: Response, failure: Failure | None
) -> None:
    if failure:
        retries.retry_or_fail(run, message, plan, failure)
    elif response.stop_reason in history.REFUSALS:
        lifecycle.end_turn(run, Run.State.FAILED, Reason(response.stop_reason))
    elif run.retries + 1 < MOST_TRIES:
        run.retries += 1
        responses.discard(run, message)
    else:
        lifecycle.end_turn(run, Run.State.FAILED, Reason.NO_SUMMARY)


def _store(run: Run, message: Message, plan: Plan, call: ModelCall, summary: str) -> None:
    assert plan.summary is not None
    room = plan.context.room(plan.summary.window, plan.prompt_tokens())
    blocks = compaction.restart(summary, _lines(run.branch, plan), _said(plan), plan.sent, room)
    message.kind = Message.Kind.COMPACTION
    message.state = Message.State.DONE
    message.blocks = [text_block(summary), *blocks]
    message.withheld = [0]
    message.save()

    size = plan.prompt_tokens() + compaction.tokens_in(blocks)
    ModelCall.objects.filter(response=message).update(details=call.details | {usage.CONTEXT: size})
    run.tally = replace(run.tally, context=size * 100 // plan.context.window)
    run.wants_summary = False
    lifecycle.forget_retries(run)
    if message.parent and message.parent.kind == Message.Kind.SUMMARY_REQUEST:
        before = Ending.of(message.parent.parent)
        if before and before.can_go_on:  # Continue or Retry stays on offer.
            lifecycle.end_turn(run, Run.State(before.state), before.reason, before.detail)
        else:
            lifecycle.end_turn(run, Run.State.DONE)


def _lines(branch: Branch, plan: Plan) -> list[str]:
    calls = earlier_results.calls_on(branch).select_related("message")
    calls = calls.only("tool_use_id", "name", "state", "input", "message__depth")
    listed = {*side_effects.among(calls), *calls.filter(state__in=ToolCall.UNFINISHED)}
    for call in listed:
        if call.message.depth in plan.omissions.declined:
            call.input = ""
    listed.update(
        side_effects.of_sub_agents(calls.exclude(message__depth__in=plan.omissions.declined)).defer("result")
    )
    return [earlier_results.line_for(call) for call in sorted(listed, key=lambda each: each.pk)]


def _said(plan: Plan) -> list[HistoryMessage]:
    """The user's own messages, but for those that the API refused or Claude declined."""
    left_out = {*plan.omissions.refused, *plan.omissions.declined}
    return [each for each in plan.branch if _is_typed(each) and each.depth not in left_out]


def _is_typed(message: HistoryMessage) -> bool:
    if message.role != "user" or message.is_compaction or message.is_summary:
        return False
    return bool(message.blocks) and all(block["type"] != "tool_result" for block in message.blocks)
