"""The API's async tools: a `running` result keeps a call open, and a late result ends it.

Stored history keeps both results. A request that can't use them folds each call into an ordinary pair.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from chatapp.claude.blocks import HistoryMessage, Json, result_block, text_block

WAIT = "wait"
LONGEST_WAIT_SECONDS = 600
WAIT_TOOL: Json = {"type": "wait_20261101", "name": WAIT, "max_wait_seconds": LONGEST_WAIT_SECONDS}

_RUNNING = "Still running in the background. Its result will follow."
_FOLDED = "[A background call has ended. Its result now stands above, right after the call.]"


@dataclass(frozen=True)
class BackgroundCall:
    name: str
    first_depth: int  # Of its running result.
    late_depth: int | None  # None while it is open.


def running_result(tool_use_id: str) -> Json:
    return {"type": "tool_result", "tool_use_id": tool_use_id, "content": _RUNNING, "status": "running"}


def is_running(block: Json) -> bool:
    return block["type"] == "tool_result" and block.get("status") == "running"


def as_late(result: Json) -> Json:
    late = {key: value for key, value in result.items() if key != "is_error"}
    return late | {"status": "failed" if result["is_error"] else "completed"}


def as_ordinary(result: Json) -> Json:
    is_error = bool(result.get("is_error")) or result.get("status") == "failed"
    return result_block(result["tool_use_id"], result["content"], is_error)


def calls_on(branch: Sequence[HistoryMessage]) -> list[BackgroundCall]:
    firsts = {b["tool_use_id"]: each.depth for each in branch for b in each.blocks if is_running(b)}
    if not firsts:
        return []
    lates = {b["tool_use_id"]: each.depth for each in branch if each.is_late for b in each.blocks}
    names = {b["id"]: b["name"] for each in branch for b in each.blocks if b["type"] == "tool_use"}
    return [BackgroundCall(names.get(id_, ""), depth, lates.get(id_)) for id_, depth in firsts.items()]


def arranged(history: Sequence[HistoryMessage], folded_before: int) -> list[HistoryMessage]:
    """Put each late result where the API wants it, and fold the calls that began above a depth.

    Between two responses come first results, then late ones, then the user's text.
    """
    messages: list[HistoryMessage] = []
    running: dict[str, tuple[HistoryMessage, int]] = {}  # By id: its message, and its place there.
    unanswered = 0  # Where the messages since the last response begin.
    for message in history:
        if not message.is_late:
            messages.append(message := message.holding(list(message.blocks)))
            unanswered = len(messages) if message.role == "assistant" else unanswered
            for index, block in enumerate(message.blocks):
                if is_running(block):
                    running[block["tool_use_id"]] = message, index
                    message.blocks[index] = as_ordinary(block) if message.depth < folded_before else block
            continue
        late, opening = [], next(iter(messages[unanswered:]), None)
        for block in message.blocks:
            first, index = running.pop(block["tool_use_id"], (None, 0))  # None if that was left out.
            if first and (first.depth < folded_before or first is opening):  # Or Claude never got it.
                first.blocks[index] = as_ordinary(block)
            elif first:
                late.append(block)
        if opening and opening.blocks[0]["type"] == "tool_result":
            opening.blocks.extend(late)
        elif late or not opening:  # A history may not end with a response.
            messages.insert(unanswered, message.holding(late or [text_block(_FOLDED)]))
    return messages
