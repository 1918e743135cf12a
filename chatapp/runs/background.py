"""Calls that go on after their first result, and Claude's `wait` for them."""

import json
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.utils import timezone

from chatapp import waits
from chatapp.claude import async_calls
from chatapp.db.changes import stamp
from chatapp.models import Branch, Message, Run, ToolCall
from chatapp.runs import results
from tools.results import Outcome

# A call that ends within this time gets an ordinary result, which saves a request.
GRACE_SECONDS = 3.0
MOST_OPEN = 100  # In one run.


def load(run: Run) -> list[ToolCall]:
    if not run.open_calls:
        return []
    return results.load(ToolCall.objects.filter(pk__in=run.open_calls))


def open_on(branch: Branch) -> list[int]:
    """The calls whose last result there is `running`, as on a branch that forks before a late result."""
    links = Message.results.through.objects.filter(
        toolcall__conversation=branch.conversation,
        toolcall__background_at__isnull=False,
        message__in=branch.messages(),
    )
    found = links.order_by("message__depth").values_list(
        "toolcall", "toolcall__tool_use_id", "message__blocks"
    )
    last = {pk: block for pk, id_, blocks in found for block in blocks if block.get("tool_use_id") == id_}
    return [pk for pk, result in last.items() if async_calls.is_running(result)]


def executing(calls: Iterable[ToolCall]) -> list[ToolCall]:
    return [call for call in calls if call.is_executing]


def is_full(calls: list[ToolCall]) -> bool:
    return sum(call.is_async and call.is_executing for call in calls) >= MOST_OPEN


def deadline(call: ToolCall) -> datetime | None:
    """When a running async call stops holding Claude up: a wait is over, and any other gets `running`."""
    if not (call.is_async and call.started_at and call.state == ToolCall.State.RUNNING):
        return None
    if call.is_being_judged:
        return None
    return call.started_at + timedelta(seconds=_asked_for(call) if call.is_wait_tool else GRACE_SECONDS)


def holds_claude_up(run: Run, call: ToolCall) -> bool:
    """One that waits for somebody else does so only until the user writes."""
    if waits.is_for_others(call):
        return not (run.has_pending or call.background_at)
    return not call.is_finished and not is_due(call)


def is_due(call: ToolCall) -> bool:
    if call.background_at and not call.is_async:  # The chat went on while it waited for its approver.
        return call.state != ToolCall.State.WAITING
    at = deadline(call)
    return at is not None and at <= timezone.now()


def end_wait_tool_calls(run: Run, calls: list[ToolCall]) -> None:
    others = [call for call in calls if (call.is_async or call.background_at) and not call.is_wait_tool]
    unapproved = ", ".join(call.tool_use_id for call in others if waits.is_for_others(call))
    others = [call for call in others if not waits.is_for_others(call)]
    ended = ", ".join(call.tool_use_id for call in others if call.is_finished)
    going = ", ".join(call.tool_use_id for call in others if not call.is_finished)
    wait_calls = [call for call in calls if call.is_wait_tool and call.state == ToolCall.State.RUNNING]
    said = []
    if ended:
        said.append(f"Ended: {ended}.")
    if run.has_pending:
        said.append("The user has written.")
    if not said:
        if going and not any(map(is_due, wait_calls)):
            return
        said.append("The time is up." if going else "Nothing is running.")
    if going:
        said.append(f"Still running: {going}.")
    if unapproved:
        said.append(f"Waiting for another person's approval, so end your turn: {unapproved}.")
    results.save([results.end(call, Outcome("success", " ".join(said))) for call in wait_calls])


def keep_open(run: Run, calls: list[ToolCall]) -> None:
    """These have just got a `running` result."""
    for call in calls:
        call.background_at = timezone.now()
        call.save(update_fields=["background_at"])
    run.open_calls = [*run.open_calls, *(call.pk for call in calls)]


def ready(run: Run, calls: list[ToolCall]) -> list[ToolCall]:
    return [call for call in calls if call.pk in run.open_calls and call.is_finished]


def deliver(run: Run, calls: list[ToolCall]) -> None:
    """Add one message with the final results of the open calls that have ended."""
    if ended := ready(run, calls):
        blocks = [async_calls.as_late(block) for block in results.as_sent(run.branch, ended)]
        stamp(run.head_id)  # It no longer ends its turn.
        run.append(Message(kind=Message.Kind.LATE, blocks=blocks)).results.add(*ended)
        run.open_calls = [pk for pk in run.open_calls if pk not in {call.pk for call in ended}]
        for call in ended:
            stamp(call.message_id)  # Its row now links to the result.


def _asked_for(wait: ToolCall) -> float:
    longest = async_calls.LONGEST_WAIT_SECONDS
    try:
        return max(0, min(longest, float(json.loads(wait.input)["timeout_seconds"])))
    except (KeyError, TypeError, ValueError, OverflowError):
        return longest
