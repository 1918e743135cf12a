"""Storing that a call waits for a person, and that the wait is over."""

from django.utils import timezone

from chatapp import users, waits
from chatapp.models import Decision, ToolCall, Wait
from chatapp.runs import announcing, notices, results
from chatapp.users import UserId
from chatapp.waits.kind import Kind, Settlement
from tools.needs import Need


def begin(call: ToolCall, need: Need, user_id: UserId) -> None:
    rows = [Wait(call=call, kind=need.kind, asked_of_id=user_id, request=each) for each in need.requests]
    call.wait_rows = call.wait_rows + Wait.objects.bulk_create(rows)
    call.has_waited = True
    call.state = ToolCall.State.WAITING
    call.progress = ""
    if not waits.KINDS[need.kind].keeps_executing:
        call.started_at = None
    call.save()
    for wait in waits.of(call):
        if wait.is_open and (settlement := wait.already_met()):
            settle(wait, settlement)
    if call.state == ToolCall.State.WAITING:
        announcing.call_waiting(call, need.kind)
        if not waits.is_for_others(call):
            notices.tell_of_wait(user_id, call)


def settle(wait: Kind, settlement: Settlement) -> None:
    """The call then ends, goes on, or waits for its next thing."""
    call = wait.call
    wait.row.response = settlement.response
    wait.row.settled_at = timezone.now()
    wait.row.save()
    decider = None
    if settlement.is_decision:
        decider = settlement.by or wait.row.asked_of
        call.decided_by = users.name_for_a_record(decider)
        call.decided_at = wait.row.settled_at
    if "decision" in wait.row.request:
        for decision in Decision.objects.waiting().filter(pk=wait.row.request["decision"]):
            decision.close(settlement.verdict, decider, settlement.reason)
    if settlement.outcome:
        results.record(call, settlement.outcome)
        return
    if waits.current(call) is None:
        call.state = ToolCall.State.RUNNING if call.is_executing else ToolCall.State.QUEUED
    call.save()


def follow_live_question(call: ToolCall, question: Need | None, user_id: UserId) -> None:
    """`question` is what the server of an executing call is asking at this moment."""
    if question and any(row.request == question.requests[0] for row in call.wait_rows):
        return
    if withdrawn := waits.current(call):
        call.wait_rows.remove(withdrawn.row)
        withdrawn.row.delete()
        call.state = ToolCall.State.RUNNING
        call.save(update_fields=["state"])
    if question:
        begin(call, question, user_id)
