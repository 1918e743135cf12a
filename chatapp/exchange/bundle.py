"""A conversation that has been read from a file and not stored yet."""

from dataclasses import dataclass, field

from chatapp.claude import media
from chatapp.models import Conversation, Message, ModelCall, Prompt, Run, ToolCall


class Unreadable(Exception):
    """A file can't be imported. The message names the place and the cause."""

    def __init__(self, place: str, cause: str) -> None:
        super().__init__(f"{place}: {cause}" if place else cause)


@dataclass
class Bundle:
    conversation: Conversation
    messages: list[Message] = field(default_factory=list)
    parents: list[int | None] = field(default_factory=list)  # For each message, an index into `messages`.
    leaf: int | None = None
    tool_calls: list[ToolCall] = field(default_factory=list)
    results: list[tuple[Message, ToolCall]] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    prompts: list[Prompt] = field(default_factory=list)
    model_calls: list[ModelCall] = field(default_factory=list)
    sub_agents: list[tuple[ToolCall, "Bundle"]] = field(default_factory=list)  # Each after its call.
    files: list[media.Media] = field(default_factory=list)
    repairs: list[str] = field(default_factory=list)

    def add(self, message: Message, parent: int | None) -> int:
        message.conversation = self.conversation
        message.revision = 1
        message.depth = 0 if parent is None else self.messages[parent].depth + 1
        self.messages.append(message)
        self.parents.append(parent)
        return len(self.messages) - 1

    def branch(self) -> list[Message]:
        """The messages from the root down to the leaf."""
        path = []
        index = self.leaf
        while index is not None:
            path.append(self.messages[index])
            index = self.parents[index]
        return path[::-1]
