"""What runs tell the rest of the process. Events only point at state, so a missed one loses nothing."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from uuid import UUID

from django.db import transaction

from chatapp.claude.stream import Response


@dataclass(frozen=True)
class Changed:
    """The conversation has a new revision in the database."""

    conversation_id: UUID
    is_at_rest: bool = False  # Its run has ended, sleeps or waits, so no further change is about to follow.


@dataclass(frozen=True)
class Woken:
    """A person did something that the run's owner must look at, or the run needs an owner."""

    conversation_id: UUID


@dataclass(frozen=True)
class Streamed:
    """The response in flight has grown."""

    conversation_id: UUID
    message_id: int
    response: Response


@dataclass(frozen=True)
class StreamEnded:
    conversation_id: UUID
    message_id: int


@dataclass(frozen=True)
class WriteFailed:
    """The run can't store its progress, so no revision can say so."""

    conversation_id: UUID


Event = Changed | Woken | Streamed | StreamEnded | WriteFailed
Listener = Callable[[Event], None]

_listeners: dict[Listener, asyncio.AbstractEventLoop] = {}


def subscribe(listener: Listener) -> None:
    _listeners[listener] = asyncio.get_running_loop()


def unsubscribe(listener: Listener) -> None:
    del _listeners[listener]


def publish(event: Event) -> None:
    """Call from the event loop."""
    for listener in _listeners:
        listener(event)


def publish_on_commit(event: Event) -> None:
    """Call from any thread."""

    def hand_over() -> None:
        for listener, loop in list(_listeners.items()):
            loop.call_soon_threadsafe(listener, event)

    transaction.on_commit(hand_over)
