from datetime import date
from decimal import Decimal

from chatapp.models import Allowance, Spending
from tests.support.replies import Gate, call, reply, text

DOLLAR = {"input_tokens": 500_000, "output_tokens": 0}


def test_the_limit_is_checked_before_each_model_call(api, tab, owner, settings, open_tab):
    settings.TOOLTRAIL_DAILY_DOLLARS = Decimal("0.50")
    api.will(reply(call("echo", "a", value=1), usage=DOLLAR))
    tab.ask().has_calls(a="success").shows("daily spending limit")
    assert "$1.00 of $0.50 today" in owner.get("/").text
    owner.post(f"/c/{tab.id}/delete/")
    other = open_tab().ask().shows("daily spending limit")
    assert len(api.requests) == 1
    Allowance.objects.create(user=owner.user, dollars=2)
    other.click("Retry").shows("OK.")


def test_a_new_day_starts_afresh(tab, owner):
    Allowance.objects.create(user=owner.user, dollars=1)
    Spending.objects.create(user=owner.user, day=date(2020, 1, 1), dollars=9)
    tab.ask().shows("OK.")


def test_a_model_with_no_price_is_capped_by_tokens(api, tab, owner, settings):
    settings.TOOLTRAIL_MODEL, settings.TOOLTRAIL_DAILY_DOLLARS = "local-model", Decimal(1)
    api.will(reply("Hi", usage={"input_tokens": 99_999, "output_tokens": 1}))
    tab.ask().ask().shows("daily spending limit")
    assert "100,000 of 100,000 tokens today" in owner.get("/").text


def test_stopping_a_response_doesnt_make_it_free(api, tab):
    api.will(reply(text("word" * 1000, Gate()), usage={"input_tokens": 1000, "output_tokens": 1}))
    tab.send().shows("word").stop()
    assert Spending.objects.get().dollars == Decimal("0.012")
