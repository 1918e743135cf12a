"""The fan-out: from a run's events to the feeds of this process, on one shared tick."""

import asyncio
from collections import defaultdict
from uuid import UUID

from chatapp.live.feed import Feed
from chatapp.runs import events

# A delta only marks its conversation. Rendering and sending happen at most this often.
TICK_SECONDS = 0.05


class Hub:
    def __init__(self) -> None:
        self._feeds: dict[UUID, set[Feed]] = defaultdict(set)
        self._streams: dict[UUID, events.Streamed] = {}
        self._drafting: set[Feed] = set()
        self._marked: set[UUID] = set()
        events.subscribe(self._on_event)

    def join(self, feed: Feed) -> None:
        self._feeds[feed.conversation_id].add(feed)
        feed.streamed, feed.drafting = self._streams.get(feed.conversation_id), self._drafting

    def leave(self, feed: Feed) -> None:
        feeds = self._feeds[feed.conversation_id]
        feeds.discard(feed)
        self._drafting.discard(feed)
        if not feeds:
            del self._feeds[feed.conversation_id]

    def open_messages(self) -> dict[int, UUID]:
        """The responses in flight that tabs here show, with their conversations."""
        return {feed.draft.message_id: feed.conversation_id for feed in self._drafting if feed.draft}

    def _on_event(self, event: events.Event) -> None:
        conversation_id = event.conversation_id
        match event:
            case events.Streamed():
                self._streams[conversation_id] = event
            case events.StreamEnded():
                if (ended := self._streams.get(conversation_id)) and ended.message_id == event.message_id:
                    del self._streams[conversation_id]
            case events.Changed():
                for feed in self._feeds.get(conversation_id, ()):
                    feed.is_stale = True
            case events.WriteFailed():
                for feed in self._feeds.get(conversation_id, ()):
                    feed.write_failed = True
        if not self._marked:
            asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick)
        self._marked.add(conversation_id)

    def _tick(self) -> None:
        marked, self._marked = self._marked, set()
        for conversation_id in marked:
            for feed in self._feeds.get(conversation_id, ()):
                feed.streamed = self._streams.get(conversation_id)
                feed.nudged.set()
