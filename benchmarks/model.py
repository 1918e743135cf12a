"""The local model server. The last user message says what to stream, as in "words 1000 50 key"."""

import asyncio
import json
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from aiohttp import web

END = "The end."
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
    return [f"w{n}" + (".\n\n" if n % 60 == 59 else " ") for n in range(count)]


class Model:
    def __init__(self) -> None:
        self.sent_at: dict[str, list[float]] = defaultdict(list)  # Of each delta, by the prompt.
        self.ended_at: dict[str, float] = {}
        self.results_at: dict[str, float] = {}
        self.results: dict[str, list[dict[str, Any]]] = {}  # The blocks that answered a prompt's calls.
        self.history_length: dict[str, int] = {}  # The messages before a prompt, in its request.

    async def start(self) -> str:
        app = web.Application(client_max_size=2**27)
        app.router.add_post("/v1/messages", self._answer)
        self.runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await self.runner.setup()
        await web.TCPSite(self.runner, "127.0.0.1", 0, backlog=1000).start()
        return f"http://127.0.0.1:{self.runner.addresses[0][1]}"

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        arrived_at, messages = time.perf_counter(), (await request.json())["messages"]
        if prompt := _text_of(messages[-1]):
            self.history_length[prompt] = len(messages) - 1
        else:
            asked = _text_of(messages[-3])
            self.results_at[asked], self.results[asked] = arrived_at, messages[-1]["content"]
            prompt = _answer_after_calls(asked)
        kind, size, rate, *_ = prompt.split()
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        start, sent_at = time.perf_counter(), self.sent_at[prompt]
        for event in _events(kind, int(size)):
            if event["type"] == "content_block_delta":
                if int(rate) and (early := start + len(sent_at) / int(rate) - time.perf_counter()) > 0:
                    await asyncio.sleep(early)
                sent_at.append(time.perf_counter())
            try:
                await response.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
            except ConnectionResetError:  # The server under test was ended in mid-stream.
                return response
        self.ended_at[prompt] = time.perf_counter()
        return response


def _text_of(message: dict[str, Any]) -> str:
    content = message["content"]
    return content if isinstance(content, str) else content[0].get("text", "")


def _answer_after_calls(prompt: str) -> str:
    """As a prompt. "typical 300 50 key" is answered with "words 300 50 key", and the others with a word."""
    return prompt.replace("typical", "words", 1) if prompt.startswith("typical ") else "words 1 0"


def _blocks(kind: str, size: int) -> list[tuple[dict[str, Any], list[str]]]:
    """Each block's start, and its deltas."""

    def tens(text: str) -> list[str]:
        return [text[at : at + 10] for at in range(0, len(text), 10)]

    def use(name: str, given: object = None) -> tuple[dict[str, Any], list[str]]:
        start = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex[:24]}", "name": name, "input": {}}
        return start, tens(json.dumps(given)) if given else []

    text = {"type": "text", "text": ""}
    if kind == "sleeps":
        return [use("sleep") for _ in range(size)]
    if kind.startswith("calls:"):  # "calls:a,b 2 0" calls a, b, a and b.
        return [use(name) for name in kind.removeprefix("calls:").split(",") * size]
    if kind == "input":
        return [use("count", {"text": markdown(size)})]
    if kind == "typical":
        return [use(name, given) for name, (given, _result) in TYPICAL_CALLS.items()]
    if kind == "early":
        return [use("slow_read"), (text, words(size))]
    return [(text, words(size) if kind == "words" else tens(markdown(size)))]


def _events(kind: str, size: int) -> Iterator[dict[str, Any]]:
    blocks = _blocks(kind, size)
    has_calls = any(block["type"] == "tool_use" for block, _parts in blocks)
    usage = {"input_tokens": 10, "output_tokens": size}
    message = {
        "id": "msg",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": [],
        "usage": usage,
    }
    yield {"type": "message_start", "message": message}
    for index, (block, parts) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        is_text = block["type"] == "text"
        delta, key = ("text_delta", "text") if is_text else ("input_json_delta", "partial_json")
        for part in parts:
            yield {"type": "content_block_delta", "index": index, "delta": {"type": delta, key: part}}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use" if has_calls else "end_turn"},
        "usage": usage,
    }
    yield {"type": "message_stop"}
