"""The container in which Anthropic runs Claude's code, and what it has been given.

Its id and the ids of files are good for anyone in the API's workspace. So they come only from our own
requests and their responses, never from a user or an import.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from chatapp.claude.blocks import HistoryMessage, Json, text_block
from chatapp.claude.failures import PASSING, Cause, Failure

TOOL = "code_execution"
_REPLACED = "[The code execution container was lost, and this is a new one. Files made earlier are gone.]"


@dataclass(frozen=True)
class Container:
    id: str = ""
    file_ids: dict[str, str] = field(default_factory=dict)  # Of the attachments uploaded, by their hash.
    held: list[str] = field(default_factory=list)  # The hashes of those that it is known to have.
    added: dict[str, list[Json]] = field(default_factory=dict)  # By depth: blocks that go with that message.

    def lacks(self, history: Sequence[HistoryMessage]) -> list[Json]:
        """The attachments to give it with the user's newest message, unless that has had its share."""
        said = _said(history)
        if not said or str(said[-1].depth) in self.added:
            return []
        blocks = [
            block for message in said for block in message.blocks if block["type"] in ("image", "document")
        ]
        sources = {
            block["source"]["hash"]: block["source"]
            for block in blocks
            if block["source"]["type"] == "stored"
        }
        return [source for hash_, source in sources.items() if hash_ not in self.held]

    def given(
        self, history: Sequence[HistoryMessage], uploaded: Mapping[str, str], is_new: bool
    ) -> "Container":
        """`uploaded` has the ids of files just uploaded. `is_new` says that it replaces another."""
        file_ids, blocks = {**self.file_ids, **uploaded}, [text_block(_REPLACED)] if is_new else []
        for source in self.lacks(history):
            if file_id := file_ids.get(source["hash"]):
                blocks.append({"type": "container_upload", "file_id": file_id})
            else:
                blocks.append(
                    text_block(f"[{source['name']} could not be put in the code execution container.]")
                )
        added = {str(newest.depth): blocks for newest in _said(history)[-1:] if blocks}
        return replace(self, file_ids=file_ids, added=self.added | added)

    def after(self, details: Json) -> "Container":
        """A response names the container only if code ran. Until one does, its files are offered again."""
        match details.get("container"):
            case {"id": str(id_)}:
                return replace(self, id=id_, held=list(self.file_ids) if self.id in ("", id_) else [])
        return self

    def may_have_caused(self, failure: Failure) -> bool:
        """The API is reported to answer for a lost container with a plain 500."""
        is_named = failure.cause not in PASSING and re.search(r"container|\bfile", failure.detail, re.I)
        return bool(
            (self.id or self.file_ids) and (is_named or failure.cause in (Cause.SERVER, Cause.UNKNOWN_MODEL))
        )


def files_made(block: Json) -> list[str]:
    """The ids of the files in a result of code execution."""
    match block:
        case {"type": str(kind), "content": {"content": list(made)}} if kind.endswith(
            "code_execution_tool_result"
        ):
            return [str(each["file_id"]) for each in made if isinstance(each, dict) and each.get("file_id")]
    return []


def names_a_file(value: object) -> bool:
    """Whether a user's blocks would have the API read one of the workspace's files."""
    if isinstance(value, dict):
        return "file_id" in value or any(map(names_a_file, value.values()))
    return isinstance(value, list) and any(map(names_a_file, value))


def _said(history: Sequence[HistoryMessage]) -> list[HistoryMessage]:
    return [
        each
        for each in history
        if each.role == "user" and each.blocks and "tool_use_id" not in each.blocks[0]
    ]
