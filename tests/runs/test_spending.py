from datetime import date
from decimal import Decimal

import pytest

from chatapp.models import Allowance, ModelCall, Spending
from tests.support.cache import PromptCache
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


def test_a_token_limit_alone_counts_every_token(api, tab, owner, settings):
    settings.TOOLTRAIL_DAILY_TOKENS = 1000
    api.will(reply("Hi", usage={"input_tokens": 299_999, "output_tokens": 1}))
    tab.ask().ask().shows("daily spending limit")
    assert "300,000 of 1,000 tokens today" in owner.get("/").text


def test_stopping_a_response_doesnt_make_it_free(api, tab):
    api.will(reply(text("word" * 1000, Gate()), usage={"input_tokens": 1000, "output_tokens": 1}))
    tab.send().shows("word").stop()
    assert Spending.objects.get().dollars == Decimal("0.012")
    assert ModelCall.objects.get().cost == Decimal("0.012")
    assert "$0.012 (estimated)" in tab.page.get_text()


def test_a_finished_response_is_no_estimate(tab):
    assert "estimated" not in tab.ask().page.get_text()


def test_iterations_are_summed_each_at_its_models_price(api, tab):
    iterations = [
        {"type": "compaction", **DOLLAR},
        {"type": "advisor_message", "model": "claude-opus-5-6", **DOLLAR},
        {"type": "message", "input_tokens": 0, "output_tokens": 100_000},
    ]
    usage = {"input_tokens": 0, "output_tokens": 100_000, "server_tool_use": {"web_search_requests": 1}}
    api.will(reply("Hi", usage={**usage, "iterations": iterations}))
    tab.ask()
    logged = ModelCall.objects.get()
    assert (logged.input_tokens, logged.output_tokens) == (1_000_000, 100_000)
    assert logged.cost == Spending.objects.get().dollars == Decimal("4.01")


@pytest.mark.parametrize(("geo", "dollars"), [("us", "2.2"), ("global", "2")])
def test_inference_in_the_us_alone_costs_a_tenth_more(api, tab, geo, dollars):
    api.will(reply("Hi", usage={"input_tokens": 500_000, "output_tokens": 100_000, "inference_geo": geo}))
    tab.ask()
    assert ModelCall.objects.get().cost == Decimal(dollars)


def test_a_new_conversation_and_a_turn_of_many_blocks_both_read_from_the_cache(api, tab, open_tab):
    api.cache = PromptCache()
    tab.ask("One")
    api.will(reply(*(call("echo", value=number) for number in range(25))))
    open_tab().ask("Another " * 1000)
    first, new, after_many = ModelCall.objects.order_by("pk")
    assert first.cached_tokens == 0
    assert first.input_tokens - 100 < new.cached_tokens < first.input_tokens
    assert after_many.cached_tokens == new.input_tokens
