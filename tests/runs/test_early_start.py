"""A read-only call starts when its block closes, and counts only if the response ends in tool_use."""

import pytest

from chatapp.db import indexing
from chatapp.models import Assistant, CatalogTool, SearchEntry, ToolCall
from tests.support.replies import DROP, Gate, call, error_event, raw_call, reply
from tests.support.tab import eventually, soup


def test_a_read_only_call_runs_while_claude_writes_the_others(api, tab, open_tab, marks, owner):
    calls = call("read", "a"), call("write", "b"), call("pay", "c"), call("echo", "d", value=1)
    api.will(reply(*calls, gate := Gate(), call("echo", "e", value=2)))
    tab.send().has_calls(a="running", b="streaming", c="streaming", d="success")
    tab.shows("Claude is still writing")
    eventually(lambda: marks.count("a"))
    assert (marks.count("b"), marks.count("c"), len(api.raw)) == (0, 0, 1)
    other = open_tab(tab.id)
    eventually(lambda: other.shown == tab.shown)
    marks.release("a", "b")
    tab.has_calls(a="success")
    gate.open()
    tab.until("waiting").click("Approve").until("idle").shows("Claude was still writing")
    assert list(api.results) == list("abcde")
    assert (api.results["a"]["content"], marks.count("a")) == ("result of a", 1)
    assert open_tab(tab.id).shown == tab.shown
    assert soup(owner.get(f"/c/{tab.id}/inspect/").text).text.count("before the response ended") == 2


def test_a_call_that_outlasts_the_response_is_not_started_again(api, tab, marks):
    api.will(reply(call("read", "a"), gate := Gate(), call("echo", "b", value=1)))
    tab.send().has_calls(a="running")
    gate.open()
    tab.has_calls(a="running", b="success")
    marks.release("a")
    tab.until("idle")
    assert (api.results["a"]["content"], marks.count("a")) == ("result of a", 1)


@pytest.mark.parametrize("ending", ["error", "drop", "max_tokens", "refusal", "end_turn", "stop", "crash"])
def test_an_early_result_is_never_sent_unless_the_response_ends_in_tool_use(api, tab, server, owner, ending):
    blocks = [call("repeat", "done", text="se", times=3), call("read", "busy"), gate := Gate()]
    if ending in ("error", "drop"):
        api.will(reply(*blocks, error_event() if ending == "error" else DROP, ends=False))
    else:
        api.will(reply(*blocks, stop=None if ending in ("stop", "crash") else ending))
    tab.send().has_calls(done="success", busy="running")
    {"stop": tab.stop, "crash": server.crash}.get(ending, gate.open)()
    tab.until("idle").ask("Go on")
    assert dict(ToolCall.objects.values_list("tool_use_id", "state")) == {
        "done": "cancelled",
        "busy": "cancelled",
    }
    assert not any(b"sesese" in body for body in api.raw)
    indexing.catch_up()
    assert not SearchEntry.objects.filter(words__contains="sesese")
    assert soup(owner.get(f"/c/{tab.id}/inspect/").text).text.count("cancelled") == 2


@pytest.mark.parametrize("policy", ["ask", "off"])
def test_the_policy_counts_as_it_is_when_the_block_closes(api, tab, marks, policy):
    api.will(reply(first := Gate(), call("read", "a"), call("echo", "b", value=1), Gate()))
    tab.send()
    first.wait_until_reached()
    CatalogTool.objects.filter(name="read").update(policy=policy)
    first.open()
    tab.has_calls(a="streaming", b="success")
    assert marks.count("a") == 0


def test_invalid_input_and_calls_past_the_limit_wait(api, tab, marks, limit):
    limit(max_parallel_calls=1)
    api.will(
        reply(raw_call("read", '{"key":', id="bad"), call("read", "a"), call("read", "b"), gate := Gate())
    )
    tab.send().has_calls(bad="streaming", a="running", b="streaming")
    marks.release("a", "b")
    gate.open()
    tab.until("idle").has_calls(bad="error", a="success", b="success")


def test_a_hidden_trace_shows_only_the_state_of_an_early_call(api, tab):
    Assistant.objects.create(name="Quiet", is_default=True, shows_details=False)
    api.will(reply(call("echo", "a", value="zzsecret"), Gate()))
    tab.send().has_calls(a="success")
    assert "zzsecret" not in str(tab.frames)
