"""The API's async tools: a `running` result keeps a call open, and a late result ends it.

Stored history keeps both results. A request that can't use them folds each call into an ordinary pair.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from chatapp.claude.blocks import HistoryMessage, Json, is_error, result_block, text_block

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


def running_result(tool_use_id: str, note: str = "", why: str = _RUNNING) -> Json:
    content = f"{why} {note}".strip()
    return {"type": "tool_result", "tool_use_id": tool_use_id, "content": content, "status": "running"}


def is_running(block: Json) -> bool:
    return block["type"] == "tool_result" and block.get("status") == "running"


def as_late(result: Json) -> Json:
    late = {key: value for key, value in result.items() if key != "is_error"}
    return late | {"status": "failed" if result["is_error"] else "completed"}


def as_ordinary(result: Json) -> Json:
    return result_block(result["tool_use_id"], result["content"], is_error(result))


def calls_on(branch: Sequence[HistoryMessage]) -> list[BackgroundCall]:
    firsts = {b["tool_use_id"]: each.depth for each in branch for b in each.blocks if is_running(b)}
    if not firsts:
        return []
    lates = {b.get("tool_use_id"): each.depth for each in branch if each.is_late for b in each.blocks}
    names = {b["id"]: b["name"] for each in branch for b in each.blocks if b["type"] == "tool_use"}
    return [BackgroundCall(names.get(id_, ""), depth, lates.get(id_)) for id_, depth in firsts.items()]


def arranged(history: Sequence[HistoryMessage], folded_before: int) -> list[HistoryMessage]:
    """Fold the calls that began above a depth, and put the other late results where the API wants them.

    Between two responses come first results, then late ones, then the user's text.
    """
    in_place = _results_in_place(history, folded_before)
    messages: list[HistoryMessage] = []
    unanswered = 0  # Where the messages since the last response begin.
    for message in history:
        if not message.is_late:
            blocks = [in_place.get(b["tool_use_id"], b) if is_running(b) else b for b in message.blocks]
            messages.append(message.holding(blocks))
            if message.role == "assistant":
                unanswered = len(messages)
            continue
        late = [block for block in message.blocks if block.get("tool_use_id") not in in_place]
        opening = messages[unanswered] if unanswered < len(messages) else None
        if opening and opening.blocks[0]["type"] == "tool_result":
            messages[unanswered] = opening.holding(sorted(opening.blocks + late, key=_is_no_result))
        elif late or not opening:  # A history may not end with a response.
            messages.insert(unanswered, message.holding(late or [text_block(_FOLDED)]))
    return messages


def _is_no_result(block: Json) -> bool:
    return bool(block["type"] != "tool_result")


def _results_in_place(history: Sequence[HistoryMessage], folded_before: int) -> dict[str, Json]:
    """By id, the ordinary result that takes a running one's place.

    That is so for folded calls, and for those that ended before Claude had read that they were running.
    """
    in_place: dict[str, Json] = {}
    unread: set[str] = set()
    for message in history:
        if message.role == "assistant":
            unread.clear()
        for block in message.blocks:
            id_ = block.get("tool_use_id", "")
            if is_running(block):
                unread.add(id_)
                if message.depth < folded_before:
                    in_place[id_] = as_ordinary(block)
            elif message.is_late and (id_ in in_place or id_ in unread):
                in_place[id_] = as_ordinary(block)
    return in_place
