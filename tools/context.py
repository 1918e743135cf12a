"""What a tool may know about the call that it serves."""

import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from zoneinfo import ZoneInfo

from tools.files import UNKNOWN_TYPE, hash_of, id_of, type_named_by
from tools.needs import Answers, Need


class Attachment:
    """A file that the user attached. A test makes its own: `Attachment(b"a,b", name="sales.csv")`."""

    def __init__(self, data: bytes, name: str, media_type: str = "") -> None:
        self._data = data
        self.name = name
        self.media_type = media_type or type_named_by(name) or UNKNOWN_TYPE

    def __repr__(self) -> str:
        return f"<Attachment {self.name!r}, {self.media_type}>"

    @property
    def id(self) -> str:
        """Tells two files of one name apart."""
        return id_of(hash_of(self._data))

    def read(self) -> bytes:
        """The bytes as they were uploaded."""
        return self._data

    def text(self) -> str:
        """All of its text, decoded or converted as for Claude. Raises ValueError for an image or a PDF."""
        return self._data.decode("utf-8-sig")


class Reference:
    """It stands in `ToolContext.about` until the call starts. The process that runs the call loads it."""

    def load(self) -> Any:
        raise NotImplementedError


class Results:
    """Those of the earlier calls on a chat's branch. Outside a chat there are none."""

    def text_of(self, tool_use_id: str) -> str:
        raise LookupError(f"No call with the id {tool_use_id} has a result in this conversation.")

    def all(self) -> Iterator[tuple[str, str]]:
        """A line that names each call, with its result."""
        return iter(())


@dataclass(frozen=True)
class ToolContext:
    """Annotate a parameter with this type to receive it. Claude never sees that parameter."""

    user: Any = None
    timezone: ZoneInfo = field(default_factory=lambda: ZoneInfo("UTC"))
    tool_use_id: str = ""
    on_progress: Callable[[str], None] = field(default=lambda text: None, repr=False)
    files: Sequence[Attachment] = field(default=(), repr=False)  # Those of the branch, oldest first.
    ended: threading.Event = field(default_factory=threading.Event, repr=False)
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)  # A test passes its own.
    about: Any = field(default=None, repr=False)  # The object whose page the chat began on, if any.
    results: Results = field(default_factory=Results, repr=False)  # For `read_result`.
    # For MCP tools: the answers to the server's last questions, and a way to ask the user while it runs.
    answers: Answers = field(default_factory=Answers, repr=False)
    on_question: Callable[[Need], Awaitable[dict[str, Any]]] | None = field(default=None, repr=False)

    @property
    def is_cancelled(self) -> bool:
        """Whether nobody wants the result any more. A thread can't be killed, so a long one should ask."""
        return self.ended.is_set()

    def secret(self, name: str) -> str:
        """This user's value of a secret that the tool declares."""
        if name not in self.secrets:
            raise LookupError(f'The secret "{name}" is not declared. Write @tool(secrets=["{name}"]).')
        return self.secrets[name]

    def progress(self, text: str) -> None:
        """Show `text` in the call's row while it runs. Safe from any thread, at any rate."""
        self.on_progress(str(text))
