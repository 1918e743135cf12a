"""The last event of an AG-UI run. Approvals and questions end one as interrupts."""

from ag_ui import core

from chatapp.api.turns import Progress
from chatapp.live.calls import Call
from chatapp.models import Run

# What the client sends back for each kind of `Asks`. Any other kind can only be cancelled.
_PAYLOADS = {"approval": ("approved", "boolean"), "question": ("answer", "string")}


def of(request: core.RunAgentInput, progress: Progress) -> core.BaseEvent:
    if progress.state in (Run.State.FAILED, Run.State.PAUSED):
        return core.RunErrorEvent(message=progress.notice, code=progress.reason)
    event = core.RunFinishedEvent(thread_id=request.thread_id, run_id=request.run_id)
    # A client must resume every interrupt before it can go on, and one for an approver isn't its to decide.
    interrupts = [_interrupt(each) for each in progress.waiting if each.asks and each.asks.kind != "approver"]
    if interrupts:
        event.outcome = core.RunFinishedInterruptOutcome(interrupts=interrupts)
    elif progress.state == Run.State.STOPPED:
        event.outcome = core.RunFinishedCancelledOutcome()
    else:
        event.outcome = core.RunFinishedSuccessOutcome()
        if progress.reason:
            event.result = {"reason": progress.reason, "notice": progress.notice}
    return event


def _interrupt(call: Call) -> core.Interrupt:
    assert call.asks is not None
    interrupt = core.Interrupt(
        id=f"{call.id}#{call.asks.number}" if call.asks.number else call.id,
        reason="tool_call" if call.asks.kind == "approval" else "input_required",
        message=call.asks.text,
        tool_call_id=call.id,
        metadata={"name": call.name, "input": call.input, "asks": call.asks.model_dump()},
    )
    if call.parent:  # The client has only that call, which the sub-agent works on.
        interrupt.tool_call_id = call.parent
    if call.asks.kind in _PAYLOADS:
        name, kind = _PAYLOADS[call.asks.kind]
        interrupt.response_schema = {
            "type": "object",
            "properties": {name: {"type": kind}},
            "required": [name],
        }
    return interrupt
