"""conversations.json, from the export of a claude.ai account."""

from collections import Counter
from collections.abc import Iterator
from itertools import count, groupby
from typing import Any

from django.utils.translation import gettext as _

from chatapp.claude.blocks import Json, text_block
from chatapp.exchange.bundle import Unreadable
from chatapp.exchange.sources.log import Log, Placed, inside
from tools.json_values import objects_in

_NO_PARENT = "00000000-0000-4000-8000-000000000000"


def wrote(record: Any) -> bool:
    return isinstance(record, dict) and isinstance(record.get("chat_messages"), list)


def read(records: list[Placed]) -> list[Log]:
    logs = [_conversation(place, record) for place, record in records]
    # An account's export also lists the chats that were opened and never used, or were deleted.
    kept = [log for log in logs if log.entries] or logs[:1]
    empty = len(logs) - len(kept)
    if empty:
        kept[0].notes.append(_("Conversations with no messages were left out: %d.") % empty)
    return kept


def _conversation(place: str, record: Any) -> Log:
    if not wrote(record):
        raise Unreadable(place, _('Expected a conversation with a "chat_messages" list.'))
    log = Log(place, title=str(record.get("name") or ""))
    ends: dict[str, int | None] = {_NO_PARENT: None}  # By a message's uuid, the last entry made of it.
    ids = (f"call_{number}" for number in count(1))
    others: Counter[str] = Counter()
    for index, message in enumerate(record["chat_messages"]):
        where = inside(place, f"chat_messages[{index}]")
        if not isinstance(message, dict) or message.get("sender") not in ("human", "assistant"):
            raise Unreadable(where, _('A message must have "human" or "assistant" as its sender.'))
        log.leaf = ends.get(str(message.get("parent_message_uuid")), log.leaf)
        blocks = [*_files(message), *_blocks(message, others)]
        _give_ids(blocks, ids)
        # One message holds a whole turn, with each result right after its call.
        for is_result, group in groupby(blocks, key=lambda block: block.get("type") == "tool_result"):
            role = "user" if is_result or message["sender"] == "human" else "assistant"
            log.add(where, {"role": role, "content": list(group)})
        if message.get("uuid"):
            ends[str(message["uuid"])] = log.leaf
    log.leaf = ends.get(str(record.get("current_leaf_message_uuid")), log.leaf)
    log.note_left_out(others)
    return log


def _files(message: Json) -> Iterator[Json]:
    """The export has the text that was read from a document, and only the names of other files."""
    names = set()
    for attachment in objects_in(message.get("attachments")):
        name = str(attachment.get("file_name") or "")
        names.add(name)
        source = {"type": "text", "data": attachment.get("extracted_content")}
        yield {"type": "document", "source": source, "title": name}
    for file in objects_in(message.get("files")):
        name = str(file.get("file_name") or "")
        if name not in names:
            yield {"type": "document", "title": name}


def _blocks(message: Json, others: Counter[str]) -> Iterator[Json]:
    content = message.get("content") or message.get("text") or []  # With content, `text` only sums it up.
    for block in content if isinstance(content, list) else [content]:
        match block:
            case {"type": "text" | "voice_note"}:
                if block.get("text"):
                    yield text_block(block["text"])
                if block.get("citations"):  # The API would refuse their shape.
                    yield {"type": "citations", "citations": block["citations"]}
            case {"type": "tool_use"}:
                yield {key: block.get(key) for key in ("type", "id", "name", "input")}
            case {"type": "token_budget"}:
                others["token_budget"] += 1
            case dict():
                yield dict(block)
            case _:
                yield text_block(block)


def _give_ids(blocks: list[Json], ids: Iterator[str]) -> None:
    """Older exports have no ids. A result then answers the first call of its name among those just made."""
    waiting: list[Json] = []
    after_result = False
    for block in blocks:
        if block.get("type") == "tool_use":
            block["id"] = block["id"] or next(ids)
            if after_result:
                waiting = []
            waiting.append(block)
            after_result = False
        elif block.get("type") == "tool_result":
            after_result = True
            if not block.get("tool_use_id"):
                named = (n for n, call in enumerate(waiting) if block.get("name") in (None, call["name"]))
                index = next(named, None)
                if index is not None:
                    block["tool_use_id"] = waiting.pop(index)["id"]
