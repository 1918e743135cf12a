import hashlib
import json

import pytest

from chatapp.models import Message, ModelCall, Prompt, ToolCall
from chatapp.toolbox import system_prompt
from tests.support.replies import call, raw_call, reply, text, thinking, whole
from tests.support.tab import eventually

SEARCH_RESULT = {"type": "web_search_tool_result", "tool_use_id": "srv", "content": [{"title": "Found"}]}


def search():
    return raw_call("web_search", '{"query": "x"}', id="srv", type="server_tool_use")


def kinds(message):
    return [block["type"] for block in message["content"]]


def test_calls_that_finish_in_reverse_stay_under_their_own_ids(api, tab, open_tab, marks):
    api.will(
        reply("Three.", call("read", "a", key="x"), call("read", "b", key="x"), call("read", "c", key="y"))
    )
    tab.send().has_calls(a="running", b="running", c="running")
    for id_ in "cba":
        marks.release(id_)
        tab.has_calls(**{id_: "success"})
    tab.until("idle")
    for id_ in "abc":
        assert tab.row(id_).select_one(".result pre").text == f"result of {id_}"
    assert api.messages[-1]["content"] == [
        {"type": "tool_result", "tool_use_id": id_, "content": f"result of {id_}", "is_error": False}
        for id_ in "abc"
    ]
    assert "3 calls in parallel" in tab.text
    assert open_tab(tab.id).shown == tab.shown


def test_32_blocking_calls_run_at_once(api, tab):
    api.will(reply(*(call("meet") for _ in range(32))))
    assert list(tab.ask().calls.values()) == ["success"] * 32


def test_calls_past_the_limit_queue(api, tab, marks, limit):
    limit(max_parallel_calls=2)
    api.will(reply(call("read", "a"), call("read", "b"), call("read", "c")))
    tab.send().has_calls(a="running", b="running", c="queued")
    marks.release("b")
    tab.has_calls(a="running", b="success", c="running")


def test_a_failing_call_gives_an_error_result_and_spares_its_siblings(api, tab):
    api.will(
        reply(
            call("fail", "raises", message="Location cannot be empty\nsecond line"),
            call("nothing", "unknown"),
            call("repeat", "wrong", text="a", times="many"),
            call("slow_write", "slow"),
            call("calculator", "fine", expression="0.1+0.2"),
        )
    )
    tab.ask().has_calls(raises="error", unknown="error", wrong="error", slow="interrupted", fine="success")
    said = {id_: result["content"] for id_, result in api.results.items()}
    assert said["raises"] == "Error: Location cannot be empty\nsecond line"
    assert said["unknown"].startswith(
        'Error: The tool "nothing" is unknown, or switched off. You can use: ask_user, build, calc'
    )
    assert said["wrong"] == "Error: Invalid input. times: 'many' is not of type 'integer'"
    assert "outcome is unknown" in said["slow"]
    assert said["fine"] == "0.3"
    assert [result["is_error"] for result in api.results.values()] == [True] * 4 + [False]
    assert tab.row("raises").select_one(".error-line").text == "Location cannot be empty"


@pytest.mark.parametrize(("sent", "zone"), [("Asia/Saigon", "Asia/Saigon"), ("../Nowhere", "UTC")])
def test_a_tool_is_given_the_user_their_zone_and_the_id(api, tab, sent, zone):
    api.will(reply(call("whoami", "a")))
    tab.ask(time_zone=sent)
    assert json.loads(api.results["a"]["content"]) == ["owner", zone, "a", 1]


def test_progress_shows_in_the_row_while_it_runs(api, tab, open_tab, marks):
    api.will(reply(call("fetch", "a", progress="3 of <7>")))
    tab.send()
    eventually(lambda: tab.page.select(".progress"))
    assert open_tab(tab.id).row("a").select_one(".progress").text == "3 of <7>"
    marks.release("a")
    assert not tab.until("idle").page.select(".progress")


def test_a_huge_result_is_cut_for_claude_and_whole_on_demand(api, tab, owner):
    api.will(reply(call("repeat", "a", text="x", times=5_000_000)))
    tab.ask()
    sent = api.results["a"]["content"]
    assert len(sent) == 100_000
    assert "Truncated: the whole result has 5,000,000 characters" in sent
    assert "Claude got only an excerpt" in tab.row("a").text
    assert tab.bytes < 50_000
    assert owner.get(tab.row("a").select_one("[data-whole]")["data-whole"]).content == b"x" * 5_000_000


def test_the_results_of_one_response_share_a_budget(api, tab, limit):
    limit(max_total_result_chars=2_100, max_stored_result_bytes=3_000)
    api.will(
        reply(*(call("repeat", id_, text="é", times=n) for id_, n in [("a", 9000), ("b", 100), ("c", 1200)]))
    )
    tab.ask()
    assert [len(result["content"]) for result in api.results.values()] == [1000, 100, 1000]
    stored = ToolCall.objects.get(tool_use_id="a").result
    assert len(stored.encode()) <= 3_000
    assert "TOOLTRAIL_MAX_STORED_RESULT_BYTES" in stored


def test_requests_ask_for_caching_and_readable_thinking(api, tab):
    tab.ask()
    (body,) = api.requests
    assert (body["model"], body["max_tokens"]) == ("claude-sonnet-5-6", 32_000)
    assert body["cache_control"] == {"type": "ephemeral"}
    assert body["thinking"] == {"type": "adaptive", "display": "summarized"}
    assert "pause" not in [tool["name"] for tool in body["tools"]]


def test_a_model_is_sent_only_what_it_takes(api, tab, settings):
    settings.TOOLTRAIL_MODEL = "claude-small-9"
    thinking_types = {"thinking": {"types": {"adaptive": {"supported": False}}}}
    api.models["claude-small-9"] = {
        "id": "claude-small-9",
        "max_tokens": 8192,
        "capabilities": thinking_types,
    }
    tab.ask()
    assert api.requests[0]["max_tokens"] == 8192
    assert "thinking" not in api.requests[0]


def test_the_stored_hash_is_that_of_the_bytes_sent(api, tab):
    api.will(reply(thinking("Hm"), call("echo", value={"z": "Hà", "a": 1.5})))
    tab.ask("Chào 👋")
    hashes = [hashlib.sha256(body).hexdigest() for body in api.raw]
    assert list(ModelCall.objects.order_by("pk").values_list("body_hash", flat=True)) == hashes
    assert Prompt.objects.count() == 1


def test_thinking_is_folded_and_replayed_intact(api, tab):
    redacted = whole({"type": "redacted_thinking", "data": "opaque"})
    api.will(
        reply(thinking("Let me ", "see."), redacted, call("echo", value=1)), reply(thinking("So."), "Done.")
    )
    tab.ask().ask()
    assert kinds(api.messages[1]) == ["thinking", "redacted_thinking", "tool_use"]
    assert kinds(api.messages[3]) == ["thinking", "text"]
    assert tab.page.select_one("details.folded:not([open]) div").text == "Let me see."


def test_thinking_leaves_for_good_when_the_prompt_changes(api, tab, monkeypatch):
    api.default = lambda body: reply(thinking("Hm"), "Yes.")
    tab.ask()
    with monkeypatch.context() as patch:
        patch.setattr(system_prompt, "BUILT_IN", "Another prompt")
        tab.ask().ask()
        assert [kinds(message)[0] for message in api.messages[1::2]] == ["text", "thinking"]
    tab.ask().ask()
    assert [kinds(message)[0] for message in api.messages[1::2]] == ["text", "text", "text", "thinking"]


@pytest.mark.parametrize(
    ("response", "sent_back", "words"),
    [
        (reply("\n", call("meet_nobody")), ["tool_use"], ""),
        (reply(text("\n\n"), thinking("Hm"), "Hi"), ["thinking", "text"], "Hi"),
        (reply(), None, "reply was empty"),
        (reply(thinking("Only this")), None, "reply was empty"),
        (reply("Hi", thinking("Hm"), stop="max_tokens"), ["text"], "length limit"),
        (reply(text("Half a sent", closed=False), stop="max_tokens"), ["text"], "length limit"),
        (reply("Hi", stop="stop_sequence"), ["text"], "Hi"),
        (reply("Hi", stop="tool_use"), ["text"], "Hi"),
        (reply("Hi", stop="model_context_window_exceeded"), ["text"], "context window is full"),
        (
            reply("Hi", call("pay"), stop="refusal", details={"explanation": "Policy."}),
            None,
            "declined.*Policy",
        ),
        (reply("Hi", stop="schema_enforcement_failed"), None, "schema"),
        (reply("Hi", call("pay"), stop="brand_new"), ["text", "tool_use"], "doesn't know. brand_new"),
        (reply(whole({"type": "thinking", "thinking": "Unsigned"}), "Hi"), ["text"], "Unsigned"),
        (
            reply(whole({"type": "text", "text": "Hi", "extra": 1}, {"type": "new_delta", "x": 1})),
            ["text"],
            "Hi",
        ),
        (
            reply(whole({"type": "novel", "x": "a"}, {"type": "novel_delta", "x": "b"})),
            ["novel"],
            '"x": "ab"',
        ),
        (reply(text("a\0", "\ud83d", "\udc4b \ud83d")), ["text"], "a\ufffd👋 \ufffd"),
    ],
)
def test_any_response_leaves_a_history_that_works(api, tab, response, sent_back, words):
    api.will(response)
    tab.ask().ask("Again")
    assert (kinds(api.messages[1]) if api.messages[1]["role"] == "assistant" else None) == sent_back
    assert all(word in tab.text for word in words.split(".*"))
    assert tab.text.endswith("OK.")
    assert not ToolCall.objects.exclude(started_at=None).exists()


def test_max_tokens_in_a_calls_input_runs_nothing(api, tab, marks):
    api.will(reply(call("write", "a"), raw_call("write", '{"te', id="b", closed=False), stop="max_tokens"))
    tab.ask().has_calls(a="error", b="cancelled").shows("length limit")
    assert tab.row("b").select_one(".request pre").text == '{"te'
    tab.ask()
    assert list(api.results) == ["a"]
    assert marks.count("a") == marks.count("b") == 0


@pytest.mark.parametrize("written", ['{"value": ', "[1]", '{"value": NaN}', '{"value": 1e999}', "[" * 5000])
def test_invalid_input_never_reaches_the_tool(api, tab, written):
    api.will(reply(raw_call("echo", written, id="a")))
    tab.ask().has_calls(a="error").shows("invalid JSON")
    assert "invalid JSON" in api.results["a"]["content"]
    assert ToolCall.objects.get().started_at is None


def test_repeated_and_odd_ids_are_made_usable(api, tab):
    api.will(
        reply(call("echo", "a.1", value=1), call("echo", "a.1", value=2)), reply(call("echo", "a_1", value=3))
    )
    tab.ask()
    assert {id_: r["content"] for id_, r in api.results.items()} == {"a_1": "1", "a_1_2": "2", "a_1_3": "3"}


def test_overlapping_blocks_are_told_apart_by_index(api, tab):
    events = reply(raw_call("echo", '{"value"', ": 1}", id="a"), raw_call("echo", '{"value"', ": 2}", id="b"))
    first, second = events[1:5], events[5:9]
    api.will([events[0], *(event for pair in zip(first, second, strict=True) for event in pair), *events[9:]])
    tab.ask()
    assert {id_: result["content"] for id_, result in api.results.items()} == {"a": "1", "b": "2"}


def test_a_paused_turn_is_sent_back_and_its_call_pairs_across_responses(api, tab, open_tab):
    api.will(reply("Searching.", search(), stop="pause_turn"), reply(whole(SEARCH_RESULT), "Done."))
    tab.ask().has_calls(srv="success")
    assert [message["role"] for message in api.messages] == ["user", "assistant"]
    assert "Found" in tab.row("srv").select_one(".result").text
    assert open_tab(tab.id).shown == tab.shown
    tab.ask()


def test_a_server_call_that_never_got_its_result_leaves_the_history(api, tab, limit):
    limit(max_steps=1)
    api.will(reply(thinking("Hm"), search(), stop="pause_turn"))
    tab.ask().has_calls(srv="cancelled").ask()
    assert [message["role"] for message in api.messages] == ["user", "user"]


def test_usage_is_overwritten_not_added(api, tab):
    api.will(reply("Hi", usage={"input_tokens": 3, "cache_read_input_tokens": 1000, "output_tokens": 7}))
    tab.ask()
    logged = ModelCall.objects.get()
    assert logged.usage == {"input_tokens": 3, "cache_read_input_tokens": 1000, "output_tokens": 7}
    assert (logged.request_id, logged.stop_reason) == ("req_1", "end_turn")
    assert logged.started_at <= logged.first_token_at <= logged.ended_at


def test_a_run_pauses_at_the_step_limit_until_continue(api, tab, limit):
    limit(max_steps=2)
    api.will(*(reply(call("echo", value=n)) for n in range(3)))
    tab.ask().shows("TOOLTRAIL_MAX_STEPS")
    assert len(api.requests) == 2
    tab.click("Continue").until("idle")
    assert tab.text.endswith("OK.")
    assert "TOOLTRAIL_MAX_STEPS" not in tab.text
    assert Message.objects.filter(kind="results").count() == 3
