"""Bringing tabs up to date: all those that one user has on one conversation, in one language and one form.

A feed keeps no queue. It renders what is true now, once for each revision that a tab is at, and sends
each tab the difference. So joining, reconnecting and reading slowly are all the same case.
"""

import asyncio
import logging
import time
from dataclasses import dataclass
from datetime import datetime

from django.db import InterfaceError, OperationalError
from django.db.models import Exists, OuterRef
from django.utils import translation

from chatapp.claude.blocks import Json
from chatapp.db import thread_pools
from chatapp.db.transactions import snapshot
from chatapp.live import edits
from chatapp.live.follower import Follower, replies, waiting
from chatapp.live.outgoing import Done, Update, Waiting
from chatapp.live.tab import BROKEN, GONE, Tab
from chatapp.models import AssistantUse, Conversation, DeletedConversation
from chatapp.render import transcript
from chatapp.render.transcript import links
from chatapp.render.transcript.draft import Draft
from chatapp.render.viewer import owner_of

logger = logging.getLogger(__name__)

BATCH_SECONDS = 0.05  # However many deltas come, tabs are updated at most this often.
GATHER_SECONDS = 0.03  # Stored changes come in bursts, such as a response's calls and their results.
# An update that is slow, or has many tabs, is followed by a longer pause, in which the runs can work.
SECONDS_FOR_EACH_TAB = 0.003
PAUSE_FACTOR = 4
LONGEST_PAUSE_SECONDS = 0.4

_HIDING = AssistantUse.objects.filter(conversation=OuterRef("pk"), assistant__shows_details=False)
_CONVERSATIONS = Conversation.objects.annotate(uses_hiding_assistant=Exists(_HIDING))

# The edits between two lists of parts, by the lists' ids. Tabs that keep up share their lists.
_Differences = dict[tuple[int, int], list[Json]]


@dataclass(frozen=True)
class _Loaded:
    """One moment of the conversation, as the tabs need it."""

    title: str
    since: dict[int, transcript.Transcript]  # By a tab's revision. A tab with no entry is closed as gone.
    replies: dict[Tab, list[tuple[datetime, Done]]]
    waiting: Waiting | None = None


class Feed:
    def __init__(self, follower: Follower, first: Tab, drafting: set["Feed"]) -> None:
        """The feed is in `drafting` for as long as it shows a response in flight."""
        self.follower = follower
        self._user_id = first.login.user_id
        self._language = first.language
        self._in_panel = first.in_panel
        self._drafting = drafting
        self.tabs: set[Tab] = set()
        self.nudged = asyncio.Event()
        self.draft: Draft | None = None
        self._revision = 0

    async def run(self) -> None:
        translation.activate(self._language)
        next_at = 0.0
        while await self.nudged.wait():
            pause = next_at - time.monotonic()
            if any(tab.changes not in (None, self.follower.changes) for tab in self.tabs):
                pause = max(pause, GATHER_SECONDS)
            await self.follower.gather_news(pause)
            self.nudged.clear()
            began_at = time.monotonic()
            is_joined = any(tab.changes is None for tab in self.tabs)
            try:
                await self._update()
            except Exception:  # The pages reconnect, and catch up.
                logger.exception("conversation=%s can't be shown", self.follower.conversation_id)
                for tab in self.tabs:
                    tab.close(BROKEN)
            if not is_joined:  # A tab's first load is slow for another reason, and delays nothing.
                for_its_time = min(PAUSE_FACTOR * (time.monotonic() - began_at), LONGEST_PAUSE_SECONDS)
                next_at = began_at + max(BATCH_SECONDS, for_its_time, SECONDS_FOR_EACH_TAB * len(self.tabs))

    async def _update(self) -> None:
        changes = self.follower.changes
        ready = [tab for tab in self.tabs if tab.is_ready]
        loaded = None
        for tab in self.tabs.difference(ready):
            tab.when_ready = self.nudged
        if any((tab.changes, tab.revision) != (changes, self._revision) for tab in ready):
            try:
                loaded = await thread_pools.render(self._load, ready)
            except (OperationalError, InterfaceError):  # The hub's watch nudges us once the database is back.
                for tab in ready:
                    tab.changes = None
                    _report_failure(tab)
                return
            self._follow(loaded)
        drafted = await self._drafted() if ready else {}
        differences: _Differences = {}
        for tab in ready:
            self._update_tab(tab, changes, loaded, drafted, differences)

    @snapshot()
    def _load(self, tabs: list[Tab]) -> _Loaded:
        conversation = _CONVERSATIONS.filter(pk=self.follower.conversation_id).first()
        if conversation is None:
            if DeletedConversation.objects.filter(pk=self.follower.conversation_id).exists():
                return _Loaded("", {}, {})
            return _Loaded("", {0: transcript.Transcript()}, {})  # The tab waits for its first message.
        if conversation.owner_id != self._user_id or conversation.is_hidden_from_owner:
            return _Loaded("", {}, {})
        viewer = owner_of(conversation, self._in_panel)
        with translation.override(self._language):
            since = {  # A tab is ahead of the database only if a backup was restored.
                at: transcript.render(conversation, viewer, at if at <= conversation.revision else 0)
                for at in {tab.revision for tab in tabs}
            }
        ended = {
            tab: replies(conversation.pk, tab.replied_until, viewer) for tab in tabs if tab.replied_until
        }
        return _Loaded(conversation.title, since, ended, waiting(conversation.pk, viewer) if ended else None)

    def _follow(self, loaded: _Loaded) -> None:
        """Keep a draft of the response in flight, if there is one."""
        stored = next(iter(loaded.since.values()), transcript.Transcript())
        self._revision = stored.revision
        entry = stored.streaming
        if entry is None:
            self.draft = None
            self._drafting.discard(self)
            return
        if self.draft is None or (self.draft.message_id, self.draft.viewer) != (
            entry.message.pk,
            stored.viewer,
        ):
            self.draft = Draft(entry, stored.viewer)
        self.draft.show_calls(entry)
        self._drafting.add(self)

    async def _drafted(self) -> dict[str, list[str]]:
        draft = self.draft
        streamed = self.follower.streamed
        if not (draft and streamed and streamed.message_id == draft.message_id):
            return {}
        draft.catch_up(streamed.response)
        parts = await asyncio.to_thread(draft.render) if draft.is_slow else draft.render()
        return {links.item_id(draft.message_id): parts}

    def _update_tab(
        self,
        tab: Tab,
        changes: int,
        loaded: _Loaded | None,
        drafted: dict[str, list[str]],
        differences: _Differences,
    ) -> None:
        if loaded and tab.revision not in loaded.since:
            tab.close(GONE)
            return
        frame: Update = {"type": "update", "items": []}
        items: dict[str, list[str]] = {}
        if loaded and (tab.changes, tab.revision) != (changes, self._revision):
            stored = loaded.since[tab.revision]
            tab.changes = changes
            tab.revision = stored.revision
            frame = _frame_for(stored, loaded.title)
            items = dict(stored.items)
            if stored.is_whole:
                tab.shown = {}
            elif self.draft and links.item_id(self.draft.message_id) in tab.shown:
                del items[links.item_id(self.draft.message_id)]  # The tab is already past this checkpoint.
        items |= drafted
        frame["items"] = _changes_to(tab.shown, items, differences)
        tab.shown = {} if frame.get("state") == "idle" else tab.shown | items
        if frame["items"] or "revision" in frame:
            tab.put(frame)
        if loaded and tab.replied_until:
            _tell_program(tab, loaded)
        if tab.failed_writes != self.follower.failed_writes:
            tab.failed_writes = self.follower.failed_writes
            _report_failure(tab)


def _frame_for(stored: transcript.Transcript, title: str) -> Update:
    frame: Update = {
        "type": "update",
        "items": [],
        "revision": stored.revision,
        "state": stored.state,
        "title": title,
        "usage": stored.usage.brief,
        "context": stored.context,
        "progress": stored.progress,
        "inspects": stored.viewer.inspects,
        "now": time.time() * 1000,
    }
    if stored.is_whole:
        frame["whole"] = True
    return frame


def _changes_to(shown: dict[str, list[str]], items: dict[str, list[str]], known: _Differences) -> list[Json]:
    changed: list[Json] = []
    for id_, parts in items.items():
        if id_ not in shown:
            changed.append({"id": id_, "parts": parts})
            continue
        pair = id(shown[id_]), id(parts)
        if pair not in known:
            known[pair] = edits.between(shown[id_], parts)
        if known[pair]:
            changed.append({"id": id_, "edits": known[pair]})
    return changed


def _tell_program(tab: Tab, loaded: _Loaded) -> None:
    """A client that isn't our page also gets each reply as text, and what waits for its decision."""
    for ended_at, reply in loaded.replies.get(tab, []):
        tab.replied_until = ended_at
        tab.put(reply)
    if tab.waiting != loaded.waiting:
        tab.waiting = loaded.waiting
        if tab.waiting:
            tab.put(tab.waiting)


def _report_failure(tab: Tab) -> None:
    message = translation.gettext("The database can't be written to. Tooltrail keeps trying.")
    tab.put({"type": "error", "message": message, "passing": True})
