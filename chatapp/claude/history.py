"""The rules that keep a history valid. The API refuses a bad one on every later message too."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace

from chatapp.claude import async_calls, compaction, tool_search
from chatapp.claude.blocks import (
    SERVER_CALLS,
    THINKING,
    HistoryMessage,
    Json,
    blocks_of,
    call_ids,
    is_blank,
    result_block,
    text_block,
)
from chatapp.claude.stream import Content

REFUSALS = ("refusal", "schema_enforcement_failed")
LEFT_OUT = "[Left out here, because the API refused a request that held it.]"
_DECLINED = "[A message is left out here, because its turn ended in a refusal.]"
_DECLINED_CALL = "[This call's input and result are left out, because its turn ended in a refusal.]"

# Compatible servers and imported logs add keys of their own to these types, and the API refuses them.
_REQUIRED_KEYS = {
    "text": {"type", "text"},
    "thinking": {"type", "thinking", "signature"},
    "tool_use": {"type", "id", "name", "input"},
}
_OPTIONAL_KEYS = {"text": {"citations"}, "thinking": set(), "tool_use": {"caller", "toolset_name"}}


@dataclass(frozen=True)
class Omissions:
    """What a branch leaves out of its requests. But for lost tools, nothing is put back."""

    thinking: list[list[int]] = field(default_factory=list)  # Inclusive ranges of depths.
    refused: list[int] = field(default_factory=list)  # Depths of messages that the API refused.
    declined: list[int] = field(default_factory=list)  # Depths in the turns that Claude declined to answer.
    server_calls_before: int = 0  # A depth. They were made through a provider that has such tools.
    folded_before: int = 0  # A depth. Background calls that began above it go as ordinary pairs.
    lost_tools: list[str] = field(default_factory=list)  # Searches name them, but this request lacks them.
    # Only requests that earlier versions stored have these two, and no later request inherits them.
    suspects: list[int] = field(default_factory=list)  # Depths that were left out of that one request.
    async_refused_by: str = ""

    @property
    def drops_server_calls(self) -> bool:
        return bool(self.server_calls_before or self.lost_tools)

    def without_thinking(self, first: int, last: int) -> "Omissions":
        earlier = [span for span in self.thinking if span[0] < first]
        return replace(self, thinking=[*earlier, [first, last]])

    def without_messages(self, depths: Sequence[int], leaf: int) -> "Omissions":
        # Later thinking is signed over what is now changed.
        return replace(self.without_thinking(min(depths), leaf), refused=sorted({*self.refused, *depths}))

    def without_declined_turn(self, asked: Sequence[HistoryMessage], leaf: int) -> "Omissions":
        """`asked` is the branch as it was when Claude declined. It would go on declining what holds that."""
        depths = _last_turn(asked)
        if not depths:
            return self
        return replace(self.without_thinking(min(depths), leaf), declined=sorted({*self.declined, *depths}))

    def with_calls_folded(
        self, branch: Sequence[HistoryMessage], defined: Container[str], sent: int
    ) -> "Omissions":
        """Fold all background calls if the request can't take one of them.

        `defined` are the tools that it may have async calls of. Down to the depth `sent`, the request before
        held the same messages. Folding rewrites a first result, which voids the thinking after it.
        """
        calls = async_calls.calls_on(branch)
        leaf = branch[-1].depth
        unfolded = [call for call in calls if call.first_depth >= self.folded_before]
        edited = [call for call in calls if call not in unfolded and (call.late_depth or 0) > sent]
        if any(call.name not in defined for call in unfolded):
            return replace(self._without_thinking_after(edited + unfolded, leaf), folded_before=leaf + 1)
        return self._without_thinking_after(edited, leaf)

    def _without_thinking_after(self, edited: list[async_calls.BackgroundCall], leaf: int) -> "Omissions":
        if not edited:
            return self
        return self.without_thinking(min(call.first_depth for call in edited), leaf)

    def hides_thinking(self, depth: int) -> bool:
        return any(first <= depth <= last for first, last in self.thinking)


def _last_turn(branch: Sequence[HistoryMessage]) -> list[int]:
    """The depths of its messages, and of any just before it that went unanswered too."""
    turn: list[HistoryMessage] = []
    has_opening = False
    for message in reversed([each for each in branch if each.blocks and not each.is_summary]):
        kinds = {block["type"] for block in message.blocks}
        if message.is_compaction:
            if has_opening:
                break
        elif message.role == "assistant":
            is_followed_by_the_user = turn and turn[-1].role == "user" and not turn[-1].is_compaction
            ends_a_turn = "tool_use" not in kinds and is_followed_by_the_user
            if has_opening or ends_a_turn:
                break
        elif "tool_result" not in kinds:
            has_opening = True
        turn.append(message)
    return [message.depth for message in turn]


def withheld(content: Content, stop_reason: str) -> list[int]:
    """Which blocks of a response are only shown, and never sent back. No stop reason means it was cut."""
    kept = [] if stop_reason in REFUSALS else _sendable(content, stop_reason)
    while kept and content.blocks[kept[-1]]["type"] in THINKING:
        kept.pop()
    return sorted(set(range(len(content.blocks))) - set(kept))


def _sendable(content: Content, stop_reason: str) -> list[int]:
    def is_sendable(index: int, block: Json) -> bool:
        if block["type"] == "text":  # Even if cut short: "go on" must mean something to Claude.
            return not is_blank(block)
        if block["type"] == "thinking" and not block.get("signature"):
            return False
        return index not in content.unfinished and (block["type"] != "tool_use" or bool(stop_reason))

    return [index for index, block in enumerate(content.blocks) if is_sendable(index, block)]


def build(branch: Sequence[HistoryMessage], omissions: Omissions) -> list[HistoryMessage]:
    """The messages of a request. Messages of one role stay apart, so that a history only ever grows."""
    if branch and omissions.suspects:
        omissions = omissions.without_messages(omissions.suspects, branch[-1].depth)
    messages = branch = compaction.since(branch, omissions.declined)
    if omissions.thinking or omissions.refused or omissions.declined or omissions.drops_server_calls:
        messages = [each.holding(_after_omissions(each, omissions)) for each in branch]
    blocks = blocks_of(messages)
    asked = call_ids(blocks)
    answered = {block["tool_use_id"] for block in blocks if "tool_use_id" in block}
    last_spoken = next(
        (message.depth for message in reversed(messages) if _is_spoken(message, omissions)), -1
    )

    def is_paired(message: HistoryMessage, block: Json) -> bool:
        if block["type"] in SERVER_CALLS:  # It may wait for its result only until the user speaks.
            return block["id"] in answered or message.depth > last_spoken
        return "tool_use_id" not in block or block["tool_use_id"] in asked

    history = []
    for message in messages:
        kept = [_with_known_keys(block) for block in message.blocks if is_paired(message, block)]
        while kept and kept[-1]["type"] in THINKING:
            kept.pop()
        if kept:
            history.append(message.holding(kept))
    if any(message.is_late for message in branch) or any("status" in block for block in blocks):
        return async_calls.arranged(history, omissions.folded_before)
    return history


def for_request(branch: Sequence[HistoryMessage], omissions: Omissions) -> list[HistoryMessage]:
    """After pause_turn, Claude's response comes last. Without its server calls, the API refuses that."""
    history = build(branch, omissions)
    while omissions.drops_server_calls and len(history) > 1:
        last = history[-1]
        if last.role == "user" or any(b["type"] in SERVER_CALLS or "tool_use_id" in b for b in last.blocks):
            break
        history.pop()
    return history


def awaits_a_server(sent: Sequence[HistoryMessage]) -> bool:
    """While one of Anthropic's own calls is pending, the user's message may hold only results."""
    blocks = blocks_of(sent)
    answered = {block.get("tool_use_id") for block in blocks}
    return any(block["type"] in SERVER_CALLS and block["id"] not in answered for block in blocks)


def place_for_a_note(sent: Sequence[HistoryMessage]) -> int | None:
    """The depth of the message that can take words of ours in this request, if one can."""
    if sent[-1].role != "user" or awaits_a_server(sent):
        return None
    return sent[-1].depth


def _after_omissions(message: HistoryMessage, omissions: Omissions) -> list[Json]:
    if not message.blocks:
        return []
    if message.depth in omissions.refused and message.is_compaction:  # Its words are all that Claude has.
        return [block if block["type"] == "text" else text_block(LEFT_OUT) for block in message.blocks]
    if message.depth in omissions.refused:
        results = [block for block in message.blocks if block["type"] == "tool_result"]
        return [_left_out(result) for result in results] or [text_block(LEFT_OUT)]
    if message.depth in omissions.declined:
        return _declined(message)
    blocks = tool_search.without(message.blocks, omissions.lost_tools)
    if message.depth < omissions.server_calls_before:  # Their results go with them, for want of a call.
        blocks = [_without_citations(block) for block in blocks if block["type"] not in SERVER_CALLS]
    if omissions.hides_thinking(message.depth):
        blocks = [block for block in blocks if block["type"] not in THINKING]
    return blocks


def _without_citations(block: Json) -> Json:
    return text_block(block["text"]) if block["type"] == "text" else block


def _declined(message: HistoryMessage) -> list[Json]:
    """Calls stay, emptied, so that Claude knows what has already been done, and doesn't do it twice."""
    if message.role == "assistant":
        return [{**block, "input": {}} for block in message.blocks if block["type"] == "tool_use"]
    results = [
        {**block, "content": _DECLINED_CALL} for block in message.blocks if block["type"] == "tool_result"
    ]
    return results or [text_block(_DECLINED)]


def _left_out(result: Json) -> Json:
    """A running result holds only our own words, and its late one needs it."""
    if async_calls.is_running(result):
        return result
    return result_block(result["tool_use_id"], f"{LEFT_OUT} The call has ended.", is_error=False)


def _is_spoken(message: HistoryMessage, omissions: Omissions) -> bool:
    if message.is_late and omissions.folded_before:  # A note may take its place.
        return True
    return message.role == "user" and any(block["type"] != "tool_result" for block in message.blocks)


def _with_known_keys(block: Json) -> Json:
    required = _REQUIRED_KEYS.get(block["type"])
    if required is None or block.keys() <= required:
        return block
    keys = required | _OPTIONAL_KEYS[block["type"]]
    return {key: value for key, value in block.items() if key in keys and value not in (None, [])}
