import json

import pytest

from chatapp.conversations import branches
from chatapp.errors import Refused
from chatapp.models import Allowance, Message, ModelCall, ToolCall
from chatapp.toolbox import system_prompt
from chatapp.toolbox.options import Options
from tests.support.replies import Gate, Refusal, call, raw_call, reply, thinking
from tests.support.tab import soup


@pytest.fixture
def forked(api, tab):
    api.default = lambda body: reply(thinking("Hm"), f"Answer {len(api.raw)}.")
    api.will(reply(thinking("Hm"), call("echo", "a", value=1), call("whoami", "b")))
    return tab.ask("Question")


def pk(id_):
    return ToolCall.objects.filter(tool_use_id=id_).last().pk


def texts(result):
    return [block["text"] for block in result["content"]]


def test_an_edit_is_a_branch_and_the_original_stays(api, forked, open_tab):
    message = forked.ask("Typo").page.select("[data-edit=edit]")[-1]["data-message"]
    forked.do("edit", message=message, text="Fixed").until("idle")
    assert b"Typo" not in api.raw[-1]
    assert forked.text.endswith("FixedThinkingHmAnswer 4.")
    assert forked.page.select_one(".versions").text.split() == ["‹", "2", "/", "2", "›"]
    assert open_tab(forked.id).shown == forked.shown
    assert forked.click("Previous version").text.endswith("TypoThinkingHmAnswer 3.")
    forked.ask("More")
    assert b"Fixed" not in api.raw[-1]


def test_regenerate_answers_the_whole_turn_again(api, forked):
    forked.click("Regenerate").until("idle")
    assert api.raw[-1] == api.raw[0]
    assert forked.calls == {}
    forked.click("Previous version").has_calls(a="success").shows("Answer 2.")


def test_running_a_call_again_shares_its_siblings(api, forked, open_tab):
    forked.click("Run again", '[data-tool-use-id="a"]').until("idle").shows("Answer 3.")
    assert api.raw[-1] == api.raw[-2]
    assert sorted(ToolCall.objects.values_list("tool_use_id", flat=True)) == ["a", "a", "b"]
    assert [row.text.strip() for row in forked.page.select(".changed")] == ["Run again by a person"]
    assert open_tab(forked.id).shown == forked.shown
    assert not forked.click("Previous version").shows("Answer 2.").page.select(".changed")


def test_an_edited_input_is_run_and_marked_everywhere(api, forked, owner, boss):
    forked.do("rerun", call=pk("a"), text='{"value": 2}').until("idle")
    assert texts(api.results["a"]) == ["2", '[A person edited this call\'s input to: {"value":2}]']
    assert "value: 2" in forked.row("a").summary.text
    pages = [owner.get(f"/c/{forked.id}/{path}") for path in ("", "inspect/", "export/markdown/")]
    for page in [*pages, boss.get("/admin/chatapp/toolcall/?origin__exact=edited")]:
        assert "nput edited by a person" in page.text


def test_a_replaced_result_runs_nothing(api, forked):
    forked.do("replace", call=pk("a"), text="It broke", is_error=True).until("idle").has_calls(a="error")
    assert texts(api.results["a"]) == [
        "It broke",
        "[A person wrote this result. The tool did not return it.]",
    ]
    assert ToolCall.objects.last().started_at is None


def test_running_again_asks_again(api, tab, marks):
    api.will(reply(call("pay", "a")))
    tab.send().click("Approve").until("idle").click("Run again").until("waiting")
    assert marks.count("a") == 1
    tab.click("Approve").until("idle")
    assert marks.count("a") == 2


def test_a_bad_fork_changes_nothing(api, forked, open_tab):
    assert "must be a JSON object" in forked.act("rerun", call=pk("a"), text="[1]")["message"]
    assert "no result on the branch" in open_tab().ask().act("rerun", call=pk("a"))["message"]
    api.will([Gate()])
    assert "Wait for the run" in forked.send().act("rerun", call=pk("a"))["message"]
    assert ToolCall.objects.count() == 2


def test_every_download_is_what_the_server_received(api, forked, owner, monkeypatch):
    forked.do("replace", call=pk("b"), text="Mine").until("idle").click("Regenerate").until("idle")
    monkeypatch.setattr(system_prompt, "BUILT_IN", "Another prompt")
    api.will(Refusal(529), Refusal(400))
    forked.ask("Refused").ask("Hà Nội 👋")
    calls = ModelCall.objects.order_by("pk")
    assert [owner.get(f"/model-calls/{each.pk}/request.json").content for each in calls] == api.raw
    linked = [owner.get(link["href"]).content for link in forked.page.select("a[data-request-body]")]
    assert linked == api.raw[3:]


def test_the_request_page_marks_what_is_new(api, forked, owner):
    page = soup(owner.get(forked.page.select_one(".group-foot a")["href"]).text)
    assert [each["data-change"] for each in page.select("[data-change]")] == ["", "", "", "", "new", "new"]
    assert [each.text.strip() for each in page.select("dd")][:2] == ["end_turn", "req_2"]
    assert "Answer 2." in page.text
    assert "doesn't match" not in page.text


def test_a_call_is_shown_in_both_shapes(forked, owner):
    page = soup(owner.get(f"/calls/{pk('a')}/json/").text)
    ours, theirs = (json.loads(each.text) for each in page.select("pre"))
    assert ours[1]["content"][0]["tool_use_id"] == "a"
    assert [message["content"] for message in theirs] == [
        [{"toolUse": {"toolUseId": "a", "name": "echo", "input": {"value": 1}}}],
        [{"toolResult": {"toolUseId": "a", "content": [{"text": "1"}], "status": "success"}}],
    ]


def test_the_waterfall_has_the_whole_run_linked_to_its_rows(api, tab, owner):
    api.will(Refusal(529), reply(call("pay", "a")))
    tab.send().click("Approve").until("idle")
    spans = soup(owner.get(f"/c/{tab.id}/inspect/").text).select(".waterfall li")
    model = "claude-sonnet-5-6"
    assert [span.a.text for span in spans] == [model, "Retry", model, "Approval", "pay", model]
    assert "first token after" in spans[2].text
    page = soup(owner.get(f"/c/{tab.id}/").text)
    assert all(page.find(id=span.a["href"].partition("#")[2]) for span in spans)


def test_cost_counts_the_cache_and_an_unknown_price_is_not_zero(api, tab, settings):
    api.will(
        reply("Hi", usage={"input_tokens": 1000, "cache_read_input_tokens": 100_000, "output_tokens": 500})
    )
    tab.ask()
    # At $2, $0.10 and $10 a million.
    assert "101,000 in (100,000 cached) · 500 out · $0.017" in tab.page.text
    settings.TOOLTRAIL_MODEL = "local-model"
    assert "15 tokens · cost unknown" in tab.ask().page.text
    assert [frame for frame in tab.frames if "usage" in frame][-1]["usage"] == "$0.017 + unknown"


def test_a_regenerate_that_never_starts_hides_nothing(api, forked, owner):
    allowance = Allowance.objects.create(user=owner.user, dollars=0)
    forked.click("Regenerate").until("idle").shows("spending limit")
    assert "spending limit" not in forked.click("Previous version").shows("Answer 2.").text
    allowance.delete()
    forked.click("Next version").click("Retry").until("idle").shows("Answer 3.")
    assert api.raw[-1] == api.raw[0]


def test_a_replaced_result_keeps_an_edited_input(api, forked):
    forked.do("rerun", call=pk("a"), text='{"value": 2}').until("idle")
    forked.do("replace", call=pk("a"), text="Mine").until("idle")
    assert json.loads(forked.row("a").select_one(".request pre").text) == {"value": 2}
    assert texts(api.results["a"]) == [
        "Mine",
        """[A person edited this call's input to: {"value":2}]""",
        "[A person wrote this result. The tool did not return it.]",
    ]


def test_run_again_is_refused_if_its_assistant_has_just_been_deleted(api, tab, owner):
    api.will(reply(call("echo", value=1)))
    tab.ask()
    options = Options("claude-sonnet-5-6", assistant=404)
    with pytest.raises(Refused, match="no longer offered"):
        branches.rerun(owner.user, tab.id, ToolCall.objects.get().pk, None, options, ())
    assert not Message.objects.filter(state="open").exists()


def test_the_result_of_a_call_with_invalid_input_can_be_replaced(api, tab, owner):
    api.will(reply(raw_call("echo", '{"value": oops}', id="a")))
    tab.ask().do("replace", call=ToolCall.objects.get().pk, text="Mine").until("idle").has_calls(a="success")
    assert ("edited" in str(api.results["a"]), owner.get(f"/c/{tab.id}/").status_code) == (False, 200)
