"""The container in which Anthropic runs Claude's code, and what it has been given.

Its id and the ids of files are good for anyone in the API's workspace. So they come only from our own
requests and their responses, never from a user or an import.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from chatapp.claude import media
from chatapp.claude.blocks import HistoryMessage, Json, blocks_of, text_block
from chatapp.claude.failures import Failure
from chatapp.claude.stream import Response

TOOL = "code_execution"
_RESULT = "code_execution_tool_result"
_REPLACED = "[The code execution container was lost, and this is a new one. Files made earlier are gone.]"


@dataclass(frozen=True)
class Container:
    id: str = ""
    file_ids: dict[str, str] = field(default_factory=dict)  # Of the attachments uploaded, by `key_of`.
    held: list[str] = field(default_factory=list)  # The keys of those that it is known to have.
    added: dict[str, list[Json]] = field(default_factory=dict)  # By depth: blocks that go with that message.
    notes: list[str] = field(default_factory=list)  # For Claude, with the user's next message.

    def lacks(self, history: Sequence[HistoryMessage]) -> list[Json]:
        """The attachments to give it with the user's newest message, unless that has had its share."""
        said = _typed_by_user(history)
        if not said or str(said[-1].depth) in self.added:
            return []
        sources = {key_of(source): source for source in media.sources_in(blocks_of(said))}
        return [source for key, source in sources.items() if key not in self.held]

    def given(self, history: Sequence[HistoryMessage], uploaded: Mapping[str, str]) -> "Container":
        """`uploaded` has the ids of the files that were uploaded just now."""
        said = _typed_by_user(history)
        if not said or str(said[-1].depth) in self.added:
            return self
        file_ids = {**self.file_ids, **uploaded}
        blocks = []
        for source in self.lacks(history):
            if key_of(source) in file_ids:
                blocks.append({"type": "container_upload", "file_id": file_ids[key_of(source)]})
            else:
                blocks.append(
                    text_block(f"[{source['name']} could not be put in the code execution container.]")
                )
        # In mid-turn, a note alone isn't worth the thinking that changing an answered message would void.
        is_new_turn = all(each.role == "user" for each in history[said[-1].depth :])
        sends_notes = self.notes and (is_new_turn or not self.id)
        if not blocks and not sends_notes:
            return self
        added = {str(said[-1].depth): [*map(text_block, self.notes), *blocks]}
        return replace(self, file_ids=file_ids, added=self.added | added, notes=[])

    def successor(self) -> "Container":
        return Container(notes=[_REPLACED] if self.id else [])

    def after(self, response: Response, fetched: Collection[str]) -> "Container":
        """A response names the container at its end, if code ran. Until one does, files are offered again.

        `fetched` are the calls whose files have all reached the user.
        """
        makers = [block.fields.get("tool_use_id") for block in response.blocks if files_made(block.fields)]
        missed = [f"[The user did not get all the files of {id_}.]" for id_ in makers if id_ not in fetched]
        noted = replace(self, notes=[*self.notes, *missed])
        match response.details.get("container"):
            case {"id": str(id_)} if self.id in ("", id_):
                return replace(noted, id=id_, held=list(self.file_ids))
            case {"id": str(id_)}:
                return replace(noted, id=id_, held=[], notes=[*noted.notes, _REPLACED])
        has_run = any(block.type.endswith(_RESULT) for block in response.blocks)
        if has_run and not self.id:  # The response didn't name its container, so nothing can resume it.
            return replace(noted, notes=[*noted.notes, _REPLACED])
        return noted

    def is_named_by(self, failure: Failure) -> bool:
        """Whether the API says that it has lost this container, or a file that was uploaded for it."""
        ids = [id_ for id_ in (self.id, *self.file_ids.values()) if id_]
        if failure.may_pass or not ids:
            return False
        if any(id_ in failure.detail for id_ in ids):
            return True
        # An error about one message may quote a user, so there the word alone is not enough.
        return failure.index is None and "container" in failure.detail.lower()


def key_of(source: Json) -> str:
    return f"{source['hash']}/{source['name']}"


def files_made(block: Json) -> list[str]:
    """The ids of the files in a result of code execution."""
    match block:
        case {"type": str(kind), "content": {"content": list(made)}} if kind.endswith(_RESULT):
            return [str(each["file_id"]) for each in made if isinstance(each, dict) and each.get("file_id")]
    return []


def names_a_file(value: object) -> bool:
    """Whether a user's blocks would have the API read one of the workspace's files."""
    if isinstance(value, dict):
        return "file_id" in value or any(map(names_a_file, value.values()))
    return isinstance(value, list) and any(map(names_a_file, value))


def _typed_by_user(history: Sequence[HistoryMessage]) -> list[HistoryMessage]:
    return [
        each
        for each in history
        if each.role == "user" and each.blocks and "tool_use_id" not in each.blocks[0]
    ]
