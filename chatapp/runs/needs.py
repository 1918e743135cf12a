"""Calls that have begun, and then wait for their user: for a secret, a connection, or a server's question."""

from collections.abc import Collection
from contextlib import suppress

from django.contrib.auth.models import User

from chatapp.claude.blocks import Json
from chatapp.db.changes import changing
from chatapp.models import Conversation, Run, ToolCall
from chatapp.runs import lifecycle, results
from chatapp.toolbox import credentials
from tools.mcp.definitions import CONNECTED, stand_in
from tools.needs import Need

# Those of the last round go with a call that has to wait for a connection between two rounds.
_OF_A_ROUND = ("responses", "request_state")


def wait_for(call: ToolCall, need: Need) -> ToolCall:
    """The caller saves it."""
    carried = ("history", *(_OF_A_ROUND if need["kind"] == "connection" else ()))
    call.need = {key: call.need[key] for key in carried if key in call.need} | need
    call.state, call.progress = ToolCall.State.AWAITING_APPROVAL, ""
    if "live" not in need:
        call.started_at = None
    return call


def pass_if_entered(run: Run, call: ToolCall) -> None:
    """The user may have entered its secrets since the call looked for them. The caller saves it."""
    if call.waits_for == "secret" and _has_secrets(call, credentials.secrets_of(run.conversation.owner)):
        call.state = ToolCall.State.QUEUED


def _has_secrets(call: ToolCall, entered: Collection[str]) -> bool:
    return set(call.need["names"]) <= set(entered)


def respond(run: Run, call: ToolCall, response: Json, said: str) -> None:
    """Store the response to a server's question. With the last one, the call goes on."""
    key, question = call.open_question
    call.need["responses"] = call.need.get("responses", {}) | {key: response}
    entry = {"server": call.need["server"], "question": question["message"], "answer": said}
    call.answers = [*call.answers, entry]
    if len(call.need["responses"]) == len(call.need["questions"]):
        call.state = ToolCall.State.RUNNING if call.is_live else ToolCall.State.QUEUED
    call.save(update_fields=["need", "state"])
    lifecycle.resume(run)


def live_responses(call_ids: Collection[int]) -> dict[str, Json]:
    """By the id of their question."""
    found = ToolCall.objects.filter(pk__in=call_ids).values_list("need", flat=True)
    return {need["live"]: need["responses"][""] for need in found if "live" in need and "responses" in need}


def resume_calls(user: User, secrets: Collection[str] = (), server: str = "") -> None:
    """In all of the user's conversations: they now have these secrets, or have connected to this server."""

    def is_met(call: ToolCall) -> bool:
        if call.waits_for == "secret":
            return _has_secrets(call, secrets)
        return call.waits_for == "connection" and call.need["server"] == server

    own = ToolCall.objects.filter(conversation__in=Conversation.objects.filter(owner=user))
    unfinished = own.filter(state__in=ToolCall.UNFINISHED)
    # A running call may be about to wait. Taking its conversation's lock settles which came first.
    for conversation_id in {c.conversation_id for c in unfinished if is_met(c) or c.state == c.State.RUNNING}:
        with suppress(Conversation.DoesNotExist), changing(conversation_id) as conversation:
            run = lifecycle.unfinished_run(conversation)
            if run and (met := list(filter(is_met, unfinished.filter(run=run)))):
                for call in met:
                    if server and call.name == stand_in(server).definition["name"]:
                        results.record(call, CONNECTED)
                    else:
                        call.state = ToolCall.State.QUEUED
                        call.save(update_fields=["state"])
                lifecycle.resume(run)
