"""Following a conversation: knowing when there is news of it. Nothing here knows HTML."""

import asyncio
import contextlib
from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from chatapp.db import events
from chatapp.live import calls, citations
from chatapp.live.logins import Login
from chatapp.live.outgoing import Done, Waiting
from chatapp.models import Ending, Message, Run
from chatapp.render.viewer import Viewer


class Follower:
    """It keeps no queue, only counts. A reader compares them with those that it last saw."""

    def __init__(self, conversation_id: UUID, streamed: events.Streamed | None) -> None:
        self.conversation_id = conversation_id
        self.streamed = streamed  # The response in flight.
        self.changes = 0
        self.failed_writes = 0
        self._at_rest = asyncio.Event()
        self.readers: set[asyncio.Event] = set()  # Each is set whenever there is news.
        self.loads: dict[Hashable, asyncio.Future[Any]] = {}  # Begun since the last change, for waiters.

    def hear(self, event: events.Event, streamed: events.Streamed | None) -> None:
        self.streamed = streamed
        if isinstance(event, events.Changed):
            self.changes += 1
            self.loads.clear()
            if event.is_at_rest:
                self._at_rest.set()
            else:
                self._at_rest.clear()
        if isinstance(event, events.WriteFailed):
            self.failed_writes += 1
        for reader in self.readers:
            reader.set()

    async def gather_news(self, seconds: float) -> None:
        """Wait for more, so that one load serves it all. Nobody waits once the run has come to rest."""
        if seconds > 0:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._at_rest.wait()


@dataclass(eq=False)
class Waiter:
    """A request to the API that waits for news."""

    conversation_id: UUID
    login: Login
    revision: int = 0  # The last that it loaded.
    open_message: int | None = None  # The response in flight, if it streams one.
    nudged: asyncio.Event = field(default_factory=asyncio.Event)


def replies(conversation_id: UUID, after: datetime, viewer: Viewer) -> list[tuple[datetime, Done]]:
    """The runs that have ended or fallen asleep since then: when each did, and its reply so far."""
    found = []
    is_new = Q(ended_at__gt=after) | Q(ended_at=None, slept_at__gt=after)
    for run in Run.objects.filter(is_new, conversation=conversation_id):
        ending = Ending(run.state, run.reason) if run.ended_at else run.ending
        if ending is None:  # It has woken again.
            continue
        responses = Message.objects.filter(model_call__run=run, state=Message.State.DONE)
        responses = responses.filter(kind=Message.Kind.ASSISTANT).order_by("pk")
        text = "\n\n".join(message.text for message in responses if message.text.strip())
        reply = Done(
            type="done" if run.ended_at else "asleep",
            state=ending.state,
            reason=ending.reason,
            text=text,
            answers=_answered_by(run),
        )
        if sources := citations.of(responses, viewer):
            reply["sources"] = [each.model_dump() for each in sources]
        if run.state == Run.State.STOPPED:
            during = Q(created_at__range=(run.started_at, run.ended_at), conversation=conversation_id)
            unsent = Message.objects.filter(
                during, state__in=(Message.State.RETURNED, Message.State.DISCARDED)
            )
            reply["returned"] = _client_ids(unsent.order_by("pk"))
        found.append((run.ended_at or run.slept_at or after, reply))
    return sorted(found, key=lambda each: each[0])


def waiting(conversation_id: UUID, viewer: Viewer) -> Waiting | None:
    run = Run.objects.filter(conversation=conversation_id, state=Run.State.WAITING).first()
    if run is None:
        return None
    asking = [{"call": pk, **call.model_dump()} for pk, call in calls.waiting(run, viewer).items()]
    return Waiting(type="waiting", answers=_answered_by(run), calls=asking)


def _answered_by(run: Run) -> list[str]:
    """The message that began the run, and those that joined it while it slept."""
    depths = [*run.model_calls.values_list("leaf__depth", flat=True), run.head.depth if run.head else 0]
    return _client_ids(run.branch.messages(from_depth=min(depths)))


def _client_ids(messages: QuerySet[Message]) -> list[str]:
    return [str(id_) for id_ in messages.values_list("client_id", flat=True) if id_]
