import io
import re

import openpyxl
import pytest

from chatapp.claude import demo, demo_scripts
from chatapp.models import ModelCall, ToolCall
from chatapp.runs import background
from tests.support import inbox, rules
from tests.support.tab import eventually

PARALLEL, TIME, SUMS, CORRECTED, CHAIN, APPROVAL, REFUNDS, BACKGROUND, QUESTION, LOAN, SUB_AGENTS, SOURCES = (
    starter.prompt for starter in demo_scripts.starters(str)
)


@pytest.fixture
def play(api, tab, monkeypatch):
    monkeypatch.setattr(demo, "SECONDS_PER_DELTA", 0)
    yield lambda prompt, **choices: tab.send(prompt, demo=True, **choices)
    assert api.requests == []
    assert "Scripted demo, not Claude" in tab.text
    for call in ModelCall.objects.all():
        rules.check(call.rebuild(), {}, async_tools=True)


def results():
    return list(ToolCall.objects.order_by("pk").values_list("result", flat=True))


def last_paragraph(tab):
    return tab.until("idle").page.select("p")[-1].text


def test_the_first_starter_makes_parallel_calls_that_finish_out_of_order(play):
    tab = play(PARALLEL).until("idle")
    assert list(ToolCall.objects.order_by("ended_at").values_list("index", flat=True)) == [4, 2, 3, 1]
    assert [cell.text for cell in tab.page.select("td strong")] == results()


def test_the_time_is_the_one_that_the_tool_gave(play):
    assert last_paragraph(play(TIME)) == f"It is {results()[0]} in your time zone."
    assert re.fullmatch(r"\d\d:\d\d:\d\d", results()[0])


def test_two_sums(play):
    assert last_paragraph(play(SUMS)) == f"0.1 + 0.2 is 0.3, and 2 to the power of 100 is {2**100}."


def test_with_parallel_calls_off_each_response_asks_for_one_call(play):
    tab = play(SUMS, parallel=False)
    assert last_paragraph(tab) == f"0.1 + 0.2 is 0.3, and 2 to the power of 100 is {2**100}."
    assert [call.response.tool_calls.count() for call in ModelCall.objects.order_by("pk")] == [1, 1, 0]
    assert ("one at a time" in tab.text, "both together" in tab.text) == (True, False)


def test_the_switch_may_change_in_the_middle_of_a_script(play):
    tab = play(SUMS, parallel=False).until("idle")
    tab.do("rerun", call=ToolCall.objects.earliest("pk").pk, parallel=True)
    assert last_paragraph(tab) == f"0.1 + 0.2 is 0.3, and 2 to the power of 100 is {2**100}."


def test_a_failed_call_is_corrected(play):
    assert last_paragraph(play(CORRECTED)) == f"Today is {results()[1]}."
    assert results()[0] == "Error: date_format cannot be empty"


def test_one_result_feeds_the_next_call(play):
    answer = last_paragraph(play(CHAIN))
    hours, minutes = map(int, results()[0].split(":"))
    assert answer == f"{1440 - hours * 60 - minutes} minutes are left until midnight."


@pytest.mark.parametrize(("button", "words"), [("Approve", "ready. — owner"), ("Deny", "didn't go through")])
def test_the_approval_starter_follows_the_decision(play, button, words):
    tab = play(APPROVAL).until("waiting").click(button).until("idle")
    assert words in eventually(lambda: last_paragraph(tab))


def test_the_refunds_go_to_nobody_the_user_and_another_admin(play, boss):
    tab = play(REFUNDS).until("waiting").click("Approve").shows("Waiting for an approver")
    (id_,) = inbox.cards(boss)
    inbox.decide(boss, tool_use_id=id_)
    tab.until("idle").shows("Refunded €5.").shows("Refunded €80.").shows("Refunded €900.")


def test_to_other_text_it_says_that_it_is_a_script(play):
    assert "I'm a script, not Claude" in last_paragraph(play("Who are you?"))


def test_the_background_starter_lets_another_one_run_meanwhile(play, monkeypatch):
    monkeypatch.setattr(background, "GRACE_SECONDS", 0)
    tab = play(BACKGROUND).shows("Write to me meanwhile")
    play(SUMS).shows("0.1 + 0.2 is 0.3").click("Cancel")
    assert "That didn't go through: The user pressed Cancel" in last_paragraph(tab)


def test_the_background_starter_tells_of_its_late_result(play, monkeypatch):
    monkeypatch.setattr(background, "GRACE_SECONDS", 0)
    monkeypatch.setattr(demo_scripts, "REPORT_SECONDS", 0.5)
    assert last_paragraph(play(BACKGROUND)).strip() == f"The background call has ended, after {results()[0]}."


def test_the_question_starter_uses_the_answer(play):
    tab = play(QUESTION).until("waiting").click("Europe/Lisbon")
    assert last_paragraph(tab) == f"In Europe/Lisbon it is {results()[1]}."


def test_the_table_starter_hands_over_the_same_payments_as_a_table_and_a_workbook(play, owner):
    tab = play(LOAN).until("idle")
    cells = [cell.text.strip() for cell in tab.page.select("[data-table] td")]
    assert cells[:4] == ["1", "531.85", "60.00", "11528.15"]
    download = owner.get(tab.page.select_one("a[aria-label='Download loan-payments.xlsx']")["href"])
    _, *rows = openpyxl.load_workbook(io.BytesIO(download.getvalue())).active.values
    assert (len(rows), rows[0], rows[-1][3]) == (24, (1, 531.85, 60, 11528.15), 0)
    assert f"comes to {sum(row[2] for row in rows):.2f}. Sort" in last_paragraph(tab)
