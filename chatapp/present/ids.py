"""A call's id as Present shows it: on its lane, on its request and on its result."""

from dataclasses import dataclass

from chatapp.claude.blocks import short_id
from chatapp.render.transcript import trace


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
        return min(self.text, short_id(self.text), key=len)
