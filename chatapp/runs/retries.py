"""After a failed model call: whether to wait and ask again, to repair what the API named, or to give up."""

import random
from datetime import timedelta

from django.utils import timezone

from chatapp.claude import citations
from chatapp.claude.failures import TOO_MUCH_TO_CITE, Cause, Failure
from chatapp.conf import config
from chatapp.models import Message, Reason, Run
from chatapp.runs import lifecycle, responses
from chatapp.runs.planning import Plan
from chatapp.toolbox import permissions

FIRST_RETRY_SECONDS = 1.0
# Asked to wait longer than this, we say so and leave it to the user.
LONGEST_RETRY_SECONDS = 120
MOST_SHRINKINGS = 5  # How often a request that is too long is followed by a shorter one for a summary.


def seconds_before(retry: int, failure: Failure) -> float | None:
    """The wait before a retry, counted from 0. None if waiting won't help, or is not worth it any more."""
    if not failure.may_pass or retry >= config().max_retries:
        return None
    if failure.retry_after > LONGEST_RETRY_SECONDS:
        return None
    backoff: float = min(FIRST_RETRY_SECONDS * 2**retry, 30)
    return max(failure.retry_after, backoff * random.uniform(0.75, 1))


def retry_or_fail(run: Run, message: Message, plan: Plan, failure: Failure) -> None:
    """`message` is the response that failed."""
    delay = seconds_before(run.retries, failure)
    if delay is not None:
        run.retries += 1
        run.retry_at = timezone.now() + timedelta(seconds=delay)
    elif _repair(run, plan, failure):
        run.retry_at = None
    else:
        detail = failure.detail
        if failure.retry_after > LONGEST_RETRY_SECONDS:
            detail += f" (retry-after: {failure.retry_after:.0f} s)"
        lifecycle.end_turn(run, Run.State.FAILED, Reason(failure.cause), detail)
        return
    responses.discard(run, message)
    run.reason = Reason(failure.cause)
    run.detail = failure.detail


def _repair(run: Run, plan: Plan, failure: Failure) -> bool:
    """Whether to ask again at once, because the next plan will go without what the API named.

    `run.reason` is why the try before this one failed. Checking it keeps repairs from going round in circles.
    """
    if failure.cause == Cause.SIGNATURE:
        return run.reason != Reason.SIGNATURE
    if failure.detail.startswith(TOO_MUCH_TO_CITE) and plan.parameters["citations"] == citations.ON:
        return True
    if failure.cause == Cause.TOO_LONG:
        run.retries += 1
        run.wants_summary = bool(plan.summary) or plan.context.may_shrink
        return run.wants_summary and run.retries <= MOST_SHRINKINGS
    if plan.container.is_named_by(failure):
        return not run.reason
    if failure.cause == Cause.TOOL and failure.index is not None and failure.index < len(plan.tools):
        return permissions.withhold(plan.tools[failure.index]["name"], plan.model, failure.detail)
    return False
