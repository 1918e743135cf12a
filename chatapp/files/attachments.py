"""A branch's attachments, as a tool gets them in `context.files`."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from uuid import UUID

from django.core.exceptions import SynchronousOnlyOperation
from django.db import connections

from chatapp import charsets
from chatapp.claude import media
from chatapp.claude.blocks import Json
from chatapp.models import Branch, Conversation, stored_files
from tools.context import Attachment
from tools.files import id_of, type_named_by


class BranchFiles(Sequence[Attachment]):
    """The files attached down to a message. Nothing is looked up until a tool asks."""

    def __init__(self, conversation_id: UUID, root_id: UUID, message_id: int) -> None:
        self._conversation_id = conversation_id
        self._root_id = root_id
        self._message_id = message_id
        self._found: list[Attachment] | None = None

    def __getitem__(self, index: Any) -> Any:
        return self._all()[index]

    def __len__(self) -> int:
        return len(self._all())

    def __repr__(self) -> str:
        return repr(self._all())

    def _all(self) -> list[Attachment]:
        if self._found is None:
            try:
                self._found = self._look_up()
            except SynchronousOnlyOperation:  # Django refuses a query on an async tool's event loop.
                with ThreadPoolExecutor(1, "tool-files") as thread:
                    found = thread.submit(self._look_up)
                    thread.submit(connections.close_all)
                self._found = found.result()
        return self._found

    def _look_up(self) -> list[Attachment]:
        if not stored_files.may_have_any(self._root_id):
            return []
        sources = stored_files.attached_to(Branch(Conversation(pk=self._conversation_id), self._message_id))
        return [Stored(self._root_id, source) for source in sources]


class Stored(Attachment):
    def __init__(self, conversation_id: UUID, source: Json) -> None:
        super().__init__(b"", source["name"], _uploaded_type(source))
        self._conversation_id = conversation_id
        self._source = source

    @property
    def id(self) -> str:
        return id_of(self._source["hash"])

    def read(self) -> bytes:
        return self._form(self._source.get("uploaded_hash") or self._source["hash"])

    def text(self) -> str:
        if self._source["media_type"] != media.TEXT:
            raise ValueError(f"{self.name} is not text, but {self.media_type}.")
        data = self._form(self._source.get("text_hash") or self._source["hash"])
        return charsets.decoded(data, self._source.get("encoding"))

    def _form(self, hash: str) -> bytes:
        try:
            return stored_files.read(self._conversation_id, hash)
        except FileNotFoundError:  # Its own message would show Claude the server's paths.
            raise FileNotFoundError(f"{self.name} is missing or damaged in the server's storage.") from None


def _uploaded_type(source: Json) -> str:
    """Only its name tells one kind of text from another. A name that claims a binary type is wrong."""
    known: str = source.get("uploaded_type") or source["media_type"]
    named = type_named_by(source["name"]) or ""
    is_text = named.startswith("text/") or named.endswith(("json", "xml", "yaml", "javascript"))
    return named if known == media.TEXT and is_text else known
