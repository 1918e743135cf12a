"""What a person decides about a call that waits for them. Only the first decision counts."""

import json
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from uuid import UUID

from django.contrib.auth.models import User
from django.utils import timezone
from django.utils.text import normalize_newlines
from django.utils.translation import gettext as _

from chatapp.claude.blocks import parse_input, short_id, to_json
from chatapp.conversations import unfit_input
from chatapp.conversations.limits import checked_length
from chatapp.db.changes import changing_own
from chatapp.errors import Refused
from chatapp.models import Run, ToolCall
from chatapp.runs import endings, lifecycle, needs, results
from chatapp.toolbox import permissions
from tools import forms
from tools.results import Outcome
from tools.schema.inputs import InvalidInput
from tools.text import shorten


def approve(user: User, conversation_id: UUID, call_id: int) -> None:
    """Run the call with its stored input."""
    with _waiting(user, conversation_id, call_id) as found:
        if found and found[1].waits_for == "approval":
            _settle(*found, user, None)


def approve_shown(user: User, conversation_id: UUID, cards: Mapping[int, Mapping[str, str]]) -> None:
    """Run each call with the input that its card showed, or else run none.

    `cards` has, by call, the text of every field of the input. The user may have corrected some.
    """
    with changing_own(user, conversation_id) as conversation:
        run = lifecycle.unfinished_run(conversation)
        calls = conversation.tool_calls.filter(pk__in=cards).order_by("pk")
        if len(calls) < len(cards):
            raise Refused(_("That call is not this conversation's. Reload the page."))
        for call in calls:
            try:
                if run is None or call.waits_for != "approval":
                    raise Refused(_("It no longer waits for approval."))
                _take_input(run, call, cards[call.pk])
            except Refused as refusal:
                words = _("Nothing was approved. %(tool)s %(id)s: %(why)s")
                named = {"tool": call.name, "id": short_id(call.tool_use_id), "why": refusal}
                raise Refused(words % named) from None
            _settle(run, call, user, None)


def deny(user: User, conversation_id: UUID, call_id: int, reason: str) -> None:
    with _waiting(user, conversation_id, call_id) as found:
        if found and found[1].need and found[1].waits_for == "answer":
            needs.respond(*found, {"action": "decline"}, "")
        elif found:
            _settle(*found, user, endings.denied(checked_length(reason).strip()))


def answer(user: User, conversation_id: UUID, call_id: int, text: str) -> None:
    with _waiting(user, conversation_id, call_id) as found:
        if not text.strip():
            raise Refused(_("The answer is empty."))
        if found and found[1].is_question:
            _settle(*found, user, Outcome("success", checked_length(text)))
        elif found and found[1].waits_for == "answer":
            _answer_server(*found, checked_length(text))


def by_message(run: Run, text: str, decides: Container[int] | None) -> None:
    """A message answers or denies the waiting calls whose ids are in `decides`, or all if that is None."""
    for call in run.tool_calls.filter(state=ToolCall.State.AWAITING_APPROVAL):
        if decides is not None and call.pk not in decides:
            continue
        if call.need and call.waits_for == "answer":  # A message is for Claude, and not for a server.
            while call.waits_for:
                needs.respond(run, call, {"action": "decline"}, "")
            continue
        if call.is_question:
            outcome = Outcome("success", f"The user answered with a message: {shorten(text, 500)}")
        else:
            outcome = endings.denied_by_message(shorten(text, 500))
        _settle(run, call, run.conversation.owner, outcome)


def _settle(run: Run, call: ToolCall, user: User, outcome: Outcome | None) -> None:
    """End a call that waited for this user. With no outcome, it is approved and may run."""
    call.decided_by, call.decided_at = user.get_username(), timezone.now()
    if outcome:
        results.record(call, outcome)
    else:
        call.state = ToolCall.State.QUEUED
        call.save()
    lifecycle.resume(run)


def _answer_server(run: Run, call: ToolCall, text: str) -> None:
    question = call.open_question[1]
    try:
        content = forms.content(question, text)
    except InvalidInput as error:
        raise Refused(unfit_input.explain(error)) from None
    response = {"action": "accept"} if "url" in question else {"action": "accept", "content": content}
    said = ", ".join(f"{name}: {v if isinstance(v, str) else to_json(v)}" for name, v in content.items())
    needs.respond(run, call, response, said or "✓")


@contextmanager
def _waiting(user: User, conversation_id: UUID, call_id: int) -> Iterator[tuple[Run, ToolCall] | None]:
    with changing_own(user, conversation_id) as conversation:
        run = lifecycle.unfinished_run(conversation)
        call = run and run.tool_calls.filter(pk=call_id, state=ToolCall.State.AWAITING_APPROVAL).first()
        yield (run, call) if run and call else None


def _take_input(run: Run, call: ToolCall, texts: Mapping[str, str]) -> None:
    stored = parse_input(call.input)
    if texts.keys() != stored.keys():
        raise Refused(_("Its card doesn't show its input. Reload the page."))
    shown = {name: _value(name, value, texts[name]) for name, value in stored.items()}
    if to_json(shown) == to_json(stored):
        return
    call.input, call.origin = to_json(shown), ToolCall.Origin.EDITED
    tool = permissions.for_run(run).tools.get(call.name)
    try:
        if tool:
            tool.arguments(shown)
    except InvalidInput as error:
        raise Refused(unfit_input.explain(error)) from None


def _value(name: str, stored: object, text: str) -> object:
    """A field that Claude wrote as a string is edited as plain text, and any other as JSON."""
    if isinstance(stored, str):
        is_untouched = text == normalize_newlines(stored)  # A browser's box has only one kind of line break.
        return stored if is_untouched else checked_length(text)
    try:
        return parse_input(to_json({name: json.loads(text)}))[name]
    except (ValueError, RecursionError):
        raise Refused(_('“%s” must be JSON, such as 12, true, null or ["a", "b"].') % name) from None
