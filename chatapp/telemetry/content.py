"""What people, Claude and tools wrote, in the conventions' shapes. It is read only after the opt-in."""

from collections.abc import Sequence

from chatapp.claude.blocks import CALLS, HistoryMessage, Json, to_json
from chatapp.claude.server_results import server_outcome
from chatapp.models import Conversation, Message, ModelCall, TelemetryRecord, ToolCall
from chatapp.telemetry.recorder import Span

# In characters. A run goes in one request, and collectors refuse a large one.
LONGEST_TEXT = 20_000
LONGEST_HISTORY = 100_000
ROOM_IN_A_RUN = 3_000_000


class Content:
    def __init__(self, conversation: Conversation, span_count: int) -> None:
        self._conversation = conversation
        self._history_room = min(LONGEST_HISTORY, ROOM_IN_A_RUN // span_count)
        self._text_room = min(LONGEST_TEXT, self._history_room // 3)

    def add_to_agent(self, span: Span, ending: TelemetryRecord, calls: list[ModelCall]) -> None:
        span.error_message = self._cut(ending.detail)
        if calls:
            turn = self._conversation.branch(calls[0].leaf_id).messages(from_depth=calls[0].leaf.depth)
            span.content = {
                "gen_ai.input.messages": to_json([self._message(each) for each in turn[:1]]),
                "gen_ai.output.messages": self._output(calls[-1]),
            }

    def add_to_chat(self, span: Span, call: ModelCall) -> None:
        sent = call.history(self._conversation.branch(call.leaf_id).history())
        span.error_message = self._cut(call.error)
        span.content = {
            "gen_ai.input.messages": to_json(self._latest(sent)),
            "gen_ai.output.messages": self._output(call),
        }
        if call.prompt.system:
            span.content["gen_ai.system_instructions"] = to_json([self._text(call.prompt.system)])

    def add_to_tool(self, span: Span, call: ToolCall) -> None:
        # Not through `call`, which would keep each result's megabytes until the whole run is done.
        texts = ToolCall.objects.values_list("input", "result", "traceback").get(pk=call.pk)
        given, result, traceback = map(self._cut, texts)
        span.traceback = traceback
        span.error_message = result
        span.content = {"gen_ai.tool.call.arguments": given, "gen_ai.tool.call.result": result}

    def _latest(self, history: Sequence[HistoryMessage]) -> list[Json]:
        kept: list[Json] = []
        room = self._history_room
        for message in map(self._message, reversed(history)):
            room -= len(to_json(message))
            if room < 0 and kept:
                note = self._text(
                    f"[{len(history) - len(kept)} earlier messages are left out of this trace.]"
                )
                return [{"role": "system", "parts": [note]}, *reversed(kept)]
            kept.append(message)
        return kept[::-1]

    def _output(self, call: ModelCall) -> str:
        message = {**self._message(call.response), "finish_reason": call.stop_reason or "error"}
        if not message["parts"]:
            return ""
        return to_json([message])

    def _message(self, message: Message | HistoryMessage) -> Json:
        only_results = {block["type"] for block in message.blocks} == {"tool_result"}
        return {"role": "tool" if only_results else message.role, "parts": [*map(self._part, message.blocks)]}

    def _part(self, block: Json) -> Json:
        if block["type"] == "thinking":
            return {"type": "reasoning", "content": self._cut(block["thinking"])}
        if block["type"] in CALLS:
            text = to_json(block["input"])
            given = block["input"] if len(text) <= self._text_room else self._cut(text)
            return {"type": "tool_call", "id": block["id"], "name": block["name"], "arguments": given}
        if "tool_use_id" in block:
            response = self._cut(_result_text(block))
            return {"type": "tool_call_response", "id": block["tool_use_id"], "response": response}
        return self._text(_words(block))

    def _text(self, text: str) -> Json:
        return {"type": "text", "content": self._cut(text)}

    def _cut(self, text: str) -> str:
        if len(text) <= self._text_room:
            return text
        return f"{text[: self._text_room]}… [cut in this trace, from {len(text):,} characters]"


def _result_text(block: Json) -> str:
    if block["type"] != "tool_result":
        return server_outcome(block).text
    if isinstance(block["content"], str):
        return block["content"]
    return "\n".join(map(_words, block["content"]))


def _words(block: Json) -> str:
    """A file is only named."""
    match block:
        case {"type": "text", "text": str(text)}:
            return text
        case {"source": {"name": str(name)}}:
            return f"[{block['type']}: {name}]"
    return f"[{block['type']}]"
