"""Putting a response together from its stream's events.

The SDK's own accumulator parses tool input again at every delta, and makes a plausible dict of
input that was cut short. This one only collects, and parses once.
"""

from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from dataclasses import dataclass, field
from datetime import UTC, datetime

from chatapp.claude.blocks import (
    CALLS,
    SERVER_CALLS,
    THINKING,
    Json,
    cleaned,
    parse_input,
    to_json,
    usable_id,
    with_blanks_joined,
)
from chatapp.claude.failures import Cause, Failure
from tools.text import clean

_TEXT_IN_DELTA = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}


@dataclass
class StreamedBlock:
    fields: Json
    parts: list[str] = field(default_factory=list)  # Its text, thinking or input, as it came.
    size: int = 0
    closed: bool = False

    @property
    def type(self) -> str:
        return str(self.fields["type"])

    @property
    def is_by_server(self) -> bool:
        """Whether it is a call of one of Anthropic's tools, or the result of one."""
        return self.type in SERVER_CALLS or "tool_use_id" in self.fields

    @property
    def text(self) -> str:
        return clean("".join(self.parts))

    def add(self, text: str) -> None:
        self.parts.append(text)
        self.size += len(text)


@dataclass(frozen=True)
class BadInput:
    text: str
    cause: str | None  # None if the stream ended before the input did.


@dataclass(frozen=True)
class Content:
    """A response's blocks in the API's shape, and what is wrong with some of them, by index."""

    blocks: list[Json]
    unfinished: frozenset[int] = frozenset()
    bad_inputs: dict[int, BadInput] = field(default_factory=dict)


class Response:
    def __init__(self, taken_ids: Iterable[str] = ()) -> None:
        self.blocks: list[StreamedBlock] = []
        self.model = ""
        self.usage: Json = {}
        self.first_usage: Json = {}  # Before any server tool had Claude called again.
        self.stop_reason = ""
        self.details: Json = {}  # stop_details, and whatever else the stream said about the whole.
        self.complete = False
        self.request_id = ""
        self.first_token_at: datetime | None = None
        self._by_index: dict[int, StreamedBlock] = {}  # Some compatible servers overlap blocks.
        self._taken_ids = set(taken_ids)

    @property
    def has_begun(self) -> bool:
        return bool(self.usage or self.blocks)

    def add(self, event: Json) -> None:
        match event["type"]:
            case "content_block_delta":
                self._extend(self._by_index[event["index"]], event)
            case "content_block_start":
                self._start(event["index"], cleaned(event["content_block"]))
            case "content_block_stop":
                self._by_index[event["index"]].closed = True
            case "message_start":
                self.model = clean(event["message"].get("model") or "")
                self.first_usage = _given(event["message"].get("usage"))
                self.usage.update(self.first_usage)
                self.details.update(_given({key: event["message"].get(key) for key in ("id", "diagnostics")}))
            case "message_delta":
                self.details.update(_given(event["delta"]))
                self.stop_reason = self.details.pop("stop_reason", self.stop_reason)
                self.usage.update(_given(event.get("usage")))  # Running totals: overwrite, never add.
            case "message_stop":
                self.complete = True
            case "accepted":
                self.request_id = event["request_id"][:200]

    def block_at(self, index: int) -> StreamedBlock:
        """By its index in the stream."""
        return self._by_index[index]

    def content(self) -> Content:
        blocks = []
        bad_inputs = {}
        for index, streamed in enumerate(self.blocks):
            block = dict(streamed.fields)
            if streamed.type in ("text", "thinking"):
                block[streamed.type] = streamed.text
            elif streamed.type in CALLS:
                text = streamed.text or to_json(block.get("input") or {})
                block["input"] = {}
                if not streamed.closed:
                    bad_inputs[index] = BadInput(streamed.text, None)
                else:
                    try:
                        block["input"] = parse_input(text)
                    except ValueError as error:
                        bad_inputs[index] = BadInput(text, str(error))
            blocks.append(block)
        unfinished = frozenset(index for index, block in enumerate(self.blocks) if not block.closed)
        return Content(with_blanks_joined(blocks), unfinished, bad_inputs)

    def _start(self, index: int, fields: Json) -> None:
        self.first_token_at = self.first_token_at or datetime.now(UTC)
        block = StreamedBlock(fields)
        self._by_index[index] = block
        if block.type in ("text", "thinking"):
            block.add(fields.get(block.type) or "")
        elif block.type == "tool_use":
            fields["id"] = usable_id(fields.get("id"), self._taken_ids)
            fields["name"] = str(fields.get("name") or "unnamed")[:128]
            self._taken_ids.add(fields["id"])
        self.blocks.append(block)

    def _extend(self, block: StreamedBlock, event: Json) -> None:
        delta = event["delta"]
        if delta["type"] in _TEXT_IN_DELTA:
            block.add(delta[_TEXT_IN_DELTA[delta["type"]]])
            return
        delta = cleaned(delta)
        if delta["type"] == "citations_delta":
            block.fields["citations"] = [*(block.fields.get("citations") or []), delta["citation"]]
        elif delta["type"] == "signature_delta" or block.type not in ("text", *THINKING, *CALLS):
            for key, value in delta.items():
                if key == "type":
                    continue
                if isinstance(block.fields.get(key), str) and isinstance(value, str):
                    block.fields[key] += value
                else:
                    block.fields[key] = value
        else:  # Kept beside the block: on it, an unknown key would get the next request refused.
            self.details.setdefault("unknown_deltas", []).append({"index": event["index"], "delta": delta})


async def read(
    events: AsyncGenerator[Json], response: Response, on_event: Callable[[Json], None] = lambda event: None
) -> Failure | None:
    """Add a stream's events to `response`. Returns why it isn't complete, if it isn't."""
    try:
        async with aclosing(events):
            async for event in events:
                response.add(event)
                on_event(event)
    except Failure as failure:
        if not response.complete:
            return failure
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        return Failure(Cause.SERVER, f"The stream is not in the Messages format: {error!r}")
    if not response.complete:
        return Failure(Cause.CUT_OFF)
    return None


def _given(fields: Json | None) -> Json:
    return {key: cleaned(value) for key, value in (fields or {}).items() if value is not None}
