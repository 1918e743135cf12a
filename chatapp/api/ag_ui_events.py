"""A turn as AG-UI events. Like a feed, it looks at what is true now, and sends what the client lacks."""

import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from uuid import UUID

from ag_ui import core
from ag_ui.core import Message
from ag_ui.encoder import EventEncoder

from chatapp.api import ag_ui_endings, ag_ui_messages, errors, following
from chatapp.api.turns import Progress, TurnPath
from chatapp.live import citations, tab
from chatapp.models import ApiToken, Run
from chatapp.render.transcript import entries


@dataclass(frozen=True)
class _Moment:
    progress: Progress
    own: list[Message]  # What is stored of the turn.
    open_id: int | None  # The response in flight.
    history: list[Message]  # The whole branch, at the first moment and the last.
    sources: list[citations.Citation]  # At the last moment.


class Stream:
    def __init__(
        self, request: core.RunAgentInput, ids: dict[UUID, str], unknown: list[str], is_resumed: bool
    ) -> None:
        """`ids` has the client's own names for its messages, and `unknown` its properties that we lack."""
        self._request = request
        self._ids = ids
        self._unknown = unknown
        self._is_resumed = is_resumed
        self._has_begun = False
        self._earlier: list[Message] = []
        self._sent: dict[str, int] = {}  # By message: how much of its text the client has.
        self._open: dict[str, Message] = {}

    async def encoded(self, token: ApiToken, turn: TurnPath) -> AsyncIterator[str]:
        encode = EventEncoder().encode
        request = self._request
        yield encode(core.RunStartedEvent(thread_id=request.thread_id, run_id=request.run_id))
        speak_at = time.monotonic() + tab.HEARTBEAT_SECONDS
        try:
            async with following.follow(token, turn, self._read) as followed:
                while True:
                    if followed.is_stale:
                        now = await followed.load()
                        followed.waiter.open_message = now.open_id
                    streamed = followed.follower.streamed
                    draft = []
                    if streamed and streamed.message_id == now.open_id:
                        draft = ag_ui_messages.of_stream(streamed, now.progress.viewer)
                    text = "".join(map(encode, self._events(now, draft)))
                    if text or time.monotonic() >= speak_at:
                        yield text or ": waiting\n\n"  # Or a proxy would take a slow tool for a dead server.
                        speak_at = time.monotonic() + tab.HEARTBEAT_SECONDS
                    if now.progress.state != Run.State.RUNNING:
                        return
                    await followed.news(speak_at - time.monotonic())
        except Exception as error:
            status, words, _field = errors.explain(error)
            yield encode(core.RunErrorEvent(message=words, code=str(status)))

    def _read(self, progress: Progress) -> _Moment:
        own = progress.entries()
        history = []
        if own and (not self._has_begun or progress.state != Run.State.RUNNING):
            branch = progress.conversation.branch(progress.own[-1].pk)
            history = ag_ui_messages.of(entries.load(branch, progress.viewer), self._ids)
        open_id = next((each.message.pk for each in own if each.message.state == "open"), None)
        sources = []
        if progress.state != Run.State.RUNNING:
            sources = citations.of([each.message for each in own], progress.viewer)
        return _Moment(progress, ag_ui_messages.of(own, self._ids), open_id, history, sources)

    def _events(self, now: _Moment, draft: list[tuple[Message, bool]]) -> Iterator[core.BaseEvent]:
        if now.history and not self._has_begun:
            yield from self._begin(now)
        stored = {each.id for each in now.own}
        taken_back = [
            id_ for id_ in self._open if id_ not in stored and not id_.startswith(f"{now.open_id}-")
        ]
        for id_ in taken_back:  # The response failed, and is requested again.
            yield from self._close(id_)
        if taken_back:
            yield core.MessagesSnapshotEvent(
                messages=self._earlier + [m for m in now.own if m.id in self._sent]
            )
        for each in now.own:
            yield from self._grow(each, is_whole=True)
        for each, is_whole in draft:
            yield from self._grow(each, is_whole)
        if now.progress.state != Run.State.RUNNING:
            if now.history:
                yield core.MessagesSnapshotEvent(messages=now.history)
            if now.sources:
                yield core.CustomEvent(
                    name="tooltrail.sources", value=[each.model_dump() for each in now.sources]
                )
            yield ag_ui_endings.of(self._request, now.progress)

    def _begin(self, now: _Moment) -> Iterator[core.BaseEvent]:
        """Give the client the history that the events build on, and say what it sent in vain."""
        self._has_begun = True
        request = self._request
        theirs = [each.id for each in request.messages]
        ours = [each.id for each in now.history]
        if now.own:
            self._earlier = now.history[: ours.index(now.own[0].id)]
        else:
            self._earlier = now.history
        kept = now.own[:1]
        if self._is_resumed:  # The client has seen the turn up to its interrupts.
            asked = {each.interrupt_id.partition("#")[0] for each in request.resume or []}
            last = max(
                (i for i, each in enumerate(now.own) if asked & ag_ui_messages.call_ids(each)), default=0
            )
            kept = [
                each
                for i, each in enumerate(now.own)
                if i <= last or (each.role == "tool" and each.id in theirs)
            ]
        self._sent = {each.id: -1 for each in kept}
        yield from ag_ui_messages.snapshots(request.messages, self._earlier + kept)
        unused = {"tools": request.tools, "context": request.context, "state": request.state}
        unused["messages"] = set(theirs) - set(ours)
        if ignored := [name for name, value in unused.items() if value] + self._unknown:
            yield core.CustomEvent(name="tooltrail.ignored", value=ignored)

    def _grow(self, message: Message, is_whole: bool) -> Iterator[core.BaseEvent]:
        id_ = message.id
        text = str(message.content or "")
        if message.role == "user" or (id_ in self._sent and id_ not in self._open):
            return
        had = self._sent.get(id_, 0)
        self._sent[id_] = len(text)
        if isinstance(message, core.ToolMessage):
            yield core.ToolCallResultEvent(
                message_id=id_, tool_call_id=message.tool_call_id, content=text, role="tool"
            )
            return
        is_thinking = message.role == "reasoning"
        if text and id_ not in self._open:
            self._open[id_] = message
            if is_thinking:
                yield core.ReasoningStartEvent(message_id=id_)
                yield core.ReasoningMessageStartEvent(message_id=id_)
            else:
                yield core.TextMessageStartEvent(
                    message_id=id_, role="assistant", name=getattr(message, "name", None)
                )
        if text[had:]:
            content = core.ReasoningMessageContentEvent if is_thinking else core.TextMessageContentEvent
            yield content(message_id=id_, delta=text[had:])
        if is_whole:
            yield from self._close(id_)
        for call in getattr(message, "tool_calls", None) or []:
            yield core.ToolCallStartEvent(
                tool_call_id=call.id, tool_call_name=call.function.name, parent_message_id=id_
            )
            yield core.ToolCallArgsEvent(tool_call_id=call.id, delta=call.function.arguments)
            yield core.ToolCallEndEvent(tool_call_id=call.id)

    def _close(self, id_: str) -> Iterator[core.BaseEvent]:
        match self._open.pop(id_, None):
            case core.ReasoningMessage():
                yield core.ReasoningMessageEndEvent(message_id=id_)
                yield core.ReasoningEndEvent(message_id=id_)
            case core.AssistantMessage():
                yield core.TextMessageEndEvent(message_id=id_)
