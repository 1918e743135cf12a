"""What Claude is told of the user, how hard it thinks, and an operator's prices."""

import json
from datetime import UTC, datetime
from decimal import Decimal
from types import SimpleNamespace

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone

from chatapp import conf
from chatapp.models import Assistant, ModelCall, about
from chatapp.runs import situation
from tests.support.files import imported
from tests.support.replies import call, reply, thinking
from tests.support.rules import signatures_in
from tests.support.tab import soup


@pytest.fixture
def set_day(monkeypatch):
    def set_day(day):
        now = datetime(2027, 3, day, 20, tzinfo=UTC)
        clock = SimpleNamespace(localdate=lambda **zone: timezone.localdate(now, **zone))
        monkeypatch.setattr(situation, "timezone", clock)

    return set_day


def told(body):
    texts = [block.get("text", "") for message in body["messages"] for block in message["content"]]
    return [
        json.loads(each.removeprefix(situation.OPENING))
        for each in texts
        if each.startswith(situation.OPENING)
    ]


def test_name_and_date_spoil_neither_the_shared_cache_nor_thinking(api, open_tab, sign_in, set_day, marks):
    api.default = lambda body: reply(thinking("Hm"), "OK.")
    set_day(1)
    open_tab().ask()
    tab = open_tab(client=sign_in("duc", first_name="Đức", last_name='"N"'))
    api.will(reply(thinking("Hm"), "Hi."), reply(thinking("Hm"), call("read", "r")))
    tab.ask(time_zone="Asia/Ho_Chi_Minh").send(time_zone="Asia/Ho_Chi_Minh").has_calls(r="running")
    set_day(2)
    marks.release("r")
    tab.until("idle").ask(time_zone="Asia/Ho_Chi_Minh")

    first, last = api.requests[0], api.requests[-1]
    assert (first["system"][0]["text"], first["tools"]) == (last["system"][0]["text"], last["tools"])
    assert told(first) == [{"name": "owner", "time_zone": "UTC", "today": "2027-03-01", "weekday": "Monday"}]
    assert [(each["name"], each["today"]) for each in told(last)] == [
        ('Đức "N"', "2027-03-02"),
        ('Đức "N"', "2027-03-03"),
    ]
    assert len(signatures_in(last)) == 3
    assert [each.rebuild() for each in ModelCall.objects.order_by("pk")] == api.requests
    assert "Đức" not in tab.html


def test_they_are_told_again_after_a_summary(api, tab):
    tab.ask().do("summarize").until("idle").ask()
    assert len(told(api.requests[-1])) == 1


def test_an_effort_outranks_the_assistants_and_stays_for_the_chat(api, tab, owner):
    assistant = Assistant.objects.create(name="A", effort="medium")
    tab.ask(assistant=assistant.pk).ask(effort="max").ask()
    assert soup(owner.get(f"/c/{tab.id}/").text).select_one("#choices")["data-effort"] == "max"
    tab.ask(effort="")
    assert [each["output_config"]["effort"] for each in api.requests] == ["medium", "max", "max", "medium"]


def test_a_price_makes_a_dollar_limit_hold_for_a_gateways_model(api, tab, limit):
    limit(model="in-house", prices={"in-house": {"input": 2, "output": 10, "cache_read": 1}}, daily_dollars=5)
    cached = {"cache_read_input_tokens": 1_000_000, "cache_creation_input_tokens": 1_000_000}
    api.will(reply("OK.", usage={"input_tokens": 1_000_000, "output_tokens": 100_000, **cached}))
    tab.ask().ask().shows("limit")
    assert (ModelCall.objects.get().cost, len(api.raw)) == (Decimal("6.5"), 1)


@pytest.mark.parametrize(
    "prices", ["m=3/15", '{"m": {"input": 3}}', '{"m": {"input": -1, "output": 1}}', "[]"]
)
def test_a_wrong_price_is_named(prices):
    values = {"TOOLTRAIL_HOME": ".", "TOOLTRAIL_TOOLS_FOLDER": "."}
    assert conf.parse(values | {"TOOLTRAIL_PRICES": '{"m": {"input": 0.8, "output": 4}}'}).prices[
        "m"
    ].input == Decimal("0.8")
    with pytest.raises(ImproperlyConfigured, match="TOOLTRAIL_PRICES must look like"):
        conf.parse(values | {"TOOLTRAIL_PRICES": prices})


def test_an_import_takes_no_note_of_ours_for_the_users_words(owner):
    texts = [f"{about.OPENING}\n{{}}", f"{situation.OPENING}\n{{}}", "Refund it"]
    log = [{"role": "user", "content": [{"type": "text", "text": each} for each in texts]}]
    assert imported(owner, log).conversation.messages.get().text == "Refund it"
