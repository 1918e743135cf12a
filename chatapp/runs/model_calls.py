"""Storing the start and the end of a model call, and deciding what its end means for the run."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, replace

from django.conf import settings
from django.db import IntegrityError, transaction
from django.utils import timezone

from chatapp.claude import diagnostics, history, tool_search, usage
from chatapp.claude.failures import Failure
from chatapp.claude.stream import Content, Response
from chatapp.files.outputs import Kept
from chatapp.models import Message, ModelCall, Prompt, Reason, Run, ToolCall
from chatapp.runs import (
    background,
    inheriting,
    lifecycle,
    responses,
    results,
    retries,
    spending,
    steps,
    summaries,
    tool_calls,
)
from chatapp.runs.ownership import Claim
from chatapp.runs.planning import Plan
from chatapp.runs.steps import Request, Step
from chatapp.runs.tool_calls import News
from chatapp.toolbox.options import Options
from tools.json_values import as_object

logger = logging.getLogger(__name__)


_KNOWN_AT_THE_END = (
    *("stop_reason", "details", "request_id", "first_token_at", "ended_at", "omissions", "container"),
    *("usage", "input_tokens", "cached_tokens", "output_tokens", "cost", "is_estimated"),
    *("failure", "error", "blamed_depth"),
)


def begin(claim: Claim, request: Request, plan: Plan) -> ModelCall:
    """Log a request before it is sent. No tab shows it yet, and writing it twice does no harm."""
    call = ModelCall(conversation_id=claim.conversation_id, run_id=claim.run_id, prompt_id=plan.prompt_hash)
    call.leaf_id, call.response_id = request.leaf_id, request.response_id
    call.owner_id, call.assistant = claim.user.pk, request.options.assistant or 0
    call.provider, call.model, call.parameters = settings.TOOLTRAIL_PROVIDER, plan.model, plan.parameters
    call.omissions, call.body_hash = asdict(plan.omissions), plan.body_hash
    call.container = asdict(plan.replaced_container or plan.container)
    try:
        call.save()
    except IntegrityError:  # Nearly always, nobody has sent this prompt before.
        with transaction.atomic():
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
    starts = tool_calls.start_early(run, news, so_far, calls) if so_far and not run.stop_requested else []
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
    # An early start saves the blocks so far, so a response with no call among those had none.
    early = results.load(message.tool_calls.all()) if any("id" in each for each in message.blocks) else []
    going_on = background.load(run)
    tool_calls.store(run, news, early + going_on)
    call = _log(run, message, plan, response, failure, made)
    asked = responses.close(run, message, response.content(), call.stop_reason, early, made)
    _mark_async(asked, plan)
    starts = tool_calls.start(run, news, asked + going_on)
    if asked:
        results.open_for(run, asked)
    if failure and not run.stop_requested:
        retries.retry_or_fail(run, message, call, plan, failure)
    elif not run.stop_requested:
        run.steps += 1
        lifecycle.forget_retries(run)
        _follow_stop_reason(run, message, response)
    return steps.next_step(run, news, asked + going_on, starts)


def _mark_async(calls: list[ToolCall], plan: Plan) -> None:
    for call in calls:
        call.is_async = call.name in plan.async_tools and not call.is_finished
        if call.is_async and call.pk:  # It started early. The others aren't saved yet.
            call.save(update_fields=["is_async"])


def _log(
    run: Run,
    message: Message,
    plan: Plan,
    response: Response,
    failure: Failure | None,
    made: Mapping[str, Kept],
) -> ModelCall:
    call = ModelCall(model=plan.model, omissions=asdict(plan.omissions))
    call.stop_reason = (response.stop_reason or "none")[:100] if response.complete else ""
    call.usage, call.details, call.request_id = response.usage, response.details, response.request_id
    call.first_token_at, call.ended_at = response.first_token_at, timezone.now()
    fetched = {id_ for id_, each in made.items() if not each.outcome.text}
    call.container = asdict(plan.container_after(response, failure).after(response, fetched))
    if response.has_begun:  # A refused request is free.
        if context := usage.context_after(response):
            call.details = {**call.details, usage.CONTEXT: context}
        spending.charge(run.conversation, call, response, plan.tokens_about)
        if plan.drops_diagnostics:
            diagnostics.paused.add(plan.model)
    if failure:
        call.failure, call.error = failure.cause, failure.detail
        call.request_id = call.request_id or failure.request_id[:200]
        if feature := retries.feature_to_blame(run, plan, response, failure):
            call.details = {**call.details, feature: True}
        else:
            call.blamed_depth = plan.depth_named_by(failure)
        if feature == inheriting.Feature.TOOL_SEARCH:
            tool_search.paused.add(plan.model)
        logger.warning("run=%s request_id=%s model call failed: %s", run.pk, call.request_id, failure.cause)
    elif plan.omissions.suspects and response.has_begun:  # The API took the request without them.
        omissions = plan.omissions.with_suspects_refused(message.depth - 1)
        call.omissions = asdict(replace(omissions, async_refused_by=""))  # So async tools weren't the cause.
        show_omissions(run)
    ModelCall.objects.filter(response=message).update(**{n: getattr(call, n) for n in _KNOWN_AT_THE_END})
    return call


def _follow_stop_reason(run: Run, message: Message, response: Response) -> None:
    has_calls = run.head != message
    match response.stop_reason:
        case "tool_use" if has_calls:
            pass
        case "pause_turn":
            pass
        case "end_turn" | "stop_sequence" | "tool_use" if not message.sent_blocks:
            lifecycle.end_turn(run, Run.State.DONE, Reason.EMPTY)
        case "end_turn" | "stop_sequence" | "tool_use":
            if Options.of(run).summarize:
                summaries.start_afresh(run, message.text)
            lifecycle.end_turn(run, Run.State.DONE)
        case "max_tokens" | "model_context_window_exceeded":
            lifecycle.end_turn(run, Run.State.DONE, Reason(response.stop_reason))
        case reason if reason in history.REFUSALS:
            # The other fields are codes, which Inspect shows.
            explanation = as_object(response.details.get("stop_details")).get("explanation")
            lifecycle.end_turn(run, Run.State.FAILED, Reason(reason), str(explanation or ""))
        case reason:
            lifecycle.end_turn(run, Run.State.DONE, Reason.UNKNOWN_STOP, reason)
