"""The transcript and Inspect say what happened, and link to the execution they name."""

import json

from chatapp.models import Conversation, Message, ToolCall
from chatapp.toolbox import call_errors
from tests.support.replies import call, reply
from tests.support.tab import soup


def test_what_stop_and_deny_leave_is_translated_for_the_reader_only(api, tab, monkeypatch):
    monkeypatch.setattr(call_errors, "gettext", lambda sentence: "¶")
    api.will(reply(call("write", "w"), call("fetch", "f"), call("pay", "denied"), call("pay", "left")))
    tab.send().has_calls(w="running", f="running", denied="awaiting_approval")
    tab.do("deny", call=ToolCall.objects.get(tool_use_id="denied").pk, text="It was not run.").stop()
    lines = [line.text for line in tab.page.select(".error-line")]
    assert lines == ["¶ ¶", "¶ ¶", "¶ ¶ ¶ It was not run.", "¶ ¶"]
    tab.ask()
    assert "The user denied this call." in json.dumps(api.messages)


def test_inspect_leads_the_admin_to_the_execution_on_its_own_branch(api, tab, boss):
    api.will(reply(call("echo", "a", value="first")))
    original = tab.ask().row("a")["data-execution"]
    leaf = Conversation.objects.get().leaf_id
    tab.do("rerun", call=original, text='{"value": "second"}').until("idle")
    links = soup(boss.get(f"/c/{tab.id}/inspect/", {"leaf": leaf}).text).select(".waterfall li > a")
    assert len(links) == 3
    for link in links[1:]:  # The response that made the call is on both branches.
        page = soup(boss.get(link["href"]).text)
        assert page.find(id=link["href"].partition("#")[2])
        assert page.select_one(".call")["data-execution"] == original


def test_every_clipped_value_in_inspect_has_its_whole(api, tab, owner):
    api.will(reply(call("repeat", "a", text="x", times=30_000)), reply("y" * 30_000))
    links = tab.ask().page.select("a[data-inspector]")
    pages = [soup(owner.get(link["href"]).text) for link in links]
    clipped = [value for page in pages for value in page.select("pre") if "clipped here" in value.text]
    assert len(clipped) >= 6
    for value in clipped:
        whole = json.dumps(json.loads(owner.get(value["data-whole"]).text))
        assert "x" * 30_000 in whole or "y" * 30_000 in whole
    assert owner.get(links[0]["href"], {"whole": "nothing"}).status_code == 404


def test_a_summary_that_an_earlier_release_stored_says_what_it_is(api, tab, open_tab):
    conversation = Conversation.objects.get(pk=tab.ask("Summarize this").id)
    conversation.runs.update(options=conversation.runs.get().options | {"summarize": True})
    conversation.add(Message(kind="summary", blocks=[{"type": "text", "text": "So far"}]), None)
    conversation.render_anew()
    conversation.save()
    fresh = open_tab(tab.id).shows("goes on from a summary").ask("Go on")
    assert [message["content"][0]["text"] for message in api.messages] == ["So far", "Go on"]
    fresh.click("Show how it was written").shows("Summarize this")
