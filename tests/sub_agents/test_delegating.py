"""A sub-agent's start, its limits and its end."""

import json
from decimal import Decimal

import pytest

from chatapp.models import Assistant, CatalogTool, Conversation, ModelCall, Run, Spending, ToolCall
from chatapp.runs import sub_agents
from chatapp.toolbox import system_prompt
from tests.support.replies import Gate, Refusal, call, reply, text
from tests.support.sub_agents import delegating, line, opened, requests_of, sub_agent
from tests.support.tab import eventually

DEAR = {"input_tokens": 100_000, "output_tokens": 0}


def test_each_report_comes_back_under_its_own_id(api, tab, marks, owner):
    north = [reply(call("write", "n1")), reply("North is fine.")]
    south = [reply(call("read", "s1", key="Tejo")), reply("South is late.")]
    api.will(delegating(api, north=north, south=south), reply("Both checked."))
    tab.send("A secret question")
    tab.has_calls(south="running")
    eventually(lambda: line(tab, "south") == "Now: read, key: Tejo · 1 call")
    assert "2 sub-agents in parallel" in tab.text
    assert opened(owner, tab, "south").select_one('[data-tool-use-id="s1"]')["data-state"] == "running"
    marks.release("s1")
    tab.has_calls(north="running", south="success")
    marks.release("n1")
    tab.until("idle").shows("Both checked.")
    assert {id_: each["content"] for id_, each in api.results.items()} == {
        "north": "North is fine.",
        "south": "South is late.",
    }
    assert line(tab, "north") == "North is fine. · 1 call"

    first = requests_of(api, "north")[0]
    assert "secret" not in json.dumps(first["messages"])
    assert first["system"][0]["text"] == api.system + system_prompt.SUB_AGENT
    assert {each["name"] for each in first["tools"]} == set(api.tools) - {"delegate"}
    assert "north" not in owner.get("/conversations/").text


def test_a_sub_agent_cannot_delegate_or_use_a_tool_that_is_off(api, tab, marks):
    asks = reply(call("delegate", "deeper", task="More"), call("write", "w"))
    api.will(delegating(api, a=[asks, reply("No.")]))
    tab.ask(tools_off=["write"])
    assert "unknown, or switched off" in api.result("deeper")["content"]
    assert "unknown, or switched off" in api.result("w")["content"]
    assert Conversation.objects.count() == 2


def test_it_has_the_assistants_cheaper_model_and_no_tool_that_the_parents_model_lacks(api, tab):
    assistant = Assistant.objects.create(name="Audit", sub_agent_model="claude-haiku-4-5")
    CatalogTool.objects.filter(name="echo").update(refusals={"claude-sonnet-5-6": "No"})
    api.will(delegating(api, a=[reply("Done.")]))
    tab.ask(assistant=assistant.pk)
    (request,) = requests_of(api, "a")
    assert (request["model"], api.requests[-1]["model"]) == ("claude-haiku-4-5", "claude-sonnet-5-6")
    assert "echo" not in {each["name"] for each in request["tools"]}


def test_an_admin_turns_it_off(api, tab):
    CatalogTool.objects.filter(name="delegate").update(policy="off")
    api.will(delegating(api, a=[]))
    tab.ask().has_calls(a="error")
    assert "delegate" not in api.tools
    assert Conversation.objects.count() == 1


@pytest.mark.parametrize("given", [{}, {"task": " \n"}, {"task": ["a"]}, {"task": "a", "model": "b"}])
def test_a_call_with_no_usable_task_starts_nothing(api, tab, given):
    api.will(reply(call("delegate", "a", **given)))
    tab.ask().has_calls(a="error")
    assert Conversation.objects.count() == 1


def test_more_queue_and_then_get_an_error_and_none_is_a_run_of_the_users(api, open_tab, limit, monkeypatch):
    monkeypatch.setattr(sub_agents, "MOST_AT_ONCE", 2)
    monkeypatch.setattr(sub_agents, "MOST_IN_A_TURN", 4)
    limit(max_runs=2)
    gate = Gate()
    api.will(delegating(api, **{task: [reply(text("Do", gate, "ne."))] for task in "abcde"}))
    tab = open_tab().send().has_calls(a="running", b="running", c="queued", d="queued", e="error")
    open_tab().ask("Another chat")
    tab.do("cancel", call=tab.row("d")["data-execution"]).has_calls(d="cancelled")
    api.will(delegating(api, f=[]))
    gate.open()
    tab.until("idle").has_calls(a="success", b="success", c="success", f="error")
    assert "sub-agents at most" in api.result("e")["content"]
    api.will(delegating(api, g=[]))
    tab.ask().has_calls(g="success")


def test_with_parallel_calls_off_they_work_one_at_a_time(api, tab):
    gate = Gate()
    api.will(delegating(api, a=[reply(text("Do", gate, "ne."))], b=[]))
    tab.send(parallel=False).has_calls(a="running", b="queued")
    gate.open()
    tab.until("idle")
    assert requests_of(api, "b")[0]["tool_choice"]["disable_parallel_tool_use"]


def test_its_cost_counts_once_in_the_turn_the_chat_the_day_and_the_overview(api, tab, boss):
    api.will(delegating(api, a=[reply("A", usage=DEAR)], b=[reply("B", usage=DEAR)]))
    tab.ask()
    spent = sum(ModelCall.objects.values_list("cost", flat=True))
    assert spent > 2 * Decimal(sub_agent("a").usage["dollars"]) > 0
    assert Decimal(Conversation.objects.get(pk=tab.id).usage["dollars"]) == spent
    assert Spending.objects.get().dollars == spent
    in_words = f"${spent:.2f}"
    assert in_words in tab.page.select_one(".turn summary").text
    assert boss.get(f"/c/{tab.id}/inspect/").text.count(in_words) == 2
    overview = boss.get("/admin/chatapp/overview/")
    ((row, figure),) = overview.context["dearest"]
    assert (row["chat"], row["dollars"]) == (tab.id, spent)
    assert boss.get(figure.url).context["cl"].result_count == 4


def test_the_turns_cost_limit_ends_them_and_pauses_the_run(api, tab, marks):
    assistant = Assistant.objects.create(name="Thrifty", max_dollars="0.10")
    marks.release("w")
    api.will(delegating(api, a=[reply(call("write", "w"), usage=DEAR)], b=[]))
    tab.ask(assistant=assistant.pk, parallel=False).has_calls(a="error", b="error")
    assert requests_of(api, "b") == []
    assert Run.objects.get(conversation=tab.id).reason == "cost_limit"
    assert "which is this assistant's limit" in tab.row("a").select_one(".error-line").text
    tab.click("Continue").until("idle")
    assert "cost_limit" in api.result("a")["content"]
    assert "w: write {} (success)" in api.result("a")["content"]


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        (Refusal(403), "permission"),
        (reply("Half a rep", stop="max_tokens"), "max_tokens"),
        (reply(), "empty"),
    ],
)
def test_one_that_fails_says_what_it_had_changed(api, tab, marks, last, cause):
    marks.release("w", "r")
    api.will(delegating(api, a=[reply(call("write", "w"), call("read", "r")), last], b=[reply("Fine.")]))
    tab.ask().has_calls(a="error", b="success")
    said = api.result("a")["content"]
    assert cause in said
    assert "w: write {} (success)" in said
    assert "r: read" not in said


def test_one_is_cancelled_alone_and_stop_ends_the_rest(api, tab, marks):
    gate = Gate()
    streaming = [reply(text("Half", gate))]
    api.will(delegating(api, a=[reply(call("fetch", "f"))], b=streaming, c=[reply(call("pay", "p"))]))
    tab.send().has_calls(p="awaiting_approval")
    eventually(lambda: marks.count("f"))
    tab.click("Cancel it", '[data-tool-use-id="a"]').has_calls(a="cancelled", b="running")
    eventually(lambda: marks.count("f.cancelled"))
    gate.wait_until_reached()
    tab.stop().has_calls(b="cancelled", c="cancelled")
    eventually(gate.abandoned.is_set)
    eventually(lambda: not Run.objects.filter(ended_at=None))
    assert not ToolCall.objects.filter(state__in=ToolCall.UNFINISHED)
    tab.ask()
    assert "f: fetch {} (cancelled)" in api.result("a")["content"]
    assert api.result("c")["content"].endswith("It had changed nothing.")


def test_a_crash_resumes_each_where_it_was(api, server, tab, marks):
    api.will(delegating(api, a=[reply(call("write", "w"), call("read", "r")), reply("Checked.")]))
    tab.send()
    eventually(lambda: marks.count("w") and marks.count("r"))
    server.crash()
    eventually(lambda: marks.count("r") == 2)
    marks.release("r")
    tab.until("idle").has_calls(a="success")
    assert (marks.count("w"), api.result("a")["content"]) == (1, "Checked.")


def test_the_demo_has_three(tab):
    tab.ask("Have three sub-agents each check an office.", demo=True)
    assert list(tab.calls.values()) == ["success"] * 3
    assert "3 sub-agents in parallel" in tab.text
    assert "In Lisbon it is" in tab.text
