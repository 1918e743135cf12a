"""A Claude Code transcript, or the stream-json output of its command and SDK.

Each line names its parent, but parallel calls and hooks fork that tree too, and a result often hangs off
to one side. So only a typed prompt begins a branch here. Any other line joins the end of its parent's.
"""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from django.utils.translation import gettext as _

from chatapp.claude.blocks import Json, text_block
from chatapp.exchange.sources.log import Log, Placed, inside
from tools.json_values import as_object, objects_in


@dataclass
class _Branch:
    log: Log
    is_subagent: bool
    end: int | None = None  # These three are indexes into the log's entries.
    last_prompt: int = -1
    response: int | None = None  # The one that later lines may add blocks to.
    response_id: Any = None
    response_blocks: set[str] = field(default_factory=set)


def wrote(record: Any) -> bool:
    match record:
        case {"type": "user" | "assistant", "message": dict()}:
            return True
    return isinstance(record, dict) and "parentUuid" in record and "uuid" in record


def read(records: list[Placed]) -> list[Log]:
    reader = _Reader()
    for place, record in records:
        reader.read(place, as_object(record))
    return reader.finish()


class _Reader:
    def __init__(self) -> None:
        self._roots: list[_Branch] = []  # The first branch of each log.
        self._latest: dict[str, _Branch] = {}  # By session and agent.
        self._lines: dict[str, tuple[_Branch, int | None]] = {}  # By uuid: its branch, and the end then.
        self._titles: list[Json] = []
        self._others: Counter[str] = Counter()

    def read(self, place: str, line: Json) -> None:
        kind = str(line.get("type"))
        message = _message_in(line)
        if kind in ("summary", "ai-title", "custom-title"):
            self._titles.append(line)
            return
        if str(line.get("uuid")) in self._lines:  # A resumed session repeats lines.
            return
        if message is None:
            self._others[kind] += 1
            if "parentUuid" not in line:
                return
        branch, end = self._branch_of(line, message is not None and _is_prompt(line, message))
        if message is not None:
            _add(branch, inside(place, "message"), line, message)
            end = branch.end
        if line.get("uuid"):
            self._lines[str(line["uuid"])] = branch, end

    def _branch_of(self, line: Json, is_prompt: bool) -> tuple[_Branch, int | None]:
        """The branch that a line belongs to, and the entry that it follows."""
        agent = line.get("agentId") or line.get("parent_tool_use_id")
        is_subagent = bool(line.get("isSidechain") or line.get("parent_tool_use_id"))
        key = str([line.get("sessionId") or line.get("session_id"), is_subagent and (agent or True)])
        is_root = is_prompt and line.get("parentUuid", "") is None
        parent = line.get("parentUuid") or line.get("logicalParentUuid")
        branch, end = self._lines.get(str(parent), (None, 0))
        if branch is None or branch.is_subagent != is_subagent:
            branch = self._latest.get(key)
            if branch is None or (is_root and is_subagent and branch.log.entries):
                branch = _Branch(Log(), is_subagent)
                self._roots.append(branch)
            end = None if is_root else branch.end
        if is_prompt and branch.last_prompt > (-1 if end is None else end):  # The user went back.
            branch = _Branch(branch.log, is_subagent, end)
        self._latest[key] = branch
        return branch, end

    def finish(self) -> list[Log]:
        roots = [root for root in self._roots if root.log.entries]
        roots.sort(key=lambda root: root.is_subagent)
        for line in sorted(self._titles, key=lambda line: line["type"] == "custom-title"):
            # A summary may be of another file's conversation.
            branch, _end = self._lines.get(str(line.get("leafUuid")), (None, 0))
            branch = branch or self._latest.get(str([line.get("sessionId") or "", False]))
            if branch:
                title = line.get("customTitle") or line.get("aiTitle") or line.get("summary")
                branch.log.title = str(title or "")
        for root in roots:
            log = root.log
            if root.is_subagent:
                log.notes.append(_("This is a subagent's work, as a conversation of its own."))
            if any(_is_added(entry.message) for entry in log.entries):
                log.notes.append(_("Text that Claude Code added itself is shown, but not sent."))
        found = [root.log for root in roots] or [Log()]
        found[0].note_left_out(self._others)
        return found


def _message_in(line: Json) -> Json | None:
    match line:
        case {"type": "user" | "assistant" as role, "message": dict(message)}:
            content = message.get("content")
        case {"type": "attachment", "attachment": {"type": "queued_command", "prompt": content}}:
            # Typed while Claude was working.
            role = "user"
            message = {}
        case _:
            return None
    blocks = _as_blocks(content)
    if line.get("isApiErrorMessage"):
        blocks = [{"type": "api_error", "content": blocks}]
    elif line.get("isMeta"):  # Reminders, and the text of skills and commands.
        blocks = [{**b, "type": "system"} if isinstance(b, dict) and "text" in b else b for b in blocks]
    return {"role": role, "content": list(blocks), "id": message.get("id")}


def _as_blocks(content: Any) -> list[Any]:
    if content is None:
        return []
    if isinstance(content, str):
        return [text_block(content)]
    return content if isinstance(content, list) else [content]


def _is_added(message: Json) -> bool:
    return any(block.get("type") == "system" for block in objects_in(message["content"]))


def _is_results(message: Json) -> bool:
    return any(block.get("type") == "tool_result" for block in objects_in(message["content"]))


def _is_prompt(line: Json, message: Json) -> bool:
    is_typed = line["type"] == "user" and not (line.get("isMeta") or line.get("isCompactSummary"))
    return is_typed and not _is_results(message)


def _add(branch: _Branch, place: str, line: Json, message: Json) -> None:
    """A response has a line for each block, and its calls' results may come between them."""
    log = branch.log
    if message["role"] == "assistant":
        is_same = message["id"] == branch.response_id and (message["id"] or branch.response == branch.end)
        if branch.response is None or not is_same:
            log.leaf = branch.end
            branch.response = branch.end = log.add(place, {**message, "content": []})
            branch.response_id = message["id"]
            branch.response_blocks = set()
        for block in message["content"]:  # Some versions write a block again with the next one.
            written = json.dumps(block)
            if written not in branch.response_blocks:
                branch.response_blocks.add(written)
                log.entries[branch.response].message["content"].append(block)
    elif _is_results(message) and branch.end is not None and _is_results(log.entries[branch.end].message):
        log.entries[branch.end].message["content"] += message["content"]
    else:
        log.leaf = branch.end
        branch.end = log.add(place, message)
        if _is_prompt(line, message):
            branch.last_prompt = branch.end
            branch.response = None
    log.leaf = branch.end
