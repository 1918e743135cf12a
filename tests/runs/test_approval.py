import json

import pytest

from chatapp.models import Run, ToolCall
from tests.support.replies import call, reply
from tests.support.tab import eventually


def test_a_call_waits_with_its_whole_input_shown_while_its_siblings_run(api, tab, server, marks):
    api.will(reply(call("pay", "a", to="x" * 5000 + "\u202eend"), call("echo", "b", value=1)))
    tab.send().until("waiting").has_calls(a="awaiting_approval", b="success")
    assert "x" * 5000 + "\\u202eend" in tab.row("a").select_one(".approval dd").text
    assert marks.count("a") == 0
    assert Run.objects.get().lease_until is None
    eventually(lambda: not server.busy_conversations)


def test_two_tabs_that_both_approve_run_it_once(api, tab, open_tab, marks):
    api.will(reply(call("pay", "a")))
    tab.send().until("waiting")
    pk = ToolCall.objects.get().pk
    other = open_tab(tab.id)
    tab.socket.send(f'{{"type": "approve", "call": {pk}}}')
    other.do("approve", call=pk)
    other.until("idle").do("deny", call=pk).has_calls(a="success")
    assert marks.count("a") == 1
    stored = ToolCall.objects.get()
    assert stored.decided_by == "owner"
    assert stored.decided_at <= stored.started_at


def test_identical_calls_are_decided_apart(api, tab, marks):
    api.will(reply(call("pay", "a"), call("pay", "b"), call("read", "c")))
    tab.send().has_calls(c="running")
    tab.click("Approve", '[data-tool-use-id="b"]').has_calls(a="awaiting_approval", b="success", c="running")
    marks.release("c")
    tab.until("waiting").click("Deny").until("idle").has_calls(a="denied")
    assert api.results["a"]["is_error"]
    assert api.results["b"]["content"] == "result of b"
    assert marks.count("a") == 0
    assert "Denied by owner" in tab.row("a").text


def test_a_message_instead_denies_it_and_is_the_reason(api, tab):
    api.will(reply(call("pay", "a")))
    tab.send().until("waiting").ask("Wrong account").has_calls(a="denied")
    assert len(api.requests) == 2
    assert "Wrong account" in api.results["a"]["content"]
    assert api.messages[-1]["content"] == [{"type": "text", "text": "Wrong account"}]


def test_nobody_is_asked_about_a_call_that_cant_run(api, tab):
    api.will(reply(call("pay", "a", to=3)))
    tab.ask().has_calls(a="error")


def test_a_call_of_another_conversation_cant_be_approved(api, tab, open_tab, sign_in):
    api.will(reply(call("pay", "a")), reply(call("pay", "b")))
    tab.send().until("waiting")
    other = open_tab(client=sign_in("other")).send().until("waiting")
    other.do("approve", call=ToolCall.objects.get(tool_use_id="a").pk)
    assert set(ToolCall.objects.values_list("state", flat=True)) == {"awaiting_approval"}


def mail(api, tab, **given):
    api.will(reply(call("send_mail", "a", **{"to": ["an@example.com"], "body": "Hi,\nbye"} | given)))
    tab.send().until("waiting")
    return ToolCall.objects.get().pk


def test_the_input_shows_as_fields_and_can_be_corrected_which_claude_is_told(api, tab, open_tab):
    pk = mail(api, tab, copies=1)
    assert [each.text for each in tab.row("a").select("dt, dd:not([hidden])")][2:] == [
        "body",
        "Hi,\nbye",
        "copies",
        "1",
    ]
    tab.do("approve_shown", cards=tab.cards(pk, body="12\n3", copies="2")).until("idle")
    ran, note = (block["text"] for block in api.results["a"]["content"])
    assert json.loads(ran) == {"to": ["an@example.com"], "body": "12\n3", "copies": 2}
    assert note.startswith("[A person edited this call's input to")
    assert api.messages[1]["content"][0]["input"]["copies"] == 1
    assert open_tab(tab.id).shows("Input edited by a person").shown == tab.shown


@pytest.mark.parametrize(
    ("corrections", "words"),
    [
        ({"to": "someone"}, "must be JSON"),
        ({"to": "[1]"}, 'send_mail …a: “to.0” must be of the type "string".'),
        ({"cc": "x"}, "doesn't show its input"),
        ({"to": "NaN"}, "JSON"),
        ({"to": '[], "cc": 5'}, "JSON"),
    ],
)
def test_a_correction_that_cant_run_is_refused_and_the_call_still_waits(api, tab, corrections, words):
    cards = tab.cards(mail(api, tab), **corrections)
    assert words in tab.act("approve_shown", cards=cards)["message"]
    assert ToolCall.objects.values_list("state", "origin", "decided_by").get() == (
        "awaiting_approval",
        "",
        "",
    )


def test_an_untouched_card_runs_the_stored_input_exactly(api, tab):
    pk = mail(api, tab, body="one\r\ntwo\rthree", copies=10**30)
    tab.do("approve_shown", cards=tab.cards(pk, body="one\ntwo\nthree")).until("idle")
    ran = json.loads(api.results["a"]["content"])
    assert (ran["body"], ran["copies"], ToolCall.objects.get().origin) == ("one\r\ntwo\rthree", 10**30, "")


def test_a_card_that_lacks_a_field_or_is_another_users_runs_nothing(api, tab, open_tab, sign_in):
    pk = mail(api, tab)
    assert "doesn't show its input" in tab.act("approve_shown", cards={pk: {"body": "Hi"}})["message"]
    assert "Reload" in tab.act("approve", call=pk, corrections={"body": "Other"})["message"]
    other = open_tab(client=sign_in("other")).ask()
    assert "not this conversation's" in other.act("approve_shown", cards=tab.cards(pk))["message"]
    assert ToolCall.objects.get().state == "awaiting_approval"


def test_cards_are_approved_all_or_none(api, tab):
    api.will(reply(call("pay", "first", to="A"), call("pay", "second", to="B")))
    tab.send().until("waiting")
    first, second = ToolCall.objects.order_by("pk")
    cards = tab.cards(first.pk) | tab.cards(second.pk)
    tab.do("deny", call=second.pk)
    refusal = tab.act("approve_shown", cards=cards)["message"]
    assert refusal == "Nothing was approved. pay …cond: It no longer waits for approval."
    assert ToolCall.objects.get(pk=first.pk).state == "awaiting_approval"


def test_a_denial_takes_a_reason_to_claude(api, tab):
    tab.do("deny", call=mail(api, tab), text="Wrong address").until("idle").has_calls(a="denied")
    assert api.results["a"]["content"].endswith("Their reason: Wrong address")


def test_a_correction_at_the_end_of_a_long_input_reaches_claude(api, tab):
    api.will(reply(call("send_mail", "a", body="x" * 11_000, to=["l1\nl2\\n\u2028"])))
    assert '"l1\nl2\\\\n\\u2028"' in tab.send().until("waiting").row("a").select("dd:not([hidden])")[1].text
    tab.do("approve_shown", cards=tab.cards(ToolCall.objects.get().pk, to='["right"]')).until("idle")
    assert api.results["a"]["content"][-1]["text"].endswith('input: "to": ["right"]]')


def test_a_message_decides_only_the_calls_that_it_names(api, tab):
    api.will(reply(call("pay", "seen"), call("pay", "unseen"), call("ask_user", "asked", question="Which?")))
    tab.send().until("waiting").send("No", decides=[ToolCall.objects.get(tool_use_id="seen").pk])
    tab.has_calls(seen="denied", unseen="awaiting_approval", asked="awaiting_approval").until("waiting")
    tab.send("A program names none").has_calls(unseen="denied", asked="success").until("idle")
