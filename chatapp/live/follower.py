"""Following a conversation: knowing when there is news of it. Nothing here knows HTML."""

import asyncio
from datetime import datetime
from uuid import UUID

from django.db.models import Q

from chatapp.db import events
from chatapp.live.outgoing import Done
from chatapp.models import Message, Run


class Follower:
    """It keeps no queue, only counts. A reader compares them with those that it last saw."""

    def __init__(self, conversation_id: UUID, streamed: events.Streamed | None) -> None:
        self.conversation_id = conversation_id
        self.streamed = streamed  # The response in flight.
        self.changes = self.failed_writes = 0
        self.readers: set[asyncio.Event] = set()  # Each is set whenever there is news.

    def hear(self, event: events.Event, streamed: events.Streamed | None) -> None:
        self.streamed = streamed
        self.changes += isinstance(event, events.Changed)
        self.failed_writes += isinstance(event, events.WriteFailed)
        for reader in self.readers:
            reader.set()


def replies(conversation_id: UUID, after: datetime) -> list[tuple[datetime, Done]]:
    """The runs that have ended or fallen asleep since then: when each did, and its reply so far."""
    found = []
    is_new = Q(ended_at__gt=after) | Q(ended_at=None, slept_at__gt=after) & ~Q(sleeps_as="")
    for run in Run.objects.filter(is_new, conversation=conversation_id):
        responses = Message.objects.filter(model_call__run=run, state=Message.State.DONE).order_by("pk")
        text = "\n\n".join(message.text for message in responses if message.text.strip())
        reply = Done(
            type="done" if run.ended_at else "asleep",
            state=run.sleeps_as or run.state,
            reason=run.reason,
            text=text,
        )
        found.append((run.ended_at or run.slept_at or after, reply))
    return sorted(found, key=lambda each: each[0])
