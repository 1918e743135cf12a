"""Bringing tabs up to date: all those that one user has on one conversation, in one language.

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
from chatapp.db import lanes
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

# However many deltas come, tabs are updated at most this often, and many tabs less often.
BATCH_SECONDS, SECONDS_FOR_EACH_TAB = 0.05, 0.003
# Stored changes come in bursts. The dearer they are to render, the longer a burst gets to end first.
USUAL_COST_SECONDS = 0.005
SETTLE_FACTOR, SHORTEST_SETTLE_SECONDS, LONGEST_SETTLE_SECONDS = 8, 0.02, 0.4

_HIDING = AssistantUse.objects.filter(conversation=OuterRef("pk"), assistant__shows_details=False)
_CONVERSATIONS = Conversation.objects.annotate(uses_hiding_assistant=Exists(_HIDING))


@dataclass(frozen=True)
class _Loaded:
    """One moment of the conversation, as the tabs need it."""

    title: str
    since: dict[int, transcript.Transcript]  # By a tab's revision. A tab with no entry is closed as gone.
    replies: dict[Tab, list[tuple[datetime, Done]]]
    waiting: Waiting | None = None


class Feed:
    def __init__(self, follower: Follower, user_id: int, language: str, drafting: set["Feed"]) -> None:
        """The feed is in `drafting` for as long as it shows a response in flight."""
        self.follower, self._user_id, self._language, self._drafting = follower, user_id, language, drafting
        self.tabs: set[Tab] = set()
        self.nudged = asyncio.Event()
        self.draft: Draft | None = None
        self._revision = 0
        self._settle_seconds = 0.0

    async def run(self) -> None:
        translation.activate(self._language)
        next_at = 0.0
        while await self.nudged.wait():
            is_stored = any(tab.changes not in (None, self.follower.changes) for tab in self.tabs)
            settle = max(self._settle_seconds, SHORTEST_SETTLE_SECONDS) if is_stored else 0
            if (pause := max(settle, next_at - time.monotonic())) > 0:
                await asyncio.sleep(pause)
            began_at, joining = time.monotonic(), {tab for tab in self.tabs if tab.changes is None}
            self.nudged.clear()
            try:
                await self._update()
            except Exception:  # The pages reconnect, and catch up.
                logger.exception("conversation=%s can't be shown", self.follower.conversation_id)
                for tab in self.tabs:
                    tab.close(BROKEN)
            sending = sum(not tab.is_ready for tab in self.tabs - joining)
            if sending or not joining:  # Tabs that only join needn't wait for one another.
                next_at = began_at + max(BATCH_SECONDS, sending * SECONDS_FOR_EACH_TAB)

    async def _update(self) -> None:
        changes, ready, loaded = self.follower.changes, [tab for tab in self.tabs if tab.is_ready], None
        for tab in self.tabs.difference(ready):
            tab.when_ready = self.nudged
        if any((tab.changes, tab.revision) != (changes, self._revision) for tab in ready):
            try:
                loaded = await lanes.render(self._load, ready)
            except (OperationalError, InterfaceError):  # The hub's watch nudges us once the database is back.
                for tab in ready:
                    tab.changes = None
                    _report_failure(tab)
                return
            self._follow(loaded)
        drafted = await self._drafted() if ready else {}
        differences: dict[tuple[int, int], list[Json]] = {}
        for tab in ready:
            self._update_tab(tab, changes, loaded, drafted, differences)

    @snapshot()
    def _load(self, tabs: list[Tab]) -> _Loaded:
        conversation = _CONVERSATIONS.filter(pk=self.follower.conversation_id).first()
        if conversation is None:
            if DeletedConversation.objects.filter(pk=self.follower.conversation_id).exists():
                return _Loaded("", {}, {})
            return _Loaded("", {0: transcript.Transcript()}, {})  # The tab waits for its first message.
        if conversation.owner_id != self._user_id:
            return _Loaded("", {}, {})
        began_at, viewer = time.thread_time(), owner_of(conversation)
        with translation.override(self._language):
            since = {  # A tab is ahead of the database only if a backup was restored.
                at: transcript.render(conversation, viewer, at if at <= conversation.revision else 0)
                for at in {tab.revision for tab in tabs}
            }
        cost = 0 if any(each.is_whole for each in since.values()) else time.thread_time() - began_at
        self._settle_seconds = min((cost - USUAL_COST_SECONDS) * SETTLE_FACTOR, LONGEST_SETTLE_SECONDS)
        ended = {tab: replies(conversation.pk, tab.replied_until) for tab in tabs if tab.replied_until}
        return _Loaded(conversation.title, since, ended, waiting(conversation.pk, viewer) if ended else None)

    def _follow(self, loaded: _Loaded) -> None:
        stored = next(iter(loaded.since.values()), transcript.Transcript())
        self._revision, entry, draft = stored.revision, stored.streaming, self.draft
        if not (entry and draft and (draft.message_id, draft.viewer) == (entry.message.pk, stored.viewer)):
            self.draft = Draft(entry, stored.viewer) if entry else None
        if self.draft and entry:
            self.draft.show_calls(entry)
        (self._drafting.add if self.draft else self._drafting.discard)(self)

    async def _drafted(self) -> dict[str, list[str]]:
        draft, streamed = self.draft, self.follower.streamed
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
        differences: dict[tuple[int, int], list[Json]],
    ) -> None:
        if loaded and tab.revision not in loaded.since:
            tab.close(GONE)
            return
        frame: Update = {"type": "update", "items": []}
        items: dict[str, list[str]] = {}
        if loaded and (tab.changes, tab.revision) != (changes, self._revision):
            stored = loaded.since[tab.revision]
            tab.changes, tab.revision, items = changes, stored.revision, dict(stored.items)
            frame |= {"revision": stored.revision, "state": stored.state, "title": loaded.title}
            frame |= {"usage": stored.usage.brief, "context": stored.context}
            frame |= {"inspects": stored.viewer.inspects, "now": time.time() * 1000}
            if stored.is_whole:
                frame["whole"], tab.shown = True, {}
            elif self.draft and (id_ := links.item_id(self.draft.message_id)) in tab.shown:
                del items[id_]  # The tab is already past this checkpoint.
        for id_, parts in (items | drafted).items():
            if (shown := tab.shown.get(id_)) is None:
                frame["items"].append({"id": id_, "parts": parts})
                continue
            if (pair := (id(shown), id(parts))) not in differences:  # Tabs that keep up share their lists.
                differences[pair] = edits.between(shown, parts)
            frame["items"] += [{"id": id_, "edits": differences[pair]}] if differences[pair] else []
        tab.shown = {} if frame.get("state") == "idle" else tab.shown | items | drafted
        if frame["items"] or "revision" in frame:
            tab.put(frame)
        for ended_at, reply in loaded.replies.get(tab, []) if loaded else []:
            tab.replied_until = ended_at
            tab.put(reply)
        if loaded and tab.replied_until and tab.waiting != loaded.waiting:
            tab.waiting = loaded.waiting
            if tab.waiting:
                tab.put(tab.waiting)
        if tab.failed_writes != self.follower.failed_writes:
            tab.failed_writes = self.follower.failed_writes
            _report_failure(tab)


def _report_failure(tab: Tab) -> None:
    message = translation.gettext("The database can't be written to. Tooltrail keeps trying.")
    tab.put({"type": "error", "message": message, "passing": True})
