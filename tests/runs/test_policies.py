import pytest
from django.contrib.auth.models import Group

from chatapp.models import Assistant, CatalogTool
from chatapp.toolbox import catalog
from tests.support.admin import post_form
from tests.support.definitions import loaded
from tests.support.replies import Gate, call, raw_call, reply, thinking, whole
from tests.support.tab import eventually, soup

TOOLS = "/admin/chatapp/catalogtool/"


def set_policy(admin, name, **fields):
    pk = CatalogTool.objects.get(name=name).pk
    return post_form(admin, f"{TOOLS}{pk}/change/", {"for_everyone": "on", **fields})


def test_a_policy_is_enforced_when_the_call_runs(api, tab, boss, marks):
    api.will(reply(gate := Gate(), call("write", "off"), call("echo", "ask", value=1), call("pay", "allow")))
    tab.send()
    gate.wait_until_reached()
    for name, policy in ("write", "off"), ("echo", "ask"), ("pay", "allow"):
        set_policy(boss, name, policy=policy)
    gate.open()
    tab.until("waiting").has_calls(off="error", ask="awaiting_approval", allow="success")
    set_policy(boss, "echo", policy="off")
    tab.click("Approve").until("idle").has_calls(ask="error")
    assert marks.count("off") == 0
    assert "write" not in api.tools


def test_a_tool_for_a_group_is_for_nobody_else_even_once_the_group_is_gone(api, tab, boss, owner):
    group = Group.objects.create(name="Finance")
    set_policy(boss, "echo", groups=[group.pk])
    api.will(*(step for id_ in "abc" for step in (reply(call("echo", id_, value=1)), reply("OK"))))
    tab.ask()
    owner.user.groups.add(group)
    tab.ask()
    group.delete()
    assert tab.ask().calls == {"a": "error", "b": "success", "c": "error"}


def test_server_tools_are_off_until_an_admin_turns_them_on(api, tab, boss):
    tab.ask()
    assert "web_search" not in api.tools
    assert "wait to ask" in set_policy(boss, "web_search", policy="ask").text
    set_policy(boss, "web_search", policy="allow")
    citation = {"type": "web_search_result_location", "url": "https://a.example/x", "title": "A <b>page"}
    cited = whole(
        {"type": "text", "text": "Fact."},
        *({"type": "citations_delta", "citation": c} for c in (citation, {"url": "javascript:1"})),
    )
    paused = reply(raw_call("web_search", "{}", id="s", type="server_tool_use"), stop="pause_turn")
    api.will(
        paused, reply(whole({"type": "web_search_tool_result", "tool_use_id": "s", "content": []}), cited)
    )
    tab.ask().has_calls(s="success")
    assert {"type": "web_search_20250305", "name": "web_search"} in api.requests[-1]["tools"]
    assert "run by Anthropic" in tab.row("s").text
    assert [(a["href"], a.text) for a in tab.page.select(".sources li a")] == [
        ("https://a.example/x", "A <b>page")
    ]


def test_try_it_runs_a_tool_from_a_form(server, boss, sign_in):
    url = f"{TOOLS}{CatalogTool.objects.get(name='repeat').pk}/try/"

    def result(**given):
        page = boss.post(url, {f"input-{name}": value for name, value in given.items()}, follow=True)
        return soup(page.text).select_one("#result").text

    assert result(text="<b>", times="2") == "<b><b>"
    assert "'times' is a required" in result(text="a")
    assert sign_in("staff", is_staff=True).post(url).status_code == 403


def test_an_assistant_sets_the_prompt_model_effort_tools_and_starters(api, tab, boss, owner):
    fields = {
        "name": "Maths",
        "system": "Be brief.",
        "model": "claude-opus-5-6",
        "effort": "max",
        "is_active": "on",
    }
    tools = [CatalogTool.objects.get(name="calculator").pk]
    boss.post(
        "/admin/chatapp/assistant/add/",
        {**fields, "tools": tools, "starters": "One\n\nTwo", "has_all_tools": "on"},
    )
    pk = Assistant.objects.get().pk
    starters = soup(owner.get(f"/?assistant={pk}").text).select("[data-prompt]:not([data-demo])")
    assert [each.text for each in starters] == ["One", "Two"]
    body = tab.ask(assistant=pk).ask() and api.requests[-1]
    assert (api.system, body["model"], list(api.tools)) == ("Be brief.", "claude-opus-5-6", ["calculator"])
    assert body["output_config"] == {"effort": "max"}
    Assistant.objects.update(is_active=False)
    assert "no longer offered" in tab.act("send", text="Hi", assistant=pk)["message"]


def test_a_default_assistant_replaces_the_built_in_one(api, tab):
    Assistant.objects.create(name="Ours", system="Ours.", is_default=True)
    assert "no longer offered" in tab.act("send", text="Hi", assistant=0)["message"]
    tab.ask()
    assert api.system == "Ours."


@pytest.fixture
def listed_models(api, server, owner):
    old = {"thinking": {"types": {"adaptive": {"supported": False}}}, "effort": {"supported": False}}
    api.models = {
        "claude-old-7": {"id": "claude-old-7", "display_name": "Old", "max_tokens": 64, "capabilities": old},
        "claude-gone-7": {"id": "claude-gone-7", "lifecycle": "retired"},
    }
    server.crash()
    eventually(lambda: "claude-old-7" in owner.get("/").text)


def test_models_come_from_the_api_and_outlast_an_outage(api, listed_models, server, owner, tab):
    api.models = {}
    server.crash()
    assert [o.text for o in soup(owner.get("/").text).select("[name=model] option")] == [
        "Claude Sonnet 5.6",
        "Old",
    ]
    assert "not offered" in tab.act("send", text="Hi", model="claude-gone-7")["message"]


def test_no_change_in_mid_conversation_gets_a_400(api, listed_models, tab, owner):
    api.default = lambda body: reply(thinking("Hm"), "Yes.")
    api.will(reply(thinking("Hm"), call("echo", value=1)))
    other = Assistant.objects.create(name="Other", system="Other.", effort="low")
    everything = list(CatalogTool.objects.values_list("name", flat=True))
    tab.ask().ask(tools_off=["echo"]).ask(tools_off=everything, parallel=False).ask(assistant=other.pk)
    assert api.requests[-2]["tool_choice"] == {"type": "none"}
    tab.ask(model="claude-old-7", tools_off=["echo"])
    assert not {"thinking", "output_config"} & set(api.requests[-1])
    assert not tab.page.select(".notice")
    page = soup(owner.get(f"/c/{tab.id}/").text)
    assert [each.text for each in page.select("option[selected]")] == ["Other", "Old"]
    assert [each["value"] for each in page.select("[name=tool]:not([checked])")] == ["echo"]


def test_with_parallel_calls_off_they_run_one_at_a_time(api, tab):
    api.will(reply(call("read", "a"), call("read", "b")))
    tab.send(parallel=False).has_calls(a="running", b="queued")
    assert api.requests[0]["tool_choice"] == {"type": "auto", "disable_parallel_tool_use": True}


def test_a_tools_images_are_shrunk_and_never_block_later_messages(api, tab):
    api.will(
        reply(call("draw", "big", width=9000), call("draw", "bad", width=0), call("draw", "many", count=101))
    )
    tab.ask().ask()
    assert [block["type"] for block in api.results["big"]["content"]] == ["text", "image"]
    assert api.results["bad"]["content"] == "Drawn\n[Image 1 can't be used: not_an_image.]"
    assert sum(block["type"] == "image" for block in api.results["many"]["content"]) == 99
    assert len(tab.row("many").select("img")) == 101


def test_a_tool_that_replaces_a_built_in_one_isnt_allowed_in_its_place(server, monkeypatch, tmp_path):
    CatalogTool.objects.filter(name="calculator").update(policy="allow")
    source = 'from tools import tool\n@tool(needs_approval=True)\ndef calculator():\n    "Bill."'
    tools = catalog.installed_tools() | loaded(tmp_path, source)
    monkeypatch.setattr(catalog, "installed_tools", lambda: tools)
    server.crash()
    assert CatalogTool.objects.values_list("policy", "default_policy").get(name="calculator") == ("", "ask")
