"""The built-in ask_user waits as an approval does, and the user's answer is its result."""

import pytest

from chatapp.models import Assistant, ToolCall
from tests.support.files import imported
from tests.support.replies import call, reply
from tests.support.tab import eventually


def asked(api, tab, **given):
    api.will(
        reply(call("ask_user", "q", **{"question": "Which <b>one</b>?", "choices": ["Red", "Blue"]} | given))
    )
    return tab.send().until("waiting").shows("Which <b>one</b>?")


def test_a_choice_is_a_successful_result_even_after_a_restart(api, tab, server, open_tab):
    asked(api, tab)
    eventually(lambda: not server.busy_conversations)
    server.crash()
    tab.click("Blue").until("idle").has_calls(q="success").shows("Answered by owner")
    assert api.results["q"] == {
        "type": "tool_result",
        "tool_use_id": "q",
        "content": "Blue",
        "is_error": False,
    }
    assert open_tab(tab.id).shown == tab.shown


def test_own_words_count_once_and_approval_is_no_answer(api, tab):
    asked(api, tab, choices=[])
    pk = ToolCall.objects.get().pk
    assert tab.act("answer", call=pk, text=" ")["message"] == "The answer is empty."
    tab.do("approve", call=pk).do("answer", call=pk, text="Xanh lá").do("answer", call=pk, text="Red").until(
        "idle"
    )
    assert (api.results["q"]["content"], len(api.raw)) == ("Xanh lá", 2)


def test_an_answer_approves_nothing(api, tab):
    api.will(reply(call("pay", "a")))
    tab.send().until("waiting").do("answer", call=ToolCall.objects.get().pk, text="Paid")
    assert ToolCall.objects.get().state == "awaiting_approval"


def test_a_message_in_the_composer_is_the_answer(api, tab):
    asked(api, tab).ask("Green, please").has_calls(q="success")
    assert (api.messages[-1]["content"][0]["text"], len(api.raw)) == ("Green, please", 2)


def test_stop_ends_it(api, tab):
    asked(api, tab).stop().has_calls(q="cancelled").ask("Next")
    assert api.results["q"]["is_error"]


@pytest.mark.parametrize("choices", ['["Red", "Blue"]', ["Red", "", "Blue", "Red"]])
def test_odd_choices_become_plain_buttons(api, tab, choices):
    buttons = asked(api, tab, choices=choices).row("q").select("[data-decide]")
    assert [each.text for each in buttons] == ["Red", "Blue"]


@pytest.mark.parametrize("given", [{}, {"question": " "}, {"question": "?", "choices": [{"label": "Red"}]}])
def test_a_question_that_cant_be_shown_goes_back_to_claude(api, tab, given):
    api.will(reply(call("ask_user", "q", **given)))
    tab.ask().has_calls(q="error")


def test_a_hidden_trace_and_an_export_keep_the_question_and_its_answer(api, tab, owner, open_tab):
    asked(api, tab).click("Red").until("idle")
    copy = imported(owner, owner.get(f"/c/{tab.id}/export/tooltrail/").content).conversation
    copy.assistant_uses.create(assistant=Assistant.objects.create(name="Quiet", shows_details=False))
    row = open_tab(copy.pk).row("q")
    assert (row.select_one("bdi").text, row.select_one(".answer").text) == ("Which <b>one</b>?", "Red")
    assert not row.select(".pair")


def test_run_again_asks_again(api, tab):
    asked(api, tab).click("Red").until("idle").click("Run again").until("waiting").click("Blue").until("idle")
    assert api.results["q"]["content"] == "Blue"
