"""An AG-UI request: what it asks us to do. The server owns the history, so only what is new in it counts."""

import base64
import hmac
import mimetypes
import re
import uuid
from typing import TypeVar
from uuid import UUID

from ag_ui import core
from django.http import StreamingHttpResponse
from django.urls import reverse
from ninja.errors import HttpError
from pydantic import BaseModel, Field, ValidationError, field_validator
from pydantic.alias_generators import to_snake

from chatapp.api import acting, ag_ui_events, ag_ui_messages, files
from chatapp.api.following import on
from chatapp.api.schemas import Choices, Decision, NewMessage
from chatapp.api.turns import TurnPath
from chatapp.conf import config
from chatapp.db import thread_pools
from chatapp.db.transactions import writing
from chatapp.errors import OverLimit, Refused
from chatapp.exchange import thread_key
from chatapp.live.frames import Sender
from chatapp.models import ApiToken, Conversation
from chatapp.server import runtime
from chatapp.users import User
from tools.json_values import as_object

M = TypeVar("M", bound=BaseModel)

MOST_VALUES = 100_000  # A client sends the whole history, at about ten for each message.
MOST_ITEMS = 1_000  # In a list or mapping that is gone through, but for `messages`.
MOST_STREAMS = 20  # Of one conversation. Each is worked out for its own client.


class RunAgentInput(core.RunAgentInput):
    """A request to run an agent. Only threadId, runId and messages are required."""

    messages: list[core.Message] = Field(fail_fast=True)

    @field_validator("tools", "context", "resume", "forwarded_props", mode="before")
    @classmethod
    def _is_short(cls, value: object) -> object:
        if isinstance(value, list | dict) and len(value) > MOST_ITEMS:
            raise ValueError(f"it has over {MOST_ITEMS:,} items")
        return value

    @field_validator("messages", mode="before")
    @classmethod
    def _have_short_lists(cls, messages: object) -> object:
        if isinstance(messages, list):
            for message in messages:
                for name, value in as_object(message).items():
                    if isinstance(value, list) and len(value) > MOST_ITEMS:
                        raise ValueError(f"a message's {name} has over {MOST_ITEMS:,} items")
        return messages


async def respond(token: ApiToken, request: core.RunAgentInput) -> StreamingHttpResponse:
    sender = Sender(token.user, _conversation_id(token.user, request.thread_id), None)
    if runtime.current().hub.waiters_on(sender.conversation_id) >= MOST_STREAMS:
        await thread_pools.render(acting.own, sender)  # Another user's is a 404.
        raise OverLimit("Too many requests are waiting for this thread. Try again in a moment.")
    said = {
        _as_uuid(each.id, sender.conversation_id): each for each in request.messages if each.role == "user"
    }
    given = as_object(request.forwarded_props)
    chosen = {to_snake(k): v for k, v in given.items() if to_snake(k) in Choices.model_fields}
    choices = _parsed(Choices, chosen, "forwardedProps")
    # Clients add properties of their own, so an unknown one is reported, and not refused.
    unknown = [f"forwardedProps.{name}" for name in given if to_snake(name) not in (*chosen, "retry")]
    entries = request.resume or []
    resumed = None
    if entries:
        resumed = await on(thread_pools.write, lambda: _resume(sender, entries))
    turn = await _send(sender, *list(said.items())[-1], choices) if said else None
    if resumed and not (turn and turn.path[0] > resumed.path[0]):  # A later message waited behind them.
        turn = resumed
    if given.get("retry") is True:
        turn = await on(thread_pools.write, lambda: acting.go_on(sender, choices))
    turn = turn or await thread_pools.render(_latest, sender)
    ids = {id_: each.id for id_, each in said.items()}
    stream = ag_ui_events.Stream(request, ids, unknown, is_resumed=turn is resumed)
    address = f"{reverse('tooltrail:api:api-root')}conversations/{sender.conversation_id}"
    headers = {"X-Accel-Buffering": "no", "Content-Location": address}
    return StreamingHttpResponse(
        stream.encoded(token, turn), content_type="text/event-stream", headers=headers
    )


async def _send(sender: Sender, id_: UUID, message: core.UserMessage, choices: Choices) -> TurnPath | None:
    if message.id.startswith(ag_ui_messages.IMPORTED):
        return None
    if known := await thread_pools.render(acting.sent, sender, id_):  # Its files needn't be converted again.
        return known
    new = await files.on_own_thread(lambda: _new_message(sender, id_, message, choices))
    try:
        return await on(thread_pools.write, lambda: acting.send(sender, new))
    except Refused as refusal:
        if refusal.field:  # It is named as in the JSON API.
            is_choice = refusal.field in Choices.model_fields
            refusal.field = f"forwardedProps.{refusal.field}" if is_choice else "messages"
        raise


def _latest(sender: Sender) -> TurnPath:
    if not Conversation.objects.filter(pk=sender.conversation_id).exists():
        raise Refused("A new thread needs a message whose role is user.", "messages")
    return acting.latest(sender)


def _conversation_id(user: User, thread_id: str) -> UUID:
    """Two users' "thread-1" are two conversations, and neither user can work out the other's address."""
    if not thread_id:
        raise Refused("It is empty.", "threadId")
    own = hmac.digest(bytes.fromhex(thread_key.current()), str(user.pk).encode(), "sha1")
    return _as_uuid(thread_id, UUID(bytes=own[:16]))


def _as_uuid(name: str, namespace: UUID) -> UUID:
    try:
        return UUID(name)
    except ValueError:
        return uuid.uuid5(namespace, name)


def _parsed(model: type[M], value: object, field: str) -> M:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        fault = error.errors()[0]
        raise Refused(fault["msg"], ".".join([field, *map(str, fault["loc"][:1])])) from None


def _resume(sender: Sender, entries: list[core.ResumeEntry]) -> TurnPath:
    """All of the decisions are stored, or none."""
    decisions = [_numbered(each.interrupt_id, _decision(each)) for each in entries]
    try:
        with writing():
            return [acting.decide(sender, id_, decision) for id_, decision in decisions][-1]
    except HttpError as error:
        raise Refused(str(error), "resume.interruptId") from None
    except Refused as refusal:
        raise Refused(str(refusal), "resume.payload") from None


def _numbered(interrupt_id: str, decision: Decision) -> tuple[str, Decision]:
    """An interrupt's id is a toolUseId, and after a # perhaps its `asks.number`."""
    if found := re.fullmatch(r"(.+)#([0-9]{1,6})", interrupt_id):
        return found[1], decision.model_copy(update={"number": int(found[2])})
    return interrupt_id, decision


def _decision(entry: core.ResumeEntry) -> Decision:
    if entry.status == "cancelled":
        return Decision(approve=False)
    payload = entry.payload
    if isinstance(payload, bool | str):
        payload = {"approve" if isinstance(payload, bool) else "answer": payload}
    elif isinstance(payload, dict):  # AG-UI's own examples say "approved".
        payload = {"approve" if name == "approved" else name: value for name, value in payload.items()}
    return _parsed(Decision, payload, "resume.payload")


def _new_message(sender: Sender, id_: UUID, message: core.UserMessage, choices: Choices) -> NewMessage:
    parts = message.content
    if isinstance(parts, str):
        parts = [core.TextPart(text=parts)]
    texts = [each.text for each in parts if isinstance(each, core.TextPart)]
    attached = [each for each in parts if not isinstance(each, core.TextPart)]
    limit = config().max_attachments
    if len(attached) > limit:  # Before any is converted or stored.
        raise Refused(
            f"A message can have {limit} attachments at most (TOOLTRAIL_MAX_ATTACHMENTS).", "messages"
        )
    tickets = [_attach(sender, each, choices.model or "") for each in attached]
    return NewMessage(id=id_, text="\n\n".join(texts), attachments=tickets, **choices.model_dump())


def _attach(
    sender: Sender, part: core.ImagePart | core.AudioPart | core.VideoPart | core.DocumentPart, model: str
) -> str:
    field = "messages.content.source"
    if not isinstance(part.source, core.DataSource):
        raise Refused("Tooltrail fetches no file. Send it as data.", field)
    try:
        data = base64.b64decode("".join(part.source.value.split()), validate=True)
    except ValueError:
        raise Refused("Its value must be base64.", field) from None
    metadata = as_object(part.metadata)
    name = metadata.get("filename")
    name = name or f"{part.type}{mimetypes.guess_extension(part.source.mime_type) or ''}"
    return files.attach(sender, data, str(name), model, field, str(metadata.get("encoding") or "")).ticket
