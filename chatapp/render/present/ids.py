"""A call's id as Present shows it: on its lane, on its request and on its result."""

from dataclasses import dataclass

from chatapp.render import trace

_SHOWN = 4  # Characters, as in the chat.


@dataclass(frozen=True)
class CallId:
    """A toolUseId is unique only along a branch, so the page ties elements together by `key`."""

    text: str
    message_id: int
    index: int

    @property
    def key(self) -> str:
        return f"{self.message_id}-{self.index}"

    @property
    def hue(self) -> int:
        return trace.hue(self.message_id, self.index)

    @property
    def short(self) -> str:
        return self.text if len(self.text) <= _SHOWN + 1 else f"…{self.text[-_SHOWN:]}"
