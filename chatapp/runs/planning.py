"""Deciding what the next request holds, and what it must leave out."""

from dataclasses import asdict, dataclass
from itertools import takewhile

from chatapp.claude import request
from chatapp.claude.blocks import CALLS, Json
from chatapp.claude.failures import Cause
from chatapp.claude.history import Omissions
from chatapp.models import Conversation, Message, ModelCall, Prompt


@dataclass(frozen=True)
class Plan:
    call: ModelCall  # Not saved yet.
    body: Json
    depths: list[int]  # Of each message in the body.
    taken_ids: set[str]
    changed_ids: list[int]  # Messages that show differently once this is sent.


def plan(conversation: Conversation, prompt: Prompt, parameters: Json) -> Plan:
    branch = list(conversation.branch())
    previous = ModelCall.objects.all().latest_on(branch)
    omissions = asdict(_omissions(branch, prompt, previous) if previous else Omissions())
    call = ModelCall(conversation=conversation, leaf=branch[-1], prompt=prompt, omissions=omissions)
    call.model, call.parameters = parameters["model"], parameters
    turns = call.turns(branch)
    body = call.body(turns)
    call.body_hash = request.digest(body)
    taken_ids = {block["id"] for message in branch for block in message.blocks if block["type"] in CALLS}
    newly_refused = set(omissions["refused"]) - set(previous.omissions.get("refused", ()) if previous else ())
    changed = [branch[depth].pk for depth in newly_refused]
    if branch[-1].kind == Message.Kind.RESULTS:
        changed.append(branch[-1].pk)
    return Plan(call, body, [turn.depth for turn in turns], taken_ids, changed)


def _omissions(branch: list[Message], prompt: Prompt, previous: ModelCall) -> Omissions:
    leaf = branch[-1].depth
    omissions = Omissions(**previous.omissions)
    if previous.prompt_id != prompt.hash:  # Thinking is signed over the prompt and the tools.
        omissions = omissions.without_thinking(0, leaf)
    if previous.failure == Cause.SIGNATURE:
        omissions = omissions.without_thinking(previous.blamed_depth or 0, leaf)
    moved_on = previous.leaf_id != branch[-1].pk  # Retry, by contrast, sends the same again.
    if previous.failure in (Cause.REFUSED, Cause.TOO_LONG) and moved_on:
        omissions = omissions.without_messages(_culprits(branch, previous, omissions), leaf)
    return omissions


def _culprits(branch: list[Message], refused: ModelCall, omissions: Omissions) -> list[int]:
    """The messages most likely to have got a request refused."""
    if refused.blamed_depth is not None and refused.blamed_depth not in omissions.refused:
        return [refused.blamed_depth]
    sent = [message for message in reversed(branch[: refused.leaf.depth + 1]) if message.sent_blocks]
    unanswered = [message.depth for message in takewhile(lambda message: message.role == "user", sent)]
    refused_twice = refused.failure == Cause.REFUSED and set(unanswered) & set(omissions.refused)
    if refused_twice or not unanswered:  # Then the response before them is the suspect.
        return [message.depth for message in sent[: len(unanswered) + 1]]
    return unanswered
