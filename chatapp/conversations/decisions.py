"""What a person decides about a call that waits for them. Only the first decision counts."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from uuid import UUID

from django.contrib.auth.models import User
from django.utils.translation import gettext as _

from chatapp.claude.blocks import Json, parse_input, to_json
from chatapp.conversations import actions, lifecycle, needs
from chatapp.conversations.actions import Refused, checked_length
from chatapp.models import Run, ToolCall
from chatapp.toolbox import permissions
from tools import forms
from tools.results import Outcome
from tools.schema.inputs import InvalidInput


def approve(user: User, conversation_id: UUID, call_id: int, corrections: Mapping[str, str]) -> None:
    """`corrections` has the text that the user wrote for some of the input's fields."""
    with _waiting(user, conversation_id, call_id) as found:
        if found and found[1].waits_for == "approval":
            run, call = found
            if corrections:
                _correct(run, call, corrections)
            actions.settle(run, call, user, None)


def deny(user: User, conversation_id: UUID, call_id: int, reason: str) -> None:
    with _waiting(user, conversation_id, call_id) as found:
        if found and found[1].need and found[1].waits_for == "answer":
            needs.respond(*found, {"action": "decline"}, "")
        elif found:
            because = f" Their reason: {checked_length(reason).strip()}" if reason.strip() else ""
            denial = Outcome("denied", f"Error: The user denied this call. It was not run.{because}")
            actions.settle(*found, user, denial)


def answer(user: User, conversation_id: UUID, call_id: int, text: str) -> None:
    with _waiting(user, conversation_id, call_id) as found:
        if not text.strip():
            raise Refused(_("The answer is empty."))
        if found and found[1].is_question:
            actions.settle(*found, user, Outcome("success", checked_length(text)))
        elif found and found[1].waits_for == "answer":
            _answer_server(*found, checked_length(text))


def _answer_server(run: Run, call: ToolCall, text: str) -> None:
    question = call.open_question[1]
    try:
        content = forms.content(question, text)
    except InvalidInput as error:
        raise Refused(str(error)) from None
    response = {"action": "accept"} if "url" in question else {"action": "accept", "content": content}
    said = ", ".join(f"{name}: {v if isinstance(v, str) else to_json(v)}" for name, v in content.items())
    needs.respond(run, call, response, said or "✓")


@contextmanager
def _waiting(user: User, conversation_id: UUID, call_id: int) -> Iterator[tuple[Run, ToolCall] | None]:
    with actions.changing_own(user, conversation_id) as conversation:
        run = lifecycle.unfinished_run(conversation)
        call = run and run.tool_calls.filter(pk=call_id, state=ToolCall.State.AWAITING_APPROVAL).first()
        yield (run, call) if run and call else None


def _correct(run: Run, call: ToolCall, corrections: Mapping[str, str]) -> None:
    given = json.loads(call.input)
    corrected = given | {
        name: _value(given, name, checked_length(text)) for name, text in corrections.items()
    }
    try:
        if tool := permissions.for_run(run).tools.get(call.name):
            tool.arguments(corrected)
    except InvalidInput as error:
        raise Refused(str(error)) from None
    if to_json(corrected) != to_json(given):
        call.input, call.origin = to_json(corrected), ToolCall.Origin.EDITED


def _value(given: Json, name: str, text: str) -> object:
    """A field that Claude wrote as a string is edited as plain text, and any other as JSON."""
    if name not in given:
        raise Refused(_("The input has no field “%s”.") % name[:100])
    try:
        if isinstance(given[name], str):
            return text
        return parse_input(to_json({name: json.loads(text)}))[name]
    except (ValueError, RecursionError):
        raise Refused(_('“%s” must be JSON, such as 12, true, null or ["a", "b"].') % name) from None
