"""Who a transcript is rendered for, and what they may see of it."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.contrib.auth.models import AnonymousUser
from django.urls import reverse
from django.utils.translation import gettext as _

from chatapp import waits
from chatapp.claude import citations
from chatapp.claude.blocks import CALLS, Json, text_block
from chatapp.models import Conversation, Share, ToolCall, Wait
from chatapp.users import User

_NEVER_HIDDEN = (
    *("pk", "conversation_id", "message_id", "index", "tool_use_id", "name", "state"),
    *("by_server", "origin", "ended_late", "background_at", "is_cancellable", "is_async", "read_only"),
    *("is_delegated", "ended_at"),
)
_REQUEST_AND_TIMES = ("input", "created_at", "decided_at", "started_at", "ahead_until", "seconds")


@dataclass(frozen=True)
class Viewer:
    can_act: bool = False  # Approve, Cancel and so on: only the owner, in the chat.
    in_admin: bool = False
    in_panel: bool = False  # On a page of the site, where there is little room.
    in_sub_agent: bool = False
    sees_details: bool = True
    sees_sources: bool = True  # An assistant can show these even where it hides the trace.
    sees_tracebacks: bool = False
    share: str = ""  # The token of the link through which they read.
    shared_at: datetime | None = None  # A link shows no step and no result from after this.

    @property
    def can_branch(self) -> bool:
        """Edit, Regenerate, Retry and so on. A sub-agent has only the one run."""
        return self.can_act and not self.in_sub_agent

    @property
    def inspects(self) -> bool:
        return self.sees_details and not self.share

    def url(self, route: str, *args: object, within: UUID | None = None, **query: str) -> str:
        """A share has routes of its own, on which its token stands for the conversation `within`."""
        place = [self.share or within] if self.share or within else []
        name = f"shared-{route}" if self.share else route
        return reverse(f"tooltrail:{name}", args=[*place, *args], query=query)

    def block(self, block: Json) -> Json:
        """What this viewer may see of a response's block. A blank text block is never shown."""
        if self.sees_details:
            return block
        if self.sees_sources and block["type"] == "text":
            return citations.of_sources_only(block)
        if block["type"] in CALLS:
            return {"type": block["type"], "id": block["id"], "name": block["name"], "input": {}}
        return text_block(block["text"] if block["type"] == "text" else "")

    def call(self, call: ToolCall) -> ToolCall:
        """Likewise of an execution. The copy has only `_NEVER_HIDDEN`, so a new field starts hidden."""
        if self.ends_after_sharing(call):
            return self._without_its_result(call)
        # A question and its answer are the user's own.
        if self.sees_details or waits.is_answered_by_a_person(call):
            return call
        shown = _copy(call, _NEVER_HIDDEN)
        shown.outputs = self.outputs(call)
        wait = waits.current(call)
        if self.can_act:
            shown.wait_rows = call.wait_rows
            if wait and wait.shows_input:
                shown.input = call.input
        elif wait:
            shown.wait_rows = [Wait(kind=wait.name)]
        return shown

    def is_after_sharing(self, moment: datetime | None) -> bool:
        return bool(moment and self.shared_at and moment > self.shared_at)

    def ends_after_sharing(self, call: ToolCall) -> bool:
        """Then the link's owner couldn't know what its result would give away."""
        return self.is_after_sharing(call.ended_at) if call.is_finished else bool(self.share)

    def _without_its_result(self, call: ToolCall) -> ToolCall:
        shown = _copy(call, _NEVER_HIDDEN + _REQUEST_AND_TIMES if self.sees_details else _NEVER_HIDDEN)
        if wait := waits.current(call):
            shown.wait_rows = [wait.row if self.sees_details and wait.is_for_others else Wait(kind=wait.name)]
        if call.is_finished:
            shown.head = _("This call ended after the link was made.")
            shown.result_size = len(shown.head)
        return shown

    def outputs(self, call: ToolCall) -> list[Json]:
        """Tables and files are meant for the user, but for those that only repeat a part of the trace."""
        return [each for each in call.outputs if self.sees_details or not each.get("is_in_trace")]


def _copy(call: ToolCall, fields: tuple[str, ...]) -> ToolCall:
    copy = ToolCall(**{name: getattr(call, name) for name in fields})
    copy.head = ""
    return copy


ADMIN = Viewer(in_admin=True, sees_tracebacks=True)


def owner_of(conversation: Conversation, in_panel: bool = False) -> Viewer:
    is_hidden = conversation.hides_details()
    return Viewer(
        can_act=True,
        in_panel=in_panel,
        in_sub_agent=bool(conversation.parent_id),
        sees_details=not is_hidden,
        sees_sources=not (is_hidden and conversation.hides_sources()),
    )


def reader_of(share: Share, reader: User | AnonymousUser) -> Viewer:
    """A link shows the trace only if both its owner and its reader may see it."""
    is_hidden = share.conversation.hides_details() or share.conversation.hides_details(reader)
    sees_sources = not (is_hidden and share.conversation.hides_sources())
    return Viewer(
        sees_details=not is_hidden, sees_sources=sees_sources, share=share.token, shared_at=share.created_at
    )
