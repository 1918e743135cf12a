"""After a failed model call: what to blame, and whether to wait, to go without something, or to give up."""

import random
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from chatapp.claude import diagnostics, suspects, tool_search
from chatapp.claude.failures import Cause, Failure
from chatapp.claude.stream import Response
from chatapp.models import Message, ModelCall, Reason, Run
from chatapp.runs import inheriting, lifecycle, responses
from chatapp.runs.inheriting import Feature
from chatapp.runs.planning import Plan
from chatapp.toolbox import permissions

FIRST_RETRY_SECONDS = 1.0
# Asked to wait longer than this, we say so and leave it to the user.
LONGEST_RETRY_SECONDS = 120


def seconds_before(retry: int, failure: Failure) -> float | None:
    """The wait before a retry, counted from 0. None if waiting won't help, or was tried often enough."""
    if not failure.may_pass or retry >= settings.LIMITS.max_retries:
        return None
    backoff: float = min(FIRST_RETRY_SECONDS * 2**retry, 30)
    return max(failure.retry_after, backoff * random.uniform(0.75, 1))


def feature_to_blame(run: Run, plan: Plan, response: Response, failure: Failure) -> Feature | None:
    if tool_search.may_have_caused(plan.tools, failure):
        return Feature.TOOL_SEARCH
    if not response.has_begun and diagnostics.may_have_caused(plan.parameters, failure):
        return Feature.DIAGNOSTICS
    # A new container has none of the old one's files, so a failure that may pass is waited out first.
    is_final = seconds_before(run.retries, failure) is None and not response.has_begun
    if is_final and not plan.replaced_container and plan.container.may_have_caused(failure):
        return Feature.CONTAINER
    return Feature.ASYNC_TOOLS if plan.may_blame_async(failure) else None


def retry_or_fail(run: Run, message: Message, call: ModelCall, plan: Plan, failure: Failure) -> None:
    """`message` is the response that failed, and `call` its log."""
    reason, is_mended = Reason(failure.cause), _mend(run, call, plan, failure)
    delay = seconds_before(run.retries, failure)
    run.retries += delay is not None
    if delay is None and not is_mended:
        lifecycle.end_turn(run, Run.State.FAILED, reason, failure.detail)
    elif delay and delay > LONGEST_RETRY_SECONDS:
        lifecycle.end_turn(run, Run.State.FAILED, reason, f"{failure.detail} (retry-after: {delay:.0f} s)")
    else:
        responses.discard(run, message)
        run.reason, run.detail = reason, failure.detail
        run.retry_at = timezone.now() + timedelta(seconds=delay) if delay else None


def _mend(run: Run, call: ModelCall, plan: Plan, failure: Failure) -> bool:
    """Whether the next plan will go without something that the API refused."""
    if failure.cause == Cause.SIGNATURE:
        return run.reason != Reason.SIGNATURE
    if inheriting.blamed(call):
        return True
    if failure.cause == Cause.TOOL:
        named = plan.tools[failure.index or 0 :][:1]
        return any(permissions.withhold(tool["name"], call.model, failure.detail) for tool in named)
    # A response that had begun shows that the API took the messages.
    is_unexplained = call.blamed_depth is None and not call.usage
    return is_unexplained and bool(suspects.next_probe(plan.branch, plan.omissions, failure.cause))
