"""The scripted demo model. It reads a Messages request, and plays a script as a Messages stream."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass

from chatapp.claude.blocks import Json, search_results_in, text_block, text_of, to_json
from chatapp.claude.capabilities import Model
from chatapp.claude.demo_scripts import Translate, answer, anything_else, scripts
from chatapp.claude.files_api import FilesApi, TransferFailed
from chatapp.claude.request import Encoded

MODEL = "demo"
SECONDS_PER_DELTA = 0.015


@dataclass(frozen=True)
class Demo:
    """It stands where chatapp.claude.client.Claude does."""

    translate: Translate

    async def model(self, model_id: str) -> Model:
        return Model(MODEL, MODEL, async_tools=True, citations=True)

    async def stream(self, request: Encoded, silence: float) -> AsyncGenerator[Json]:
        is_parallel = not request.body.get("tool_choice", {}).get("disable_parallel_tool_use")
        messages = request.body["messages"]
        citable = search_results_in(block for message in messages for block in message["content"])
        for event in _events(_reply(messages, is_parallel, self.translate), citable):
            if event["type"] == "content_block_delta":
                await asyncio.sleep(SECONDS_PER_DELTA)
            yield event

    async def files(self) -> FilesApi:
        raise TransferFailed("The scripted demo model runs no code.")


def _reply(messages: list[Json], is_parallel: bool, _: Translate) -> list[Json]:
    """Tell of any late results, and then go on with the script unless they are all that is new."""
    said = [[block for block in each["content"] if not _is_late(block)] for each in messages]
    last_response = max((n for n, each in enumerate(messages) if each["role"] == "assistant"), default=-1)
    late = [block for each in messages[last_response + 1 :] for block in each["content"] if _is_late(block)]
    told = []
    for result in late:
        if text_of(result["content"]).startswith("€"):
            told += answer(_, _("Refunded {}.") + " ", result)
        else:
            told += answer(_, _("The background call has ended, after {}.") + " ", result)
    if not any(said[last_response + 1 :]):
        return told
    heard = [own for own, each in zip(said, messages, strict=True) if own and each["role"] == "user"]
    return told + _next_line(heard, is_parallel, _)


def _is_late(block: Json) -> bool:
    return block.get("status") in ("completed", "failed")


def _next_line(said: list[list[Json]], is_parallel: bool, _: Translate) -> list[Json]:
    """Play the script from its start, with the results so far."""
    start = max(index for index, content in enumerate(said) if content[0]["type"] != "tool_result")
    prompt = text_of(said[start]).strip()
    script = scripts(_).get(prompt, anything_else)(_)
    blocks = next(script)
    results: list[Json] = []  # Of the calls in `blocks`. With parallel calls off, they come one by one.
    for more in said[start + 1 :]:
        results += more
        if len(results) >= len(_calls(blocks)):
            try:
                blocks = script.send(results)
            except StopIteration:
                return next(anything_else(_))
            results = []
    calls = _calls(blocks)[len(results) :]
    if results:
        return calls if is_parallel else calls[:1]
    if len(calls) > 1 and not is_parallel:
        return [text_block(_("Parallel calls are off, so I'll ask for one at a time.")), calls[0]]
    return blocks


def _calls(blocks: list[Json]) -> list[Json]:
    return [block for block in blocks if block["type"] == "tool_use"]


def _citation(cited: Json, results: list[Json]) -> Json:
    """Of the first paragraph of one of the request's search results."""
    return {
        "type": "search_result_location",
        "cited_text": cited["content"][0]["text"],
        "search_result_index": max(index for index, each in enumerate(results) if each == cited),
        "source": cited["source"],
        "title": cited["title"],
        "start_block_index": 0,
        "end_block_index": 1,
    }


def _events(blocks: list[Json], search_results: list[Json]) -> Iterator[Json]:
    yield {"type": "message_start", "message": {"role": "assistant", "model": MODEL, "content": []}}
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            start = text_block("")
            kind = "text_delta"
            key = "text"
            text = block["text"]
        else:
            start = {**block, "input": {}}
            kind = "input_json_delta"
            key = "partial_json"
            text = to_json(block["input"])
        yield {"type": "content_block_start", "index": index, "content_block": start}
        if "cites" in block:
            citation = {"type": "citations_delta", "citation": _citation(block["cites"], search_results)}
            yield {"type": "content_block_delta", "index": index, "delta": citation}
        for offset in range(0, len(text), 5):
            delta = {"type": kind, key: text[offset : offset + 5]}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop_reason = "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": stop_reason}}
    yield {"type": "message_stop"}
