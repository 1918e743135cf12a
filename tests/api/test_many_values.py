"""Small bodies that hold very many values."""

import json
import time
import tracemalloc

import pytest

from chatapp.live import parsing
from tests.support.tab import eventually

RUN = {"threadId": "t", "runId": "r", "messages": []}


def compact(value):
    return json.dumps(value, separators=(",", ":"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_api_refuses_them_without_building_them(bot, encoding):
    body = compact({"text": "Hi", "attachments": [1] * 600_000}).encode(encoding)
    tracemalloc.start()
    try:
        answer = bot.post("messages", content=body)
        _now, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (answer.status_code, answer.json()["field"]) == (413, "body")
    assert "over 10,000 values" in answer.json()["error"]
    assert peak < 60_000_000


def test_unknown_fields_count_and_punctuation_in_a_text_does_not(bot):
    assert bot.say(**{f"k{n}": 0 for n in range(20_000)}).status_code == 413
    assert bot.ask('\\",[{' * 8_000, tools_off=["x"] * 5_000)["state"] == "done"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"state": [0] * 200_000}, "over 100,000 values"),
        ({"messages": [{"id": "1", "role": "user", "content": [0] * 2_000}]}, "content has over 1,000"),
        ({"tools": [0] * 2_000}, "over 1,000 items"),
        ({"context": [0] * 2_000}, "over 1,000 items"),
        ({"resume": [0] * 2_000}, "over 1,000 items"),
        ({"forwardedProps": dict.fromkeys(range(2_000))}, "over 1,000 items"),
    ],
)
def test_ag_ui_refuses_them(bot, fields, words):
    assert words in bot.post(f"{bot.url}/api/ag-ui", json=RUN | fields).json()["error"]


def test_ag_ui_stops_at_the_first_bad_message(bot):
    error = bot.post(f"{bot.url}/api/ag-ui", json=RUN | {"messages": [0] * 30_000}).json()["error"]
    assert ("messages.0" in error, "messages.1" in error) == (True, False)


def test_the_socket_refuses_them_and_goes_on(tab):
    tab.socket.send(compact({"type": "send", "text": "Hi", "attachments": [1] * 400_000}))
    eventually(lambda: any("over 10,000 values" in frame.get("message", "") for frame in tab.frames))
    tab.ask().shows("OK.")


@pytest.mark.parametrize("text", ['"' + '\\"' * 500_000, '""' * 5_000_000], ids=["unended", "adjacent"])
def test_broken_strings_take_no_longer_than_their_length(text):
    start = time.thread_time()
    with pytest.raises(json.JSONDecodeError):
        parsing.parse(text)
    assert time.thread_time() - start < 1
