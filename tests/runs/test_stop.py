import pytest

from tests.support import PATIENCE
from tests.support.replies import Gate, Refusal, call, raw_call, reply, text, thinking
from tests.support.tab import eventually


@pytest.mark.parametrize(
    ("script", "kept", "sent_back", "calls"),
    [
        (lambda gate: [gate], "", [], {}),
        (lambda gate: reply(thinking("Half a thou", gate)), "Half a thou", [], {}),
        (lambda gate: reply(thinking("Hm"), text("Half a wo", gate)), "Half a wo", ["thinking", "text"], {}),
        (
            lambda gate: reply("Hi", call("write", "a"), raw_call("write", '{"k', gate, id="b")),
            '{"k',
            ["text"],
            {"a": "cancelled", "b": "cancelled"},
        ),
    ],
)
def test_stop_in_a_stream_closes_it_and_keeps_what_came(
    api, tab, open_tab, marks, script, kept, sent_back, calls
):
    gate = Gate()
    api.will(script(gate))
    tab.send().shows(kept)
    gate.wait_until_reached()
    other = open_tab(tab.id).stop()
    assert gate.abandoned.wait(PATIENCE)
    assert tab.until("idle").shown == other.shown
    assert kept in tab.text
    assert tab.calls == calls
    assert not tab.page.select(".working")
    tab.ask("Next").shows("OK.")
    assert [b["type"] for m in api.messages if m["role"] == "assistant" for b in m["content"]] == sent_back
    assert marks.count("a") == 0


def test_stop_keeps_finished_results_and_cancels_the_rest(api, tab, marks, limit):
    limit(max_parallel_calls=2)
    calls = [call("echo", "done", value=1), call("write", "blocks"), call("fetch", "awaits")]
    api.will(reply(*calls, call("read", "queued"), call("pay", "asks")))
    tab.send().has_calls(done="success", blocks="running", awaits="running", asks="awaiting_approval")
    eventually(lambda: marks.count("awaits"))
    assert list(tab.stop().calls.values()) == ["success"] + ["cancelled"] * 4
    assert eventually(lambda: marks.count("awaits.cancelled")) == 1
    assert "may still have finished" in tab.row("blocks").select_one(".error-line").text
    assert len(api.requests) == 1
    tab.ask("Next")
    assert api.results["done"]["content"] == "1"
    assert "may still have finished" in api.results["blocks"]["content"]
    assert "was not run" in api.results["queued"]["content"]
    assert marks.count("queued") == marks.count("asks") == 0


def test_stop_ends_a_countdown(api, tab):
    api.will(Refusal(429, "rate_limit_error", headers={"retry-after": "100"}))
    tab.send().shows("Retrying in").stop()
    assert "Retrying" not in tab.text
    assert len(api.requests) == 1


def test_a_message_sent_during_a_run_waits_its_turn(api, tab, open_tab, marks):
    api.will(reply(call("read", "a"), call("echo", "b", value=1)), reply("First done."))
    tab.send("First").has_calls(a="running", b="success")
    open_tab(tab.id).send("Second").send("Third")
    tab.shows("ThirdWaiting its turn")
    marks.release("a")
    tab.until("idle")
    said = [message["content"][0].get("text") for message in api.messages]
    assert said == ["First", None, None, "First done.", "Second", "OK.", "Third"]


def test_stop_returns_a_waiting_message_to_the_composer(api, tab, open_tab):
    api.will([Gate()])
    tab.send("First").send("Second").stop()
    returned = open_tab(tab.id).ask("Third").page.select_one("[data-returned]")
    assert returned["data-text"] == "Second"
    other = open_tab(tab.id).do("take_back", returned=returned["data-returned"])
    assert not other.page.select("[data-returned]")
    assert tab.act("take_back", returned=returned["data-returned"])["type"] == "error"
    assert b"Second" not in api.raw[-1]
