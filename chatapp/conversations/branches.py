"""Going back to an earlier point. Each of these adds a branch, and leaves the original as it is.

`told_of` has the calls with side effects that the person has been told of. See `repeats`.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from uuid import UUID

from django.utils import timezone
from django.utils.translation import gettext as _

from chatapp.claude import demo
from chatapp.claude.blocks import parse_input, to_json
from chatapp.conversations import actions, limits, repeats
from chatapp.db.changes import changing_own
from chatapp.errors import Refused
from chatapp.models import Conversation, Message, Reason, Run, ToolCall
from chatapp.runs import background, lifecycle, results
from chatapp.toolbox.options import Options
from chatapp.users import User
from chatapp.waits import typed_text
from tools.results import Outcome, returned


def edit(
    user: User,
    conversation_id: UUID,
    message_id: int,
    client_id: UUID,
    text: str,
    options: Options,
    told_of: Collection[int],
) -> None:
    with _idle(user, conversation_id) as conversation:
        original = _on_branch(conversation, message_id)
        if original.kind != Message.Kind.USER:
            raise Refused(_("Only your own messages can be edited."))
        if not conversation.messages.filter(client_id=client_id).exists():
            repeats.check_told(conversation, original, told_of)
            conversation.switch_to(original.parent)
            attached = [block for block in original.sent_blocks if block["type"] != "text"]
            _take_open_calls(actions.enqueue(conversation, client_id, text, attached, options))


def regenerate(
    user: User, conversation_id: UUID, message_id: int, options: Options, told_of: Collection[int]
) -> None:
    """Answer again the user's message that opens this message's turn."""
    with _idle(user, conversation_id) as conversation:
        last = _on_branch(conversation, message_id)
        turn = list(conversation.branch(last.pk).messages(from_depth=last.depth))
        if turn[0].kind != Message.Kind.USER or not turn[0].sent_blocks:
            raise Refused(_("There is no message of yours here to answer."))
        repeats.check_told(conversation, turn[0], told_of)
        answer_again(conversation, turn, options)


def answer_again(conversation: Conversation, turn: list[Message], options: Options) -> Run:
    """Start a run at the user's message that opens `turn`. Call it inside `changing`, with no run going."""
    lifecycle.forget_ending(turn[0])
    conversation.switch_to(turn[0])
    return _begin(conversation, options, was_demo=any(message.is_scripted for message in turn))


def switch(user: User, conversation_id: UUID, message_id: int) -> None:
    with _idle(user, conversation_id) as conversation:
        message = conversation.messages.filter(pk=message_id, state=Message.State.DONE).first()
        if message is None:
            raise Refused(_("That version doesn't exist."))
        conversation.switch_to(Message.objects.get(pk=conversation.latest_leaf_under(message.pk)))


def rerun(
    user: User,
    conversation_id: UUID,
    call_id: int,
    edited_input: str | None,
    options: Options,
    told_of: Collection[int],
) -> None:
    with _idle(user, conversation_id) as conversation:
        call = _fork(conversation, call_id, options, told_of)
        text = call.input if edited_input is None else edited_input
        try:
            given = to_json(parse_input(typed_text.checked_length(text)))
        except ValueError as error:
            raise Refused(_("The input must be a JSON object: %s") % error) from None
        is_edited = given != to_json(call.message.blocks[call.index]["input"])
        call.input = given
        call.origin = ToolCall.Origin.EDITED if is_edited else ToolCall.Origin.RERUN
        call.save()


def replace_result(
    user: User,
    conversation_id: UUID,
    call_id: int,
    text: str,
    is_error: bool,
    options: Options,
    told_of: Collection[int],
) -> None:
    with _idle(user, conversation_id) as conversation:
        call = _fork(conversation, call_id, options, told_of)
        call.origin = ToolCall.Origin.REPLACED
        try:
            parse_input(call.input)
        except ValueError:  # Claude's input was no JSON object, and nobody has edited it.
            call.input = to_json(call.message.blocks[call.index]["input"])
        written = returned(typed_text.checked_length(text)).text
        results.record(call, Outcome("error" if is_error else "success", written))


@contextmanager
def _idle(user: User, conversation_id: UUID) -> Iterator[Conversation]:
    with changing_own(user, conversation_id) as conversation:
        if lifecycle.unfinished_run(conversation):
            raise Refused(_("Wait for the run to end, or stop it."))
        yield conversation


def _on_branch(conversation: Conversation, message_id: int) -> Message:
    message = conversation.branch().messages().filter(pk=message_id).first()
    if message is None:
        raise Refused(_("That message is not on the branch shown."))
    return message


def _fork(conversation: Conversation, call_id: int, options: Options, told_of: Collection[int]) -> ToolCall:
    """Open new results that share every execution but this one, for which a new one is queued."""
    answered = conversation.branch().messages().filter(results=call_id).first()
    if answered is None or conversation.hides_details():
        raise Refused(_("That call has no result on the branch shown."))
    old = answered.results.only("message", "index", "tool_use_id", "name", "input", "is_async").get(
        pk=call_id
    )
    repeats.check_told(conversation, old.message, told_of, redone=old.index)
    conversation.switch_to(old.message)
    run = _begin(conversation, options, was_demo=old.message.is_scripted)
    same = {
        name: getattr(old, name) for name in ("message", "index", "tool_use_id", "name", "input", "is_async")
    }
    new = ToolCall.objects.create(conversation=conversation, run=run, **same)
    results.open_for(run, [new, *answered.results.exclude(pk=call_id).only("pk")])
    run.save()
    return new


def _begin(conversation: Conversation, options: Options, was_demo: bool) -> Run:
    limits.check_run_count(conversation.owner)
    limits.check_can_be_sent(conversation, [], options)
    conversation.updated_at = timezone.now()
    run = Run(conversation=conversation, head=conversation.leaf)
    assert run.head is not None
    is_first_turn = run.branch.links(from_depth=run.head.depth)[0].depth == 0
    if is_first_turn:
        options = replace(options, long_cache=False)
    if was_demo:
        options = replace(options, model=demo.MODEL)
    lifecycle.start(run, options)
    if run.reason == Reason.ASSISTANT_DELETED:
        raise Refused(_("That assistant is no longer offered. Choose another."))
    _take_open_calls(run)
    return run


def _take_open_calls(run: Run) -> None:
    """The new branch may fork between a call's running result and its final one, which it then needs too."""
    run.open_calls = background.open_on(run.branch)
    run.save(update_fields=["open_calls"])
