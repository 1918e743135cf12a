"""Storing the start and the end of a model call, and deciding what its end means for the run."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, replace

from django.db import IntegrityError
from django.utils import timezone

from chatapp.claude import history, usage
from chatapp.claude.failures import Failure
from chatapp.claude.stream import Content, Response
from chatapp.conf import config
from chatapp.db.transactions import writing
from chatapp.files.outputs import Kept
from chatapp.models import Message, ModelCall, Prompt, Reason, Run, ToolCall
from chatapp.runs import (
    background,
    lifecycle,
    responses,
    results,
    retries,
    spending,
    steps,
    sub_agents,
    tool_calls,
)
from chatapp.runs.ownership import Claim
from chatapp.runs.planning import Plan
from chatapp.runs.steps import Request, Step
from chatapp.runs.tool_calls import News
from tools.json_values import as_object

logger = logging.getLogger(__name__)


_KNOWN_AT_THE_END = (
    *("stop_reason", "details", "request_id", "first_token_at", "ended_at", "container"),
    *("usage", "input_tokens", "cached_tokens", "output_tokens", "cost", "is_estimated"),
    *("failure", "error", "blamed_depth"),
)


def begin(claim: Claim, request: Request, plan: Plan) -> ModelCall:
    """Log a request before it is sent. No tab shows it yet, and writing it twice does no harm."""
    call = ModelCall(
        conversation_id=claim.conversation_id,
        run_id=claim.run_id,
        leaf_id=request.leaf_id,
        response_id=request.response_id,
        owner_id=claim.user.pk,
        assistant=request.options.assistant or 0,
        provider=config().provider,
        model=plan.model,
        prompt_id=plan.prompt_hash,
        parameters=plan.parameters,
        omissions=asdict(plan.omissions),
        container=asdict(plan.container),
        body_hash=plan.body_hash,
    )
    try:
        call.save()
    except IntegrityError:  # Nearly always, nobody has sent this prompt before.
        with writing():
            Run.objects.get(pk=claim.run_id)  # Raises if the conversation was deleted.
            Prompt.objects.bulk_create(
                [Prompt(plan.prompt_hash, plan.system, plan.tools)], ignore_conflicts=True
            )
            call.pk = None
            ModelCall.objects.bulk_create([call], ignore_conflicts=True)
    return call


def show_omissions(run: Run) -> None:
    """The request leaves out a message that the one before it held, and the page marks that message."""
    run.conversation.render_anew()


def go_on(run: Run, news: News, so_far: Content | None = None) -> Step:
    """While the response streams. If the step `leaves`, the user has pressed Stop."""
    assert run.head is not None
    stored = results.load(run.head.tool_calls.all())
    if so_far:
        responses.store_server_calls(run, run.head, so_far, stored)
    calls = [call for call in stored if not call.by_server] + background.load(run)
    tool_calls.store(run, news, calls)
    starts = []
    if so_far and not run.stop_requested:
        starts = tool_calls.start_early(run, news, so_far, calls)
    return Step(starts=starts, running=steps.running_among(calls), leaves=run.stop_requested)


def finish(
    run: Run,
    news: News,
    plan: Plan,
    response: Response,
    failure: Failure | None,
    made: Mapping[str, Kept] = {},
) -> Step:
    """`made` has what became of the files of each server call, by its id."""
    message = run.open_message(Message.Kind.ASSISTANT)
    assert message is not None
    early = []
    # An early start saves the blocks so far, so a response with no call among those had none.
    if any("id" in block for block in message.blocks):
        early = results.load(message.tool_calls.all())
    going_on = background.load(run)
    tool_calls.store(run, news, early + going_on)
    call = log(run, message, plan, response, failure, made)
    asked = responses.close(run, message, response.content(), call.stop_reason, early, made)
    _mark_async(asked, plan)
    starts = tool_calls.start(run, news, asked + going_on)
    if asked:
        results.open_for(run, asked)
    if failure and not run.stop_requested:
        retries.retry_or_fail(run, message, plan, failure)
    elif not run.stop_requested:
        run.steps += 1
        run.tally = replace(run.tally, steps=run.tally.steps + 1)
        _count(run, calls=len(asked))
        lifecycle.forget_retries(run)
        _follow_stop_reason(run, message, plan, response)
    return steps.next_step(run, news, asked + going_on, starts)


def _mark_async(calls: list[ToolCall], plan: Plan) -> None:
    for call in calls:
        call.is_async = call.name in plan.async_tools and not call.is_finished
        if call.is_async and call.pk:  # It started early. The others aren't saved yet.
            call.save(update_fields=["is_async"])


def log(
    run: Run,
    message: Message,
    plan: Plan,
    response: Response,
    failure: Failure | None,
    made: Mapping[str, Kept],
) -> ModelCall:
    call = ModelCall(
        model=plan.model,
        usage=response.usage,
        details=response.details,
        request_id=response.request_id,
        first_token_at=response.first_token_at,
        ended_at=timezone.now(),
    )
    if response.complete:
        call.stop_reason = (response.stop_reason or "none")[:100]
    fetched = {id_ for id_, each in made.items() if not each.outcome.text}
    call.container = asdict(plan.container.after(response, fetched))
    if response.has_begun:  # A refused request is free.
        if context := usage.context_after(response):
            call.details = {**call.details, usage.CONTEXT: context}
        spending.charge(run.conversation, call, response, plan.tokens_about)
        _add_to_tally(run, call, plan)
    if failure:
        call.failure = failure.cause
        call.error = failure.detail
        call.request_id = call.request_id or failure.request_id[:200]
        if plan.container.is_named_by(failure):
            call.container = asdict(plan.container.successor())
        else:
            call.blamed_depth = plan.depth_named_by(failure)
        logger.warning("run=%s request_id=%s model call failed: %s", run.pk, call.request_id, failure.cause)
    ModelCall.objects.filter(response=message).update(**{n: getattr(call, n) for n in _KNOWN_AT_THE_END})
    return call


def _add_to_tally(run: Run, call: ModelCall, plan: Plan) -> None:
    if not call.input_tokens:  # The demo's.
        return
    tokens = usage.context_of(call.details, call.input_tokens, call.output_tokens)
    run.tally = replace(run.tally, context=tokens * 100 // plan.context.window)
    _count(run, dollars=float(call.cost or 0), spent=spending.toward_a_limit(call))


def _count(run: Run, calls: int = 0, dollars: float = 0, spent: float = 0) -> None:
    """A sub-agent's work also counts in the turn that it works for."""
    tally = run.tally
    run.tally = replace(
        tally, calls=tally.calls + calls, dollars=tally.dollars + dollars, spent=tally.spent + spent
    )
    if parent := sub_agents.run_of_its_turn(run):
        _count(parent, calls, dollars, spent)
        parent.save(update_fields=["counts"])


def _follow_stop_reason(run: Run, message: Message, plan: Plan, response: Response) -> None:
    has_calls = run.head != message
    match response.stop_reason:
        case "tool_use" if has_calls:
            pass
        case "pause_turn":
            pass
        case "end_turn" | "stop_sequence" | "tool_use" if not message.sent_blocks:
            lifecycle.end_turn(run, Run.State.DONE, Reason.EMPTY)
        case "end_turn" | "stop_sequence" | "tool_use":
            lifecycle.end_turn(run, Run.State.DONE)
        case "model_context_window_exceeded" if plan.context.may_shrink:
            run.wants_summary = True
        case "max_tokens" | "model_context_window_exceeded":
            lifecycle.end_turn(run, Run.State.DONE, Reason(response.stop_reason))
        case reason if reason in history.REFUSALS:
            # The other fields are codes, which Inspect shows.
            explanation = as_object(response.details.get("stop_details")).get("explanation")
            lifecycle.end_turn(run, Run.State.FAILED, Reason(reason), str(explanation or ""))
        case reason:
            lifecycle.end_turn(run, Run.State.DONE, Reason.UNKNOWN_STOP, reason)
