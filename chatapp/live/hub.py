"""The tabs and the waiting requests of this process, and the way from a run's events to them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import assert_never
from uuid import UUID

from django.db import Error

from chatapp.db import events, thread_pools
from chatapp.live.feed import Feed
from chatapp.live.follower import Follower, Waiter
from chatapp.live.inboxes import Inboxes
from chatapp.live.logins import still_valid
from chatapp.live.tab import SIGNED_OUT, Tab
from chatapp.models import Conversation
from chatapp.runs.supervisor import spawn
from chatapp.users import UserId

logger = logging.getLogger(__name__)

WATCH_SECONDS = 2


class Hub:
    def __init__(self) -> None:
        self._followers: dict[UUID, Follower] = {}
        self._feeds: dict[tuple[UUID, UserId, str, bool], tuple[Feed, asyncio.Task[None]]] = {}
        self._streams: dict[UUID, events.Streamed] = {}
        self._drafting: set[Feed] = set()
        self._waiters: set[Waiter] = set()
        self._inboxes = Inboxes()

    @asynccontextmanager
    async def feeding(self, tab: Tab) -> AsyncIterator[None]:
        follower = self._follower(tab.conversation_id)
        key = tab.conversation_id, tab.login.user_id, tab.language, tab.in_panel
        if key not in self._feeds:
            feed = Feed(follower, tab, self._drafting)
            follower.readers.add(feed.nudged)
            self._feeds[key] = feed, spawn(feed.run())
        feed, task = self._feeds[key]
        tab.failed_writes = follower.failed_writes
        feed.tabs.add(tab)
        feed.nudged.set()
        try:
            yield
        finally:
            feed.tabs.remove(tab)
            if not feed.tabs:
                del self._feeds[key]
                self._drafting.discard(feed)
                self._leave(follower, feed.nudged)
                task.cancel()
                await asyncio.wait([task])

    @contextmanager
    def waiting(self, waiter: Waiter) -> Iterator[Follower]:
        follower = self._follower(waiter.conversation_id)
        follower.readers.add(waiter.nudged)
        self._waiters.add(waiter)
        try:
            yield follower
        finally:
            self._waiters.remove(waiter)
            self._leave(follower, waiter.nudged)

    def waiters_on(self, conversation_id: UUID) -> int:
        return sum(each.conversation_id == conversation_id for each in self._waiters)

    def _follower(self, id_: UUID) -> Follower:
        return self._followers.setdefault(id_, Follower(id_, self._streams.get(id_)))

    def _leave(self, follower: Follower, reader: asyncio.Event) -> None:
        follower.readers.remove(reader)
        if not follower.readers:
            del self._followers[follower.conversation_id]

    def open_messages(self) -> dict[int, UUID]:
        """The responses in flight that tabs and requests here show, with their conversations."""
        shown = {
            each.draft.message_id: each.follower.conversation_id for each in self._drafting if each.draft
        }
        return shown | {
            each.open_message: each.conversation_id for each in self._waiters if each.open_message
        }

    def hear(self, event: events.Event) -> None:
        id_ = event.conversation_id
        match event:
            case events.Woken():
                return
            case events.Streamed():
                self._streams[id_] = event
            case events.StreamEnded():
                if id_ in self._streams and self._streams[id_].message_id == event.message_id:
                    del self._streams[id_]
            case events.Changed() | events.WriteFailed():
                pass
            case _:
                assert_never(event)
        if follower := self._followers.get(id_):
            follower.hear(event, self._streams.get(id_))

    async def watch(self) -> None:
        """Check the tabs against the database, for changes that no event in this process announces."""
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            tabs = [tab for feed, _task in self._feeds.values() for tab in feed.tabs]
            waiters = list(self._waiters)
            for tab in tabs:
                tab.keep_alive()
            try:
                valid = await thread_pools.read(
                    still_valid, {each.login for each in tabs} | {each.login for each in waiters}
                )
                revisions = await thread_pools.read(_revisions, list(self._followers))
                approvers = await thread_pools.read(self._inboxes.changed) if tabs else set()
            except Error as error:
                logger.error("Sockets can't be checked: %s", error)
                continue
            for tab in tabs:
                if tab.login not in valid:
                    tab.close(SIGNED_OUT)
                elif tab.changes is None or tab.revision != revisions.get(tab.conversation_id, 0):
                    self.hear(events.Changed(tab.conversation_id))
                if tab.login.user_id in approvers and tab.replied_until is None:  # Only our page shows them.
                    tab.put({"type": "approvals"})
            behind = {  # Each finds out for itself what is wrong.
                waiter.conversation_id
                for waiter in waiters
                if waiter.login not in valid or waiter.revision != revisions.get(waiter.conversation_id)
            }
            for conversation_id in behind:
                self.hear(events.Changed(conversation_id))


def _revisions(conversation_ids: list[UUID]) -> dict[UUID, int]:
    return dict(Conversation.objects.filter(pk__in=conversation_ids).values_list("pk", "revision"))
