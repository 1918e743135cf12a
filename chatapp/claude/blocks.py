"""Content blocks. They keep the API's own shape, so they are plain dicts."""

import json
import re
from collections.abc import Container, Iterable
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from tools.json_values import objects_in
from tools.sources import heading
from tools.text import clean

Json = dict[str, Any]

THINKING = ("thinking", "redacted_thinking")
SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
CALLS = ("tool_use", *SERVER_CALLS)
MAX_JSON_DEPTH = 100
# Less, so that an export which wraps the input can still be imported.
MAX_INPUT_DEPTH = 90


class HistoryMessage(NamedTuple):
    """A stored message without its withheld blocks. `depth` is its place on the branch."""

    depth: int
    role: str
    blocks: list[Json]
    is_late: bool = False  # It holds the final results of background calls.
    id: int = 0
    model: str = ""  # Which one wrote it, if it is a response that was made here.
    is_summary: bool = False  # Of an earlier conversation. Claude wrote it, though it has the user's role.
    is_compaction: bool = False  # It stands for all before it. See chatapp.claude.compaction.

    def holding(self, blocks: list[Json]) -> "HistoryMessage":
        return self._replace(blocks=blocks)


def blocks_of(history: Iterable[HistoryMessage]) -> list[Json]:
    return [block for message in history for block in message.blocks]


def call_ids(blocks: Iterable[Json]) -> set[str]:
    return {block["id"] for block in blocks if block["type"] in CALLS}


def short_id(tool_use_id: str) -> str:
    return f"…{tool_use_id[-4:]}"


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def result_block(tool_use_id: str, content: str | list[Json], is_error: bool) -> Json:
    return {"type": "tool_result", "tool_use_id": tool_use_id, "content": content, "is_error": is_error}


def is_error(result: Json) -> bool:
    """A background call's late result has a `status` in place of `is_error`."""
    return bool(result.get("is_error")) or result.get("status") == "failed"


def text_of(content: str | Iterable[Json]) -> str:
    if isinstance(content, str):
        return content
    # Citations split a sentence into blocks. Any other block between two texts ends a paragraph.
    groups = groupby(map(as_plain_text, content), lambda block: block["type"] == "text")
    texts = ("".join(block["text"] for block in blocks) for is_text, blocks in groups if is_text)
    return "\n\n".join(filter(None, texts))


def as_plain_text(block: Json) -> Json:
    """A search result as text. Any other block stays."""
    if block["type"] != "search_result":
        return block
    url = "" if block.get("source") == block.get("title") else block.get("source", "")
    passage = "".join(str(each.get("text", "")) for each in objects_in(block.get("content")))
    return text_block(f"\n\n{heading(block.get('title', ''), url)}\n{passage}")


def search_results_in(blocks: Iterable[Json]) -> list[Json]:
    """Those that these blocks' tool results hold, in order."""
    contents = [block["content"] for block in blocks if block["type"] == "tool_result"]
    return [each for content in contents for each in objects_in(content) if each["type"] == "search_result"]


def is_blank(block: Json) -> bool:
    return block["type"] == "text" and not block["text"].strip()


def with_blanks_joined(blocks: list[Json]) -> list[Json]:
    """The API refuses a blank block, so one that parts two texts gives its white space to the first.

    It stays in the list, empty, so that each block keeps its index.
    """
    joined = list(blocks)
    for is_text, indexes in groupby(range(len(blocks)), lambda index: blocks[index]["type"] == "text"):
        worded = [index for index in indexes if is_text and not is_blank(blocks[index])]
        for first, following in pairwise(worded):
            joined[first] = {**blocks[first], "text": text_of(blocks[first:following])}
            joined[first + 1 : following] = [{**blank, "text": ""} for blank in blocks[first + 1 : following]]
    return joined


def usable_id(wanted: object, taken: Container[str]) -> str:
    """`wanted`, changed only as far as needed for the API to accept it beside the ids in `taken`."""
    base = re.sub(r"[^a-zA-Z0-9_-]", "_", str(wanted or "call"))[:200]
    candidate = base
    number = 1
    while candidate in taken:
        number += 1
        candidate = f"{base}_{number}"
    return candidate


def to_json(value: object) -> str:
    """Compact, strict and in key order: byte for byte what the SDK sends."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False, check_circular=False)


def indented(value: object) -> str:
    """JSON for people to read."""
    return json.dumps(value, ensure_ascii=False, indent=2)


def cleaned(value: Any, depth: int = MAX_JSON_DEPTH) -> Any:
    """A JSON value with every string cleaned. Raises ValueError if it is nested too deeply."""
    if isinstance(value, str):
        return clean(value)
    if not isinstance(value, dict | list):
        return value
    if depth == 0:
        raise ValueError("it is nested too deeply")
    if isinstance(value, list):
        return [cleaned(item, depth - 1) for item in value]
    return {clean(key): cleaned(item, depth - 1) for key, item in value.items()}


def parse_input(text: str) -> Json:
    """A call's input, parsed strictly. Raises ValueError with the cause."""
    try:
        value = cleaned(json.loads(text or "{}"), MAX_INPUT_DEPTH)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    to_json(value)  # Refuses NaN and Infinity, which json.loads lets in.
    if not isinstance(value, dict):
        raise ValueError("it is not an object")
    return value
