"""A result shows as sent only if the API took a request that held it."""

import pytest

from tests.support.replies import Gate, Refusal, call, reply


@pytest.mark.parametrize("failure", [Refusal(529), Refusal(401)])
def test_results_are_not_sent_unless_the_api_took_them(api, tab, open_tab, limit, failure):
    limit(max_retries=1)
    api.will(reply(call("echo", value=1)), *[failure] * (2 if failure.status == 529 else 1))
    assert "sent to Claude" not in tab.ask().text
    assert open_tab(tab.id).shown == tab.shown
    tab.click("Retry").shows("OK.").until("idle").shows("1 result sent to Claude")
    assert open_tab(tab.id).shown == tab.shown


def test_stop_before_the_api_answers_sends_no_result(api, tab, open_tab):
    api.will(reply(call("echo", value=1)), [gate := Gate(), *reply("Late")])
    tab.send()
    gate.wait_until_reached()
    assert "sent to Claude" not in tab.stop().text
    assert open_tab(tab.id).shown == tab.shown


def test_results_that_got_an_empty_reply_were_sent(api, tab):
    api.will(reply(call("echo", value=1)), reply())
    assert "1 result sent to Claude" in tab.ask().text


@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_running_result_is_not_the_calls_result(asleep, marks, open_tab, is_stopped):
    def foot():
        return asleep.page.select_one(".group-foot span").text.strip()

    assert foot() == "Claude was told that 1 call was still running"
    asleep.stop() if is_stopped else marks.release("a")
    assert open_tab(asleep.until("idle").id).shown == asleep.shown
    assert foot() == "Claude was told that 1 call was still running"
