"""What a program does to a conversation, through the socket's own frames. Each returns the turn to follow."""

from uuid import UUID

from ninja.errors import HttpError

from chatapp.api.schemas import Choices, Decision, NewMessage
from chatapp.api.turns import TurnPath
from chatapp.db.changes import check_not_deleted
from chatapp.errors import Refused
from chatapp.live import calls, frames
from chatapp.live.frames import Sender
from chatapp.models import Conversation, ToolCall
from chatapp.runs import lifecycle
from chatapp.toolbox.options import Options


def own(sender: Sender) -> Conversation:
    """Another user's is a 404, like one that doesn't exist."""
    return Conversation.objects.get(pk=sender.conversation_id, owner=sender.user, parent=None)


def sent(sender: Sender, client_id: UUID) -> TurnPath | None:
    """The turn of a message that is stored already. The conversation may be new, but not deleted."""
    check_not_deleted(sender.conversation_id)
    if not Conversation.with_hidden.filter(pk=sender.conversation_id).exists():
        return None
    found = own(sender).messages.filter(client_id=client_id).values_list("pk", flat=True).first()
    return TurnPath(sender.conversation_id, [found]) if found else None


def send(sender: Sender, message: NewMessage) -> TurnPath:
    # A repeat gets its answer even if its assistant is no longer offered.
    while True:
        if turn := sent(sender, message.id):
            return turn
        frames.Send(type="send", **message.for_frame()).perform(sender)


def call_named(sender: Sender, tool_use_id: str) -> ToolCall:
    """Run again makes several executions of one call, and only the newest can be waiting."""
    executions = (
        ToolCall.objects.in_tree_of(own(sender)).filter(tool_use_id=tool_use_id).defer("result", "traceback")
    )
    call = None if "\0" in tool_use_id else executions.order_by("pk").last()  # PostgreSQL refuses a NUL.
    if call is None:
        raise HttpError(404, "This conversation has no call with that toolUseId.")
    if executions.filter(state=ToolCall.State.WAITING).exclude(conversation=call.conversation_id).exists():
        raise Refused("Several sub-agents have a call with that toolUseId. Use the chat's page.")
    return call


def check(call: ToolCall, decision: Decision) -> None:
    """Any waiting call can be denied. Otherwise the decision must be of the kind that it asks for."""
    asks = calls.asks(call)
    if asks and decision.approve is not False:
        if decision.approve:
            given = "approve"
            fits = "approval"
        else:
            given = "answer"
            fits = "question"
        if asks.kind != fits:
            raise Refused(f"This call can't be decided so: its asks.kind is “{asks.kind}”.", given)
    if decision.answer is not None and not decision.answer.strip():
        raise Refused("The answer is empty.", "answer")


def decide(sender: Sender, tool_use_id: str, decision: Decision) -> TurnPath:
    call = call_named(sender, tool_use_id)
    in_the_chat = call.conversation.parent_call or call
    turn = TurnPath.holding(in_the_chat.result_messages.order_by("pk").first() or in_the_chat.message)
    if _is_repeat(call, decision):
        return turn
    check(call, decision)
    try:
        if decision.approve:
            frames.Approve(type="approve", call=call.pk).perform(sender)
        elif decision.answer is None:
            frames.Reply(type="deny", call=call.pk, text=decision.reason).perform(sender)
        else:
            frames.Reply(type="answer", call=call.pk, text=decision.answer).perform(sender)
    except Refused as refusal:
        raise Refused(str(refusal), "reason" if decision.answer is None else "answer") from None
    return turn


def _is_repeat(call: ToolCall, decision: Decision) -> bool:
    """A call that was approved, or had a server's question answered, may now wait for something else."""
    asks = calls.asks(call)
    if not asks:
        return False
    if decision.number > asks.number:
        raise Refused(f"This call's asks.number is {asks.number}.", "number")
    return decision.number < asks.number or bool(decision.approve and call.decided_at)


def latest(sender: Sender, is_whole_run: bool = False) -> TurnPath:
    conversation = own(sender)
    run = lifecycle.unfinished_run(conversation)
    last = run.head if run else conversation.leaf
    if not last:
        raise Conversation.DoesNotExist  # It has only uploads so far.
    return TurnPath.holding(last, is_whole_run)


def stop(sender: Sender) -> TurnPath:
    turn = latest(sender, is_whole_run=True)
    frames.Stop(type="stop").perform(sender)
    return turn


def go_on(sender: Sender, choices: Choices) -> TurnPath:
    """What isn't chosen anew stays as the run had it, so that Retry switches no tool back on."""
    turn = latest(sender)
    conversation = own(sender)
    run = lifecycle.run_at_leaf(conversation)
    if run and run.ending and run.ending.can_go_on:
        options = Options.of(run)
        kept = {"time_zone", "tools_off", "parallel"}
        before = {name: getattr(options, name) for name in kept - choices.model_fields_set}
        frames.GoOn(type="retry", **choices.for_frame() | before).perform(sender)
    return turn
