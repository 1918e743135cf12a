"""The stored results of a branch, as `read_result` gets them."""

from collections.abc import Iterator
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Q

from chatapp.claude.compaction import READER
from chatapp.claude.history import Omissions
from chatapp.models import Branch, Conversation, Message, ModelCall, ToolCall
from chatapp.models.tool_calls import ToolCallQuerySet
from tools.context import Results
from tools.text import shorten


def calls_on(branch: Branch) -> ToolCallQuerySet:
    """The executions that this branch answers with, and Anthropic's own, the oldest first."""
    messages = branch.messages().values("pk")
    answering = Message.results.through.objects.filter(message__in=messages).values("toolcall")
    ours = Q(pk__in=answering) | Q(by_server=True, message__in=messages)
    return ToolCall.objects.filter(ours, conversation=branch.conversation.pk).order_by("message_id", "index")


def line_for(call: ToolCall) -> str:
    state = call.state if call.is_finished else "still open"
    return f"{call.tool_use_id}: {call.name} {shorten(call.input, 150)} ({state})"


@dataclass(frozen=True)
class BranchResults(Results):
    conversation_id: UUID
    message_id: int

    def text_of(self, tool_use_id: str) -> str:
        call = self._ended().filter(tool_use_id=tool_use_id).last()
        return call.result if call else super().text_of(tool_use_id)

    def all(self) -> Iterator[tuple[str, str]]:
        for call in self._ended().exclude(name=READER).defer("traceback").iterator(10):
            yield line_for(call), call.result

    def _ended(self) -> ToolCallQuerySet:
        branch = Branch(Conversation(pk=self.conversation_id), self.message_id)
        request = ModelCall.objects.filter(response=self.message_id).first()
        declined = Omissions(**request.omissions).declined if request else []
        own = calls_on(branch).exclude(message__depth__in=declined)  # Claude would decline them again.
        calls = ToolCall.objects.with_sub_agents_of(own).order_by("message_id", "index")
        return calls.exclude(state__in=ToolCall.UNFINISHED)
