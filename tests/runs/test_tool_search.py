import io

import pytest
from django.core.management import call_command

from chatapp.claude import tool_search
from chatapp.models import CatalogTool, McpServer, ModelCall
from tests.support.files import imported
from tests.support.replies import Refusal, call, reply, search, thinking

SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}}


def add_tools(server_name, count):
    """In the catalogue only: their server isn't connected."""
    server = McpServer.objects.create(name=server_name, state="connected")
    names = [f"{server_name}__tool_{number}" for number in range(count)]
    CatalogTool.objects.bulk_create(
        CatalogTool(
            name=name,
            source="mcp",
            server=server,
            default_policy="allow",
            definition={"name": name, "description": "Does a thing. " * 20, "input_schema": SCHEMA},
        )
        for name in names
    )


@pytest.fixture
def many(server):
    add_tools("crm", 200)
    add_tools("wiki", 100)


@pytest.fixture
def searched(many, api, tab):
    found = search("srvtoolu_1", "crm__tool_1", "wiki__tool_2")
    api.will(reply(thinking("Hm"), *found, call("echo", "a", value=1)), reply(thinking("So"), "Done."))
    return tab.ask()


def deferred(api):
    return {name for name, tool in api.tools.items() if tool.get("defer_loading")}


def references(api):
    blocks = [block for message in api.messages for block in message["content"]]
    return [tool_search.found_by(block) for block in blocks if block["type"] == tool_search.RESULT]


def test_a_few_tools_are_sent_as_ever(api, tab):
    add_tools("crm", 20)
    tab.ask()
    assert (deferred(api), tool_search.NAME in api.tools) == (set(), False)


def test_many_are_deferred_and_the_search_shows_in_the_trace(api, searched):
    assert deferred(api) == set(CatalogTool.objects.filter(source="mcp").values_list("name", flat=True))
    assert api.system.endswith("Their names begin with: crm, wiki.")
    assert api.requests[0]["tools"] == api.requests[1]["tools"]
    assert (references(api), list(api.results)) == ([["crm__tool_1", "wiki__tool_2"]], ["a"])
    assert api.messages[1]["content"][0]["type"] == "thinking"
    row = searched.row("srvtoolu_1")
    assert [row.select_one(each).text for each in (".what code", ".outcome")] == [
        "query: a thing",
        "found: [crm__tool_1, wiki__tool_2]",
    ]


def test_a_found_tool_may_be_forbidden_removed_and_brought_back(api, searched, owner):
    searched.ask(tools_off=["crm__tool_1"])
    assert references(api) == [["wiki__tool_2"]]
    CatalogTool.objects.filter(name="wiki__tool_2").update(policy="off")
    api.will(reply(thinking("Now"), "OK."))
    searched.ask(tools_off=["crm__tool_1"]).ask(tools_off=["crm__tool_1"])
    assert references(api) == [[]]
    CatalogTool.objects.filter(source="mcp").update(is_present=False)
    searched.ask()
    assert (references(api), tool_search.NAME in api.tools) == ([], False)
    CatalogTool.objects.filter(source="mcp").update(is_present=True, policy="")
    searched.ask()
    assert references(api) == [["crm__tool_1", "wiki__tool_2"]]
    copy = imported(owner, owner.get(f"/c/{searched.id}/export/tooltrail/").getvalue()).conversation
    assert [each.rebuild() for each in copy.model_calls.order_by("pk")] == api.requests


def test_a_paused_search_goes_on_even_if_the_search_is_lost(many, api, tab, settings):
    asking, _result = search("srvtoolu_1")
    refusal = Refusal(400, message="tools.7.custom.defer_loading: Extra inputs are not permitted")
    api.will(reply("I'll search.", asking, stop="pause_turn"), refusal, reply(thinking("Hm"), "Done."))
    tab.ask()
    settings.TOOLTRAIL_TOOL_SEARCH = False
    tab.click("Retry").shows("Done.").until("idle")
    assert [each["messages"][-1]["role"] for each in api.requests] == ["user", "assistant", "user"]
    assert [each.rebuild() for each in ModelCall.objects.order_by("pk")] == api.requests
    tab.ask().shows("OK.")


@pytest.mark.parametrize("model", ["claude-sonnet-4-20250514", "local-model"])
def test_a_model_that_cant_search_gets_every_tool(api, searched, settings, model):
    settings.TOOLTRAIL_MODEL = model
    searched.ask()
    assert (deferred(api), references(api), len(api.tools) > 300) == (set(), [], True)


@pytest.mark.parametrize(
    "words",
    [
        "tools.0: Input tag 'tool_search_tool_bm25_20251119' found using 'type' does not match any",
        "tools.7.custom.defer_loading: Extra inputs are not permitted",
        "'claude-sonnet-5-6' does not support tool types: tool_search_tool_bm25_20251119.",
    ],
)
def test_a_server_that_refuses_the_search_needs_the_setting_off(many, api, tab, settings, words):
    api.will(Refusal(400, message=words))
    tab.ask().shows(words)
    settings.TOOLTRAIL_TOOL_SEARCH = False
    tab.click("Retry").shows("OK.")
    assert [tool_search.TOOL in each["tools"] for each in api.requests] == [True, False]
    assert not CatalogTool.objects.exclude(refusals={}).exists()


def test_a_deferred_tool_that_the_api_refuses_is_the_one_withheld(many, api, tab):
    api.will(Refusal(400, message="tools.9.custom.input_schema: JSON schema is invalid"))
    tab.ask().shows("OK.")
    assert CatalogTool.objects.exclude(refusals={}).get().name == api.requests[0]["tools"][9]["name"]
    assert tool_search.TOOL in ModelCall.objects.latest("pk").prompt.tools


def test_of_many_python_tools_the_first_stay_loaded():
    tools = [{"name": f"t{n:03}", "description": "x" * 900, "input_schema": {}} for n in range(150)]
    system, offered = tool_search.offer("", tools, [each["name"] for each in tools])
    assert [each["name"] for each in offered[1:] if "defer_loading" not in each] == [
        f"t{n:03}" for n in range(10)
    ]
    assert system.endswith("t109, and others.")


def test_a_turn_with_a_search_is_replayed_by_its_calls(api, tab, monkeypatch):
    monkeypatch.setattr(tool_search, "LONGEST_WITHOUT_SEARCH", 1_000)
    monkeypatch.setattr(tool_search, "LONGEST_LOADED", 0)
    for id_ in "srvtoolu_1", "srvtoolu_2":
        api.will(reply(*search(id_, "echo"), call("echo", value=1)), reply("Done."))
    call_command("replay", str(tab.ask().id), stdout=io.StringIO())
    recorded, replayed = api.requests[0], api.requests[-1]
    assert (replayed["system"], replayed["tools"]) == (recorded["system"], recorded["tools"])
    assert (len(api.requests), references(api)) == (4, [["echo"]])
