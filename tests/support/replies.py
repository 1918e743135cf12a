"""Scripts for the local Messages server. A reply is a list of stream events, gates and faults."""

import itertools
import json
import threading
from dataclasses import dataclass, field

_ids = itertools.count(1)
DROP = object()  # The connection is cut here.


class Gate:
    """A place where a stream or a tool waits until the test opens it."""

    def __init__(self):
        self.reached, self.opened, self.abandoned = threading.Event(), threading.Event(), threading.Event()

    def wait_until_reached(self):
        assert self.reached.wait(15), "Nothing reached the gate"

    def open(self):
        self.opened.set()


@dataclass
class Refusal:
    status: int
    type: str = "api_error"
    message: str = "It went wrong"
    headers: dict = field(default_factory=dict)


def _block(start, deltas=(), closed=True):
    return [
        {"type": "content_block_start", "content_block": start},
        *({"type": "content_block_delta", "delta": d} if isinstance(d, dict) else d for d in deltas),
        *([{"type": "content_block_stop"}] if closed else []),
    ]


def _deltas(kind, key, parts):
    """Parts that aren't text are gates, or seconds to sleep."""
    return [{"type": kind, key: part} if isinstance(part, str) else part for part in parts]


def text(*parts, closed=True):
    return _block({"type": "text", "text": ""}, _deltas("text_delta", "text", parts), closed)


def thinking(*parts):
    deltas = [*_deltas("thinking_delta", "thinking", parts), {"type": "signature_delta", "signature": None}]
    return _block({"type": "thinking", "thinking": "", "signature": ""}, deltas)


def raw_call(name, *parts, id=None, closed=True, type="tool_use"):
    start = {"type": type, "id": id or f"toolu_{next(_ids):08}", "name": name, "input": {}}
    return _block(start, _deltas("input_json_delta", "partial_json", parts), closed)


def call(name, id=None, /, **given):
    return raw_call(name, json.dumps(given) if given else "", id=id)


def whole(block, *deltas):
    return _block(block, deltas)


def reply(*blocks, stop=None, ends=True, usage=None, details=None):
    """Blocks may be mixed with gates, DROP and error events. Text stands for a block of it."""
    usage = usage or {"input_tokens": 10, "output_tokens": 5}
    events = [
        {"type": "message_start", "message": {"model": "claude-sonnet-5-6", "content": [], "usage": usage}}
    ]
    indexes = itertools.count()
    for block in (text(each) if isinstance(each, str) else each for each in blocks):
        if isinstance(block, list):
            index = next(indexes)
            events += [{**event, "index": index} if isinstance(event, dict) else event for event in block]
        else:
            events.append(block)
    starts = [
        event["content_block"] for event in events if isinstance(event, dict) and "content_block" in event
    ]
    stop = stop or ("tool_use" if any(start["type"] == "tool_use" for start in starts) else "end_turn")
    delta = {"type": "message_delta", "delta": {"stop_reason": stop, "stop_details": details}, "usage": usage}
    return events + ([delta, {"type": "message_stop"}] if ends else [])


def error_event(kind="overloaded_error"):
    return {"type": "error", "error": {"type": kind, "message": "It went wrong"}}


def pieces(whole_text, size=10):
    return [whole_text[start : start + size] for start in range(0, len(whole_text), size)]
