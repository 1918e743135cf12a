"""Answering a question again one call at a time."""

import pytest

from chatapp.claude import demo, demo_scripts
from chatapp.models import Allowance, Assistant, Conversation, Run
from chatapp.present import comparisons
from tests.support.files import imported
from tests.support.present import presented
from tests.support.replies import Gate, Refusal, call, reply, text
from tests.support.tab import eventually, soup


@pytest.fixture
def asked(api, tab):
    api.will(reply(call("echo", value=1), call("echo", value=2)), reply("Together."))
    return tab.ask("Echo twice", tools_off=["draw"])


def until_ended():
    eventually(lambda: not Run.objects.filter(state__in=Run.UNFINISHED).exists())


def test_only_the_switch_differs_and_the_chat_stays_as_it_was(api, asked, owner):
    before = asked.ask("Later").shows("Later") and Conversation.objects.get().leaf_id
    api.will(reply(call("echo", value=1)), reply(call("echo", value=2)), reply("Apart."))
    assert presented(owner, asked.id).compare().status_code == 204
    until_ended()
    first, again = api.requests[0], api.requests[3]
    assert again == first | {"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}}
    shown = presented(owner, asked.id)
    assert (shown.titles[1], shown.page.select("#compare")) == ("One at a time", [])
    assert shown.steps[-1].endswith("and 3 model calls.")
    assert Conversation.objects.get().leaf_id == before
    eventually(lambda: "Later" in asked.text and asked.page.select(".versions") and asked.state == "idle")
    assert soup(owner.get(f"/c/{asked.id}/").text).select_one("[name=parallel]").has_attr("checked")
    assert imported(owner, owner.get(f"/c/{asked.id}/export/tooltrail/").getvalue()).repairs == []


def test_the_same_request_again_adds_nothing(api, asked, owner):
    api.will(reply(text("So", gate := Gate())))
    shown = presented(owner, asked.id)
    answers = [shown.compare(), shown.compare()]
    gate.open()
    until_ended()
    assert [each.status_code for each in (*answers, shown.compare())] == [204] * 3
    assert Run.objects.count() == 2


def test_a_stopped_comparison_returns_too_and_can_be_asked_for_again(api, asked, owner):
    api.will(reply(text("So", Gate())))
    presented(owner, asked.id).compare()
    asked.shows("So").stop().shows("Together.")
    shown = presented(owner, asked.id)
    assert "can't be compared" in shown.steps[-1]
    assert shown.compare().status_code == 204
    assert Run.objects.count() == 3


def test_a_side_effect_needs_consent_and_approval_is_asked_for_again(api, tab, owner, marks):
    api.will(reply(call("pay", "a"), call("echo", value=1)))
    shown = presented(owner, tab.send().until("waiting").click("Approve").until("idle").id)
    assert "read-only: pay." in shown.all("dialog p")[0]
    assert (shown.compare().status_code, Run.objects.count()) == (409, 1)
    api.will(reply(call("pay", "b")))
    assert shown.compare(confirmed="on").status_code == 204
    tab.until("waiting")
    assert presented(owner, tab.id, message=shown.message).all("#offer") == [
        "A call needs you. Open the chat"
    ]
    assert marks.count("b") == 0


def test_a_denied_call_had_no_effect_to_repeat(api, tab, owner):
    api.will(reply(call("pay"), call("echo", value=1)))
    tab.send().until("waiting").click("Deny").until("idle")
    assert presented(owner, tab.id).compare().status_code == 204


@pytest.mark.parametrize("name", ["max_runs", "max_sends_per_minute"])
def test_limits_apply(api, asked, open_tab, owner, limit, name):
    api.will(reply(text("Busy", Gate())))
    open_tab().send().shows("Busy")
    limit(**{name: 1})
    refusal = presented(owner, asked.id).compare()
    assert (refusal.status_code, name.upper() in refusal.text, Run.objects.count()) == (409, True, 2)


def test_the_spending_limit_applies(api, asked, owner):
    Allowance.objects.create(user=owner.user, tokens=1)
    presented(owner, asked.id).compare()
    until_ended()
    shown = presented(owner, asked.id)
    assert (shown.titles[1], len(api.requests)) == ("No answer", 2)
    assert "spending limit" in shown.all(".aside")[-1]


def test_it_waits_for_another_turns_run(api, asked, owner):
    api.will(reply(text("Busy", Gate())))
    asked.send().shows("Busy")
    assert presented(owner, asked.id).compare().text == "Wait for the run to end, or stop it."


def test_a_withdrawn_assistant_answers_nothing(api, tab, owner):
    api.will(reply(call("echo", value=1), call("echo", value=2)))
    tab.ask(assistant=Assistant.objects.create(name="Old").pk)
    Assistant.objects.update(is_active=False)
    assert "no longer offered" in presented(owner, tab.id).compare().text


def test_with_no_key_only_the_demo_is_offered_and_it_says_what_it_is(
    api, asked, open_tab, owner, monkeypatch
):
    monkeypatch.setattr(comparisons, "has_credentials", lambda: False)
    monkeypatch.setattr(demo, "SECONDS_PER_DELTA", 0)
    assert not presented(owner, asked.id).page.select("#compare")
    tab = open_tab().ask(demo_scripts.starters(str)[2].prompt, demo=True)
    presented(owner, tab.id).compare()
    until_ended()
    shown = presented(owner, tab.id)
    assert (shown.titles[1], shown.all(".tag")) == ("One at a time", ["Scripted demo, not Claude"] * 2)
    assert ("Claude" in " ".join(shown.steps), len(api.requests)) == (False, 2)


def test_no_message_lands_on_a_comparisons_branch(api, asked, owner):
    api.will(reply(text("So", gate := Gate())))
    presented(owner, asked.id).compare()
    assert "Present's comparison" in asked.act("send", text="And then?")["message"]
    gate.open()
    until_ended()
    asked.send("And then?").shows("OK.")
    assert api.requests[-1]["messages"][3]["content"][0]["text"] == "Together."


def test_a_comparison_that_is_retried_stays_one_at_a_time(api, asked, owner):
    api.will(Refusal(401), reply("Apart."))
    presented(owner, asked.id).compare()
    until_ended()
    eventually(lambda: asked.state == "idle" and "Together." in asked.text and asked.page.select(".versions"))
    asked.click("Next version").click("Retry").shows("Apart.").until("idle")
    assert api.requests[-1]["tool_choice"]["disable_parallel_tool_use"]
    assert "Apart." in asked.text
