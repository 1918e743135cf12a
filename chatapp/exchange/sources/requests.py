"""Histories, request bodies and responses, as a program that calls the API logs them.

Each request repeats the history so far. One that goes on from an earlier line continues that line's
conversation, even if other conversations' lines come between.
"""

import contextlib
import hashlib
import json
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from django.utils.translation import gettext as _

from chatapp.claude import converse
from chatapp.claude.blocks import CALLS, Json, cleaned
from chatapp.exchange.bundle import Unreadable
from chatapp.exchange.sources.log import Log, Placed, inside

# Where loggers put a request and its response: most of them, and Bedrock's invocation log.
_PAIRS = (("request", "response"), ("input", "output"))
_BODIES = ("body", "inputBodyJson", "outputBodyJson")
_NOT_ALWAYS_REPEATED = ("thinking", "redacted_thinking", "converse_cachePoint")


@dataclass
class _Thread:
    log: Log
    digest: bytes = b""  # Of its messages so far.
    system: Any = None
    unread: Placed | None = None  # The last request's response, if that is no message.


def holds_request(record: Any) -> bool:
    request, _response = _exchange(record)
    return _is_request(request)


def read(records: list[Placed]) -> list[Log | Json]:
    found: list[_Thread | Json] = []
    by_digest: dict[bytes, _Thread] = {}
    thread = None
    was_list = False
    for place, record in records:
        request, response = _exchange(record)
        if isinstance(record, dict) and record.get("format") == "tooltrail":
            found.append(record)
            thread = None
            continue
        if _is_request(request) or isinstance(request, list):
            thread = _continue(by_digest, place, request)
            was_list = isinstance(request, list)
            if not thread.log.entries:
                found.append(thread)
            _add_request(thread, place, request)
        elif message := _message_in(record):
            if thread is None or (was_list and message["role"] != "assistant"):
                thread = _Thread(Log())
                found.append(thread)
            response = record
            was_list = False
        elif thread and isinstance(record, dict) and "error" in record:
            response = record
        else:
            cause = _('Expected a message, a list of messages, or an object with a "messages" list.')
            raise Unreadable(place, cause)
        if by_digest.get(thread.digest) is thread:
            del by_digest[thread.digest]
        if message := _message_in(response):
            thread.log.add(place or "message", message)
            thread.digest = _chained(thread.digest, message)
        elif response:
            thread.unread = place, response
        by_digest[thread.digest] = thread
    return [_finished(each) if isinstance(each, _Thread) else each for each in found]


def _exchange(record: Any) -> tuple[Any, Any]:
    """The request in a record, and its response if the record has that too."""
    if not isinstance(record, dict) or "role" in record:
        return record, None
    for request, response in _PAIRS:
        body = _body(record.get(request))
        if _is_request(body):
            return body, _body(record.get(response))
    return _body(record), _body(record.get("response"))


def _body(value: Any) -> Any:
    if isinstance(value, dict) and not _is_request(value):
        value = next((value[key] for key in _BODIES if key in value), value)
    if isinstance(value, str):
        with contextlib.suppress(ValueError, RecursionError):
            return cleaned(json.loads(value, parse_constant=str, parse_float=_finite))
    return value


def _finite(number: str) -> float | str:
    return number if abs(float(number)) == float("inf") else float(number)


def _is_request(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("messages"), list)


def _message_in(value: Any) -> Json | None:
    match value:
        case {"role": _}:
            return dict(value)
        case {"output": {"message": {"role": _} as message}}:  # A whole Converse response.
            return dict(message)
    return None


def _parts(request: Json | list[Any]) -> tuple[str, list[Any], Any]:
    """The path of its messages, its messages, and its system prompt."""
    if isinstance(request, list):
        return "", request, None
    return "messages", request["messages"], request.get("system")


def _continue(by_digest: dict[bytes, _Thread], place: str, request: Json | list[Any]) -> _Thread:
    """The longest conversation that `request` goes on from, or a new one."""
    _path, messages, system = _parts(request)
    digests = list(accumulate(messages, _chained, initial=b""))[1:]
    same = by_digest.get(digests[-1]) if digests else None
    if same and same.system == system:
        is_retry = isinstance(messages[-1], dict) and messages[-1].get("role") == "user"
        if is_retry:
            return same
    earlier = (by_digest[digest] for digest in reversed(digests[:-1]) if digest in by_digest)
    if thread := next(earlier, None):
        return by_digest.pop(thread.digest)
    return _Thread(Log(place))


def _add_request(thread: _Thread, place: str, request: Json | list[Any]) -> None:
    path, messages, system = _parts(request)
    digests = list(accumulate(messages, _chained, initial=b""))
    known = digests.index(thread.digest)
    new = [(inside(place, f"{path}[{n}]"), each) for n, each in enumerate(messages) if n >= known]
    if new and system and _gist(system) != _gist(thread.system):
        prompt = inside(place, "system"), {"role": "system", "content": system}
        if known:  # A changed prompt must not come between a call and its result.
            new.append(prompt)
        else:
            new.insert(0, prompt)
    for where, message in new:
        thread.log.add(where, message)
    thread.digest = digests[-1]
    thread.system = system
    thread.unread = None


def _finished(thread: _Thread) -> Log:
    if thread.unread:
        place, response = thread.unread
        block = {"type": "unread_response", "response": response}
        thread.log.add(place or "response", {"role": "assistant", "content": [block]})
    return thread.log


def _chained(digest: bytes, message: Any) -> bytes:
    if isinstance(message, dict):
        gist = [message.get("role"), _gist(message.get("content"))]
    else:
        gist = message
    return hashlib.sha256(digest + json.dumps(gist, sort_keys=True).encode()).digest()


def _gist(content: Any) -> list[Any]:
    """What is the same in a response and in each later copy of it. Cache markers move, and SDKs add keys."""
    gist: list[Any] = []
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, dict) and block and "type" not in block:
            block = converse.to_messages(block)
        match block:
            case str(text) | {"type": "text", "text": str(text)}:
                if text.strip():
                    gist.append(text.strip())
            case {"type": kind} if kind in CALLS:
                gist.append([block.get("id"), block.get("name"), block.get("input")])
            case {"type": "tool_result"}:
                gist.append([block.get("tool_use_id"), _gist(block.get("content"))])
            case {"type": kind} if kind not in _NOT_ALWAYS_REPEATED:
                gist.append({k: v for k, v in block.items() if v is not None and k != "cache_control"})
    return gist
