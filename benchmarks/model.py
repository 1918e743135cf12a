"""The local model server. It streams in Anthropic's format, and in OpenAI's for Open WebUI.

A prompt says what to stream, how much, and at how many deltas a second (0 for no pauses). Further words only
make the prompt unique.

    words 300 50     300 numbered words
    markdown 8000 0  About 8,000 characters of Markdown
    typical 40 200   The three `TYPICAL_CALLS`, and then 40 words
    calls:a,b 2 0    Calls to the tools a, b, a and b, and then one word
    rounds 100 0     100 responses with two calls to read_file each, and then one word
    delegate 8 0     8 calls to delegate, and then one word. Each task is "slow 5 0"
    slow 5 0         5 responses that take a second, with a call to read_file each, and then one word
"""

import asyncio
import json
import re
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self

from aiohttp import web

MODEL_NAME = "claude-sonnet-5-6"
WORD = re.compile(r"\bw(\d+)\b")
END = "The end."
ROUNDS = re.compile(rb"rounds \d+ 0 [0-9a-f]{32}")
LONGEST_BODY_KEPT = 1_500_000
# The calls of a typical turn: each tool's input, and what it must return.
TYPICAL_CALLS = {
    "find_order": ({"number": 1042}, "Order 1042 has shipped"),
    "check_stock": ({"item": "tea"}, "7 boxes of tea"),
    "opening_hours": ({"shop": "Hanoi"}, "Hanoi is open from 9 to 17"),
}
_SECTION = """## Part {n}

A paragraph of **ordinary** prose about part {n}, with some `code`, and enough words to wrap over more than
one line of the page. It goes on for a second sentence, as the answers of a model do, and then for a third.

- The first point of part {n}, in a few words
- A second one, with *emphasis*
- And a [link](https://example.com/{n})

| Name | Value | Note |
|---|---|---|
| alpha | {n} | the first row |
| beta | 2 | the second row |

```python
def part_{n}(items):
    return [item.strip() for item in items if item]  # drop the blank ones
```

Another paragraph closes the part. It says again, at some length, what the table and the code have shown, so
that the mix of prose and structure is like that of a long technical answer.

"""


def markdown(size: int) -> str:
    return "".join(_SECTION.format(n=n) for n in range(size // len(_SECTION) + 1)) + END


def words(count: int) -> list[str]:
    """Numbered, so that a client can tell which delta it has reached. A paragraph has sixty."""
    deltas = []
    for number in range(count):
        if number % 60 == 59:
            deltas.append(f"w{number}.\n\n")
        else:
            deltas.append(f"w{number} ")
    return deltas


@dataclass
class Exchange:
    """One request and its response. The times are those of `time.perf_counter()`."""

    requested_at: float
    body: bytes
    deltas_at: list[float] = field(default_factory=list)
    ended_at: float = 0

    @property
    def messages(self) -> list[dict[str, Any]]:
        return list(json.loads(self.body)["messages"])


@dataclass
class Block:
    deltas: list[str]
    tool: str = ""  # Empty in a block of text.
    id: str = field(default_factory=lambda: f"toolu_{uuid.uuid4().hex[:24]}")


@dataclass
class Event:
    text: str
    is_delta: bool = False


class Model:
    def __init__(self) -> None:
        self.exchanges: dict[str, list[Exchange]] = defaultdict(list)  # By prompt.

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=2**27)
        app.router.add_post("/v1/messages", self._messages)
        app.router.add_post("/v1/chat/completions", self._chat_completions)
        app.router.add_get("/v1/models", self._models)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1000).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._runner.cleanup()

    async def _messages(self, request: web.Request) -> web.StreamResponse:
        return await self._stream(request, _anthropic_events)

    async def _chat_completions(self, request: web.Request) -> web.StreamResponse:
        return await self._stream(request, _openai_events)

    async def _models(self, request: web.Request) -> web.Response:
        return web.json_response({"object": "list", "data": [{"id": MODEL_NAME, "object": "model"}]})

    def _answer_to(self, body: bytes) -> tuple[str, list[Block]]:
        """The prompt that a request belongs to, and its response."""
        if rounds := ROUNDS.search(body):  # Parsing so long a body would count toward every server's time.
            prompt = rounds[0].decode()
            if b"<summary_request>" in body or len(self.exchanges[prompt]) >= int(prompt.split()[1]):
                return prompt, [Block(words(1))]
            return prompt, [Block(['{"number": 1}'], "read_file") for _ in range(2)]
        messages = json.loads(body)["messages"]
        prompt = next(filter(None, map(_prompt_in, reversed(messages))))
        kind, size = prompt.split()[:2]
        if kind == "slow" and len(self.exchanges[prompt]) < int(size):
            return prompt, [Block(['{"number": 1}'], "read_file")]
        if _prompt_in(messages[-1]):
            return prompt, _first_response(kind, int(size))
        return prompt, [Block(words(int(size) if kind == "typical" else 1))]

    async def _stream(
        self, request: web.Request, events_of: Callable[[list[Block], int], Iterator[Event]]
    ) -> web.StreamResponse:
        requested_at = time.perf_counter()
        body = await request.read()
        prompt, blocks = self._answer_to(body)
        rate = prompt.split()[2]
        exchange = Exchange(requested_at, body if len(body) <= LONGEST_BODY_KEPT else b"")
        self.exchanges[prompt].append(exchange)

        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        if prompt.startswith("slow") and blocks[0].tool:
            await asyncio.sleep(1)
        try:
            for event in events_of(blocks, len(body) // 4):
                if event.is_delta and int(rate):
                    due_at = requested_at + len(exchange.deltas_at) / int(rate)
                    await asyncio.sleep(due_at - time.perf_counter())
                # Read before the write, which wakes the server under test, and may give it our core.
                exchange.ended_at = time.perf_counter()
                if event.is_delta:
                    exchange.deltas_at.append(exchange.ended_at)
                await response.write(event.text.encode())
            await response.write_eof()
        except ConnectionResetError:
            pass  # The benchmark ended the server under test in mid-stream.
        return response


def _prompt_in(message: dict[str, Any]) -> str:
    """Empty unless a person wrote the message."""
    if message["role"] != "user":
        return ""
    if isinstance(message["content"], str):
        return message["content"]
    return message["content"][-1].get("text", "")


def _first_response(kind: str, size: int) -> list[Block]:
    if kind == "words":
        return [Block(words(size))]
    if kind == "markdown":
        return [Block(_in_tens(markdown(size)))]
    if kind == "typical":
        return [Block(_in_tens(json.dumps(given)), name) for name, (given, _result) in TYPICAL_CALLS.items()]
    if kind == "delegate":
        return [Block([json.dumps({"task": f"slow 5 0 {uuid.uuid4().hex}"})], kind) for _ in range(size)]
    names = kind.removeprefix("calls:").split(",")
    return [Block([], name) for name in names * size]


def _in_tens(text: str) -> list[str]:
    return [text[at : at + 10] for at in range(0, len(text), 10)]


def _anthropic_events(blocks: list[Block], tokens: int) -> Iterator[Event]:
    def event(kind: str, **fields: object) -> Event:
        data = json.dumps({"type": kind, **fields})
        return Event(f"event: {kind}\ndata: {data}\n\n", is_delta=kind == "content_block_delta")

    usage = {"input_tokens": tokens, "output_tokens": 10}
    message = {"id": "msg", "type": "message", "role": "assistant", "model": MODEL_NAME, "content": []}
    stop_reason = "end_turn"
    yield event("message_start", message={**message, "usage": usage})
    for index, block in enumerate(blocks):
        if block.tool:
            stop_reason = "tool_use"
            start = {"type": "tool_use", "id": block.id, "name": block.tool, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": each} for each in block.deltas]
        else:
            start = {"type": "text", "text": ""}
            deltas = [{"type": "text_delta", "text": each} for each in block.deltas]
        yield event("content_block_start", index=index, content_block=start)
        for delta in deltas:
            yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    yield event("message_delta", delta={"stop_reason": stop_reason}, usage=usage)
    yield event("message_stop")


def _openai_events(blocks: list[Block], tokens: int) -> Iterator[Event]:
    def chunk(delta: dict[str, Any], finish_reason: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        data = {"id": "chatcmpl", "object": "chat.completion.chunk", "model": MODEL_NAME, "choices": [choice]}
        return f"data: {json.dumps(data)}\n\n"

    finish_reason = "stop"
    yield Event(chunk({"role": "assistant"}))
    for index, block in enumerate(blocks):
        if block.tool:
            finish_reason = "tool_calls"
            function = {"name": block.tool, "arguments": ""}
            start = {"index": index, "id": block.id, "type": "function", "function": function}
            yield Event(chunk({"tool_calls": [start]}))
            for each in block.deltas:
                call = {"index": index, "function": {"arguments": each}}
                yield Event(chunk({"tool_calls": [call]}), is_delta=True)
        else:
            for each in block.deltas:
                yield Event(chunk({"content": each}), is_delta=True)
    yield Event(chunk({}, finish_reason))
    yield Event("data: [DONE]\n\n")
