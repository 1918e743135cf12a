"""A new branch can make Claude repeat a side effect, so the person is told first."""

import pytest

from chatapp.models import Assistant, Message, Run, ToolCall
from tests.support.replies import call, reply
from tests.support.tab import eventually


@pytest.fixture
def mailed(api, tab):
    """A look-up, and then a mail."""
    api.will(reply(call("echo", "look", value=1)), reply(call("send_mail", "mail", to=[], body="Hi")))
    return tab.send().until("waiting").click("Approve").until("idle")


@pytest.mark.parametrize("kind", ["edit", "regenerate", "rerun", "replace"])
def test_every_way_to_branch_names_what_ran_and_goes_on_once_told(api, mailed, kind):
    fields = {"message": Message.objects.earliest("pk").pk, "call": ToolCall.objects.earliest("pk").pk}
    fields["text"] = '{"value": 2}'
    asked, requests = mailed.act(kind, **fields), len(api.requests)
    assert asked["message"] == 'send_mail {"to":[],"body":"Hi"}'
    assert (asked["already_ran"], requests) == ([ToolCall.objects.get(name="send_mail").pk], 3)
    assert mailed.act(kind, **fields, told_of=asked["already_ran"])["type"] == "ack"


def test_it_counts_other_versions_and_later_turns_but_not_earlier_ones(api, mailed):
    first = Message.objects.earliest("pk").pk
    mailed.ask("Thanks")
    assert mailed.act("regenerate", message=Message.objects.latest("pk").pk)["type"] == "ack"
    eventually(lambda: len(api.requests) == 5 and not Run.objects.filter(ended_at=None))
    mailed.do("regenerate", message=first).until("idle")
    assert "send_mail" not in mailed.text
    assert "send_mail" in mailed.act("regenerate", message=first)["message"]


def test_a_denied_or_read_only_call_asks_nothing(api, tab):
    api.will(reply(call("echo", value=1), call("pay")))
    tab.send().until("waiting").click("Deny").until("idle")
    assert tab.act("regenerate", message=Message.objects.earliest("pk").pk)["type"] == "ack"


def test_a_call_that_was_stopped_at_its_servers_question_has_run(mailed):
    sent = ToolCall.objects.get(name="send_mail")
    ToolCall.objects.filter(pk=sent.pk).update(started_at=None)
    sent.waits.create(kind="server_question", asked_of=sent.conversation.owner)
    assert mailed.act("regenerate", message=Message.objects.earliest("pk").pk)["already_ran"]


def test_a_hidden_trace_gives_only_the_name(api, tab):
    Assistant.objects.create(name="Desk", is_default=True, shows_details=False)
    api.will(reply(call("fail", message="private")))
    tab.ask()
    assert tab.act("regenerate", message=Message.objects.earliest("pk").pk)["message"] == "fail"
