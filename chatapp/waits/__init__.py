"""What a call can wait for from a person.

A new kind is a subclass of `Kind` in a module here, its template, and a line in KINDS. A tool asks for one
with a `tools.needs.Need`.
"""

from collections.abc import Iterable

from chatapp.models import ToolCall, Wait
from chatapp.waits.approval import Approval
from chatapp.waits.approver import Approver
from chatapp.waits.connection import Connection
from chatapp.waits.kind import Kind
from chatapp.waits.question import Question
from chatapp.waits.secret import Secret
from chatapp.waits.server_question import LiveQuestion, ServerQuestion

KINDS: dict[str, type[Kind]] = {
    Approval.name: Approval,
    Approver.name: Approver,
    Connection.name: Connection,
    LiveQuestion.name: LiveQuestion,
    Question.name: Question,
    Secret.name: Secret,
    ServerQuestion.name: ServerQuestion,
}


def of(call: ToolCall) -> list[Kind]:
    """All that it has waited for, oldest first."""
    return [KINDS[row.kind](call, row) for row in call.wait_rows]


def current(call: ToolCall) -> Kind | None:
    """What it waits for now. If that is several things, the person gets one at a time."""
    return next((wait for wait in of(call) if wait.is_open), None)


def is_for_others(call: ToolCall) -> bool:
    """Whether it or its sub-agent waits now, for somebody else than its user."""
    if call.awaits_sub_agent and call.sub_run:
        return call.sub_run.waits_only_for_others
    wait = current(call) if call.state == ToolCall.State.WAITING else None
    return wait is not None and wait.is_for_others


def is_answered_by_a_person(call: ToolCall) -> bool:
    """Whether its result is a person's own answer, and no tool's."""
    return any(wait.is_the_result for wait in of(call))


def load_for(calls: Iterable[ToolCall]) -> None:
    """In one query, where each call would make its own."""
    by_id = {call.pk: call for call in calls if call.has_waited}
    if not by_id:
        return
    for call in by_id.values():
        call.wait_rows = []
    for row in Wait.objects.filter(call__in=by_id).order_by("pk"):
        by_id[row.call_id].wait_rows.append(row)
