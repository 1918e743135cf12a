"""What a person does about a call that waits for them. Only the first decision counts."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TypeVar
from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext as _

from chatapp import waits
from chatapp.claude.blocks import parse_input, short_id, to_json
from chatapp.db.changes import changing, changing_own, include
from chatapp.errors import Refused
from chatapp.models import Conversation, Run, ToolCall
from chatapp.runs import approvals, lifecycle, sub_agents, waiting
from chatapp.toolbox import permissions
from chatapp.users import User
from chatapp.waits import typed_text
from chatapp.waits.approval import Approval
from chatapp.waits.kind import EXPIRY, Kind, Settlement
from tools.schema.inputs import InvalidInput
from tools.text import shorten

K = TypeVar("K", bound=Kind)


def approve(user: User, conversation_id: UUID, call_id: int) -> None:
    """Run the call with its stored input."""
    with _deciding(user, conversation_id, call_id) as wait:
        if isinstance(wait, Approval):
            settle(wait, wait.approve())


def approve_shown(
    user: User, conversation_id: UUID, cards: Mapping[int, Mapping[str, str]], allows_tool: bool = False
) -> None:
    """Run each call with the input that its card showed, or else run none.

    `cards` has, by call, the text of every field of the input. The user may have corrected some.
    With `allows_tool`, the user isn't asked about their tools again in this conversation.
    """
    with changing_own(user, conversation_id, may_be_sub_agent=True) as conversation:
        calls = ToolCall.objects.in_tree_of(conversation).filter(pk__in=cards).order_by("pk")
        if len(calls) < len(cards):
            raise Refused(_("That call is not this conversation's. Reload the page."))
        for call in calls:
            try:
                _approve_as_shown(user, call, cards[call.pk])
            except Refused as refusal:
                words = _("Nothing was approved. %(tool)s %(id)s: %(why)s")
                named = {"tool": call.name, "id": short_id(call.tool_use_id), "why": refusal}
                raise Refused(words % named) from None
            if allows_tool:
                chat = conversation.root
                chat.allowed_tools = sorted({*chat.allowed_tools, call.name})


def ask_again(user: User, conversation_id: UUID, tool: str) -> None:
    with changing_own(user, conversation_id) as conversation:
        conversation.allowed_tools = [name for name in conversation.allowed_tools if name != tool]


def deny(user: User, conversation_id: UUID, call_id: int, reason: str) -> None:
    with _deciding(user, conversation_id, call_id) as wait:
        if wait:
            settle(wait, wait.deny(typed_text.checked_length(reason).strip()))


def answer(user: User, conversation_id: UUID, call_id: int, text: str) -> None:
    with _deciding(user, conversation_id, call_id) as wait:
        if not text.strip():
            raise Refused(_("The answer is empty."))
        if wait:
            settle(wait, wait.answer(typed_text.checked_length(text)))


def by_message(run: Run, text: str, decides: Collection[int] | None) -> bool:
    """A message answers or denies the waiting calls whose ids are in `decides`, or all if that is None.

    Returns whether there were any.
    """
    calls = ToolCall.objects.in_tree_of(run.conversation).filter(state=ToolCall.State.WAITING)
    if decides is not None:
        calls = calls.filter(pk__in=decides)
    own = [call for call in calls if not waits.is_for_others(call)]
    questions = [wait for wait in map(waits.current, own) if wait and wait.is_the_result]
    for call in own:
        while (wait := waits.current(call)) and not wait.is_for_others:
            if call.conversation_id == run.conversation_id:  # Claude then gets the whole message too.
                settle(wait, wait.take_message(shorten(text, 500)))
            elif wait.is_the_result and len(questions) == 1:
                settle(wait, wait.take_message(text))
            else:  # No sub-agent may act on words that were perhaps meant for Claude, or for another.
                settle(wait, wait.deny(""))
    return bool(own)


def settle_everywhere(user: User, kind: type[K], settlement_of: Callable[[K], Settlement | None]) -> None:
    """For something that the user has supplied outside any chat, such as a secret."""
    waits_for_it = Q(state=ToolCall.State.WAITING, waits__kind=kind.name, waits__asked_of=user)
    # A running call may be about to wait. Taking its conversation's lock settles which came first.
    is_running = Q(state=ToolCall.State.RUNNING, conversation__owner=user)
    concerned = ToolCall.objects.filter(waits_for_it | is_running)
    for conversation_id in set(concerned.values_list("conversation", flat=True)):
        with suppress(Conversation.DoesNotExist), changing(conversation_id) as conversation:
            for call in conversation.tool_calls.filter(state=ToolCall.State.WAITING):
                wait = _wait_on(user, call)
                if isinstance(wait, kind):
                    settle(wait, settlement_of(wait))


@contextmanager
def _deciding(user: User, conversation_id: UUID, call_id: int) -> Iterator[Kind | None]:
    with changing_own(user, conversation_id, may_be_sub_agent=True) as conversation:
        call = (
            ToolCall.objects.in_tree_of(conversation).filter(pk=call_id, state=ToolCall.State.WAITING).first()
        )
        yield _wait_on(user, call) if call else None


def _wait_on(user: User, call: ToolCall) -> Kind | None:
    wait = waits.current(call)
    if wait and wait.has_expired:  # The server looks for these only every few seconds.
        settle(wait, EXPIRY)
    elif wait and wait.row.asked_of_id == user.pk:
        return wait
    return None


def settle(wait: Kind, settlement: Settlement | None) -> None:
    if settlement:
        run = _run_of(wait.call)
        include(run.conversation)
        waiting.settle(wait, settlement)
        lifecycle.resume(run)
        sub_agents.wake_parent(run)


def _run_of(call: ToolCall) -> Run:
    """A call can wait only in its conversation's unfinished run."""
    return call.conversation.runs.get(state__in=Run.UNFINISHED)


def _approve_as_shown(user: User, call: ToolCall, texts: Mapping[str, str]) -> None:
    wait = _wait_on(user, call)
    if not isinstance(wait, Approval):
        raise Refused(_("It no longer waits for approval."))
    shown = wait.input_shown_as(texts)
    if to_json(shown) != to_json(parse_input(call.input)):
        call.input = to_json(shown)
        call.origin = ToolCall.Origin.EDITED
        approvals.forget_ruling(call)
        tool = permissions.for_run(_run_of(call)).tools.get(call.name)
        try:
            if tool:
                tool.arguments(shown)
        except InvalidInput as error:
            raise Refused(typed_text.explain(error)) from None
    settle(wait, wait.approve())
