"""Conversations and assistants, as the JSON API lists and shows them."""

from typing import Literal

from chatapp.api import acting, schemas, turns
from chatapp.claude import media
from chatapp.db.transactions import snapshot
from chatapp.live import citations
from chatapp.live.frames import Sender
from chatapp.models import Assistant, Message, Run
from chatapp.render.transcript import entries
from chatapp.render.viewer import Viewer, owner_of
from chatapp.runs import lifecycle
from chatapp.toolbox.options import models_for
from chatapp.users import User


def listing(user: User, limit: int, offset: int) -> schemas.Listing:
    begun = user.tooltrail_conversations.filter(parent=None).exclude(leaf=None).order_by("-updated_at", "pk")
    rows = list(begun.values("id", "title", "updated_at")[offset : offset + limit + 1])
    return schemas.Listing(
        conversations=[schemas.Listed(**row) for row in rows[:limit]],
        next_offset=offset + limit if rows[limit:] else None,
    )


@snapshot()
def transcript(sender: Sender) -> schemas.Transcript:
    conversation = acting.own(sender)
    run = lifecycle.unfinished_run(conversation)
    viewer = owner_of(conversation)
    shown = entries.load(conversation.branch(), viewer, is_running=bool(run))
    return schemas.Transcript(
        id=conversation.pk,
        title=conversation.title,
        updated_at=conversation.updated_at,
        state=_state_of(run),
        messages=[
            _said(each, viewer)
            for each in shown
            if turns.is_reply(each) or each.message.kind == Message.Kind.USER
        ],
    )


def _said(entry: entries.Entry, viewer: Viewer) -> schemas.Said:
    message = entry.message
    return schemas.Said(
        role="user" if message.kind == Message.Kind.USER else "assistant",
        id=message.client_id,
        text=message.text,
        sources=citations.of([message], viewer),
        attachments=[source["name"] for source in media.sources_in(message.blocks)],
        calls=turns.tree_of(entry, viewer),
        scripted=message.is_scripted,
    )


def assistants() -> list[schemas.Offered]:
    return [
        schemas.Offered(id=id_, name=each.name, models=list(models_for(each)))
        for id_, each in Assistant.offered().items()
    ]


def _state_of(unfinished: Run | None) -> Literal["idle", "running", "waiting"]:
    if unfinished is None:
        return "idle"
    if unfinished.state == Run.State.WAITING:
        return "waiting"
    return "running"
