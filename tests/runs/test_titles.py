"""A small model writes a chat's title."""

import json
from decimal import Decimal

import pytest

from chatapp.models import Conversation, DeletedModelCall, Share, Spending
from tests.support.replies import Gate, Refusal, declining, reply, text
from tests.support.tab import eventually, soup


@pytest.fixture(autouse=True)
def titles(limit):
    limit(titles=True, prices={"claude-haiku-5-5": {"input": 1000, "output": 0}})


def title_of(tab):
    return Conversation.objects.get(pk=tab.id).title


def test_it_is_written_once_after_the_first_answer_and_paid_for(api, tab, owner):
    api.will(Refusal(403), reply("Đã hoàn tiền."), reply("“Hoàn tiền đơn 1042”"))
    tab.ask("Hoàn tiền giúp tôi").click("Retry")
    eventually(lambda: tab.frames[-1].get("title") == "Hoàn tiền đơn 1042")
    asked = api.requests[-1]
    assert (asked["model"], "tools" in asked) == ("claude-haiku-5-5", False)
    assert (
        '"user":"Hoàn tiền giúp tôi","answer":"Đã hoàn tiền."' in asked["messages"][0]["content"][0]["text"]
    )
    assert DeletedModelCall.objects.get().cost == Decimal("0.01")
    assert (
        Spending.objects.get().dollars
        == Decimal(Conversation.objects.get().usage["dollars"])
        > Decimal("0.01")
    )

    tab.ask().ask()
    owner.post(f"/c/{tab.id}/share/")
    assert (len(api.raw), Share.objects.get().title) == (5, "Hoàn tiền đơn 1042")


@pytest.mark.parametrize("action", ["rename", "delete"])
def test_what_the_user_does_meanwhile_stands_and_the_chat_goes_on(api, tab, owner, action):
    gate = Gate()
    api.will(reply("OK."), reply(text("Its ", gate, "title")))
    tab.ask()
    gate.wait_until_reached()
    tab.ask("More")
    owner.post(f"/c/{tab.id}/{action}/", {"title": "Mine"})
    gate.open()
    eventually(DeletedModelCall.objects.filter(model="claude-haiku-5-5").exists)
    assert (
        list(Conversation.objects.values_list("title", flat=True))
        == {"rename": ["Mine"], "delete": []}[action]
    )


@pytest.mark.parametrize(
    "answer",
    [
        Refusal(404),
        declining(),
        reply(),
        reply("Half a", stop="max_tokens"),
        reply("Sure!\nA title"),
        reply("a " * 50),
    ],
)
def test_a_failure_leaves_the_first_words(api, tab, answer, caplog):
    caplog.set_level("INFO", "chatapp.runs.titling")
    api.will(reply("OK."), answer)
    tab.ask("Refund the pump")
    eventually(lambda: DeletedModelCall.objects.exists() or "gets no title" in caplog.text)
    assert (title_of(tab.ask()), len(api.raw)) == ("Refund the pump", 3)


def test_none_is_asked_for_the_demo_past_the_days_limit_or_when_turned_off(api, open_tab, limit):
    open_tab().ask(demo=True)
    limit(daily_tokens=1)
    spent = open_tab().ask()
    eventually(lambda: not Conversation.objects.get(pk=spent.id).needs_title)
    limit(daily_tokens=None, titles=False)
    open_tab().ask().ask()
    assert [json.loads(each)["model"] for each in api.raw] == ["claude-sonnet-5-6"] * 3


def test_search_finds_it_and_a_share_keeps_it_after_regenerate(api, tab, owner):
    api.will(reply("Done."), reply("Zebra reimbursement"))
    tab.ask()
    eventually(lambda: title_of(tab) == "Zebra reimbursement")
    assert soup(owner.get("/search/?q=reimbursement").text).select_one(".hits b").text.strip() == title_of(
        tab
    )
    tab.click("Regenerate").until("idle")
    owner.post(f"/c/{tab.id}/share/")
    assert Share.objects.get().title == "Zebra reimbursement"
