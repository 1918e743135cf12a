"""Where async tools can't be used, the history is folded into ordinary pairs and the chat goes on."""

import pytest

from chatapp.exchange import native
from chatapp.exchange.bundle import Unreadable
from chatapp.models import CatalogTool, Conversation, ModelCall
from tests.support import rules
from tests.support.files import imported
from tests.support.replies import Refusal, call, reply

OLD = "claude-haiku-4-5"


def test_a_model_without_support_gets_no_wait_tool_and_the_call_is_awaited(api, tab, marks, monkeypatch):
    monkeypatch.setattr("chatapp.runs.background.GRACE_SECONDS", 0)
    api.will(reply(call("build", "a"), call("echo", "b", value=1)))
    tab.send().has_calls(a="running", b="success")
    marks.release("a")
    tab.until("idle")
    assert (api.statuses, "wait" in api.tools, len(api.raw)) == ([("a", None), ("b", None)], False, 2)


def test_the_wait_tool_is_declared_only_beside_a_background_tool(async_api, tab):
    tab.ask(tools_off=["build", "crawl"])
    assert "wait" not in async_api.tools


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize("change", [{"model": OLD}, {"tools_off": ["build"]}])
def test_another_model_or_a_removed_tool_folds_it(api, asleep, marks, settings, owner, change, is_open):
    settings.TOOLTRAIL_MODELS = [OLD]
    if is_open:
        asleep.send("Meanwhile", **change).shows("OK.")
        assert api.statuses == [("a", None)]
    marks.release("a")
    asleep.until("idle").ask("Next", **change)
    assert (api.statuses, api.results["a"]["content"]) == ([("a", None)], "result of a")
    api.will(reply(call("build", "b")))
    asleep.send("Back again", model="").shows("You can go on chatting")
    assert api.statuses == [("a", None), ("b", "running")]
    calls = ModelCall.objects.order_by("pk")
    assert [owner.get(f"/model-calls/{each.pk}/request.json").content for each in calls] == api.raw


def test_a_refused_wait_tool_goes_with_the_background_tools(api, async_api, tab):
    def refuse(body):
        index = [tool["name"] for tool in body["tools"]].index("wait")
        return Refusal(
            400, message=f"tools.{index}: Input tag 'wait_20261101' does not match any expected tag"
        )

    api.will(refuse)
    tab.ask().shows("Untick tools").ask(tools_off=["build", "crawl"]).shows("OK.")
    assert ("wait" in api.tools, CatalogTool.objects.exclude(refusals={}).count()) == (False, 0)


def test_every_export_has_the_late_result(api, asleep, marks, owner, open_tab):
    marks.release("a")
    asleep.until("idle")
    files = {
        name: owner.get(f"/c/{asleep.id}/export/{name}/")
        for name in ("messages", "converse", "markdown", "tooltrail")
    }
    body = files["messages"].json()
    body["messages"].append({"role": "user", "content": "Next"})
    rules.check(body, api.signed, async_tools=True)
    pairs = [
        b["toolResult"]
        for m in files["converse"].json()["messages"]
        for b in m["content"]
        if "toolResult" in b
    ]
    assert pairs == [{"toolUseId": "a", "content": [{"text": "result of a"}], "status": "success"}]
    markdown = files["markdown"].content.decode()
    assert markdown.index("Started.") < markdown.index("## Late result") < markdown.index("result of a")
    for name in "messages", "converse", "tooltrail":
        copy = (
            open_tab(imported(owner, files[name].content).conversation.pk).has_calls(a="success").ask("Next")
        )
        assert (api.results["a"]["content"], "late result" in copy.text) in [
            ("result of a", name == "tooltrail"),
            ([{"type": "text", "text": "result of a"}], name == "tooltrail"),
        ]


def test_a_copy_made_while_it_ran_ends_it_and_repeats_nothing(api, asleep, marks, owner, open_tab):
    copy = imported(owner, owner.get(f"/c/{asleep.id}/export/tooltrail/").content).conversation
    open_tab(copy.pk).has_calls(a="interrupted").ask("Next")
    assert (api.statuses, marks.count("a")) == ([("a", "running"), ("a", "failed")], 1)
    assert Conversation.objects.get(pk=asleep.id).runs.get().state == "sleeping"


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file["messages"][3].update(state="discarded"),
        lambda file: file["messages"][4]["blocks"][0].update(tool_use_id="other"),
        lambda file: file["messages"][2]["blocks"][0].pop("status"),
        lambda file: file["messages"][3].update(notice={"pk": 1}),
        lambda file: file["model_calls"][0]["omissions"].update(folded_before="1"),
        lambda file: file["prompts"][0]["tools"].append({}),
    ],
)
def test_a_damaged_export_is_refused(asleep, marks, owner, damage):
    marks.release("a")
    file = owner.get(f"/c/{asleep.until('idle').id}/export/tooltrail/").json()
    damage(file)
    with pytest.raises(Unreadable):
        native.read(file)
