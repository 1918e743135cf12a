"""Scripts for the local Messages server. A reply is a list of stream events, gates and faults."""

import itertools
import json
import threading
from dataclasses import dataclass, field

from tests.support import PATIENCE

_ids = itertools.count(1)
DROP = object()  # The connection is cut here.


class Gate:
    """A place where a stream or a tool waits until the test opens it."""

    def __init__(self):
        self.reached, self.opened, self.abandoned = threading.Event(), threading.Event(), threading.Event()

    def wait_until_reached(self):
        assert self.reached.wait(PATIENCE), "Nothing reached the gate"

    def open(self):
        self.opened.set()


# The API's own types and words, from its docs and from public reports.
ERRORS = {
    400: ("invalid_request_error", "Could not process image"),
    401: ("authentication_error", "invalid x-api-key"),
    402: ("billing_error", "Your credit balance is too low to access the Anthropic API."),
    403: ("permission_error", "Your API key does not have permission to use the specified resource."),
    404: ("not_found_error", "The requested resource could not be found."),
    405: ("invalid_request_error", "Method Not Allowed"),
    413: ("request_too_large", "Request exceeds the maximum allowed number of bytes."),
    429: (
        "rate_limit_error",
        "This request would exceed your organization's rate limit of 30,000 input tokens per minute. "
        "Please reduce the prompt length or the maximum tokens requested, or try again later.",
    ),
    500: ("api_error", "Internal server error"),
    502: ("api_error", "Bad Gateway"),
    529: ("overloaded_error", "Overloaded"),
}
NO_WORKSPACE = (
    "anthropic-workspace-id is required when authenticating with an identity-linked API key; "
    "send the id of the workspace this request acts in."
)
BAD_WORKSPACE = "anthropic-workspace-id header must be a valid workspace ID."
# Anthropic's documented test string. Claude declines every request that holds it.
DECLINED = (
    "ANTHROPIC_MAGIC_STRING_TRIGGER_REFUSAL_1FAEFB6177B4672DEE07F9D3AFC62588CCD2631EDCF22E8CCC1FB35B501C9C86"
)


@dataclass
class Refusal:
    status: int
    type: str = ""
    message: str = ""
    headers: dict = field(default_factory=dict)
    details: dict | None = None

    @property
    def body(self):
        kind, words = ERRORS[self.status]
        error = {"type": self.type or kind, "message": self.message or words}
        return {"type": "error", "error": error | ({"details": self.details} if self.details else {})}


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


def cited(words, *citations):
    """A text block. Its citations come first, as the API sends them."""
    deltas = [{"type": "citations_delta", "citation": each} for each in citations]
    return _block(
        {"type": "text", "text": "", "citations": []}, deltas + _deltas("text_delta", "text", [words])
    )


def in_source(index, title, quote, source=""):
    place = {"search_result_index": index, "start_block_index": 0, "end_block_index": 1}
    return {
        "type": "search_result_location",
        "cited_text": quote,
        "title": title,
        "source": source or title,
        **place,
    }


def on_page(index, title, quote, page=1):
    place = {"document_index": index, "start_page_number": page, "end_page_number": page + 1}
    return {"type": "page_location", "cited_text": quote, "document_title": title, "file_id": None, **place}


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


def search(id_, *found):
    """The two blocks of a tool search."""
    references = [{"type": "tool_reference", "tool_name": name} for name in found]
    content = {"type": "tool_search_tool_search_result", "tool_references": references}
    return (
        raw_call("tool_search_tool_bm25", json.dumps({"query": "a thing"}), id=id_, type="server_tool_use"),
        whole({"type": "tool_search_tool_result", "tool_use_id": id_, "content": content}),
    )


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


def declining(*blocks, **details):
    explanation = "This request was declined because it could enable cyber harm."
    usual = {"type": "refusal", "category": "cyber", "explanation": explanation}
    return reply(*blocks, stop="refusal", details=usual | details)


def error_event(kind="overloaded_error"):
    words = dict(ERRORS.values()) | {
        "throttlingException": "Too many requests, please wait before trying again."
    }
    return {"type": "error", "error": {"type": kind, "message": words[kind]}}


def pieces(whole_text, size=10):
    return [whole_text[start : start + size] for start in range(0, len(whole_text), size)]
