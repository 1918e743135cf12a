"""How each kind of wait begins and ends."""

import pytest
from django.template.loader import get_template

from chatapp import waits
from chatapp.conversations import decisions
from chatapp.errors import Refused
from chatapp.models import ToolCall, Wait
from chatapp.runs import background
from chatapp.waits.connection import Connection
from chatapp.waits.server_question import live_results
from tests.support.replies import call
from tests.support.waits import kind_awaited
from tools.needs import Answers, Need
from tools.results import Outcome

FORM = {"type": "object", "properties": {"guests": {"type": "integer", "minimum": 1}}}
CONNECT = Need("connection", [{"server": "crm", "challenge": {}}])


def needing(need):
    return Outcome("error", "", need=need)


def question(key, **more):
    return {"server": "crm", "key": key, "question": {"message": key, "requestedSchema": FORM}, **more}


def round_of(*keys):
    return Need("server_question", [question(key, round=keys[0], request_state=keys[0]) for key in keys])


def answer(chat, text):
    decisions.answer(chat.user, chat.id, chat.call("a").pk, text)
    return chat.look()


@pytest.fixture
def running(chat):
    return chat.send().respond(call("write", "a"))


@pytest.mark.parametrize("kind", waits.KINDS.values(), ids=waits.KINDS)
def test_each_kind_has_a_template(kind):
    assert "wait.is_open" in get_template(kind(ToolCall(), Wait()).template).template.source


def test_a_run_that_only_waits_has_no_owner_until_the_decision(chat):
    chat.send().respond(call("pay", "a"))
    assert (chat.step.leaves, chat.run.state, chat.run.lease_until) == (True, "waiting", None)
    decisions.approve(chat.user, chat.id, chat.call("a").pk)
    decisions.deny(chat.user, chat.id, chat.call("a").pk, "Too late")
    assert (chat.look().states, chat.call("a").decided_by) == ({"a": "running"}, "owner")


def test_only_the_person_who_was_asked_can_settle_a_wait(chat, django_user_model):
    chat.send().respond(call("pay", "a"))
    Wait.objects.update(asked_of=django_user_model.objects.create_user("other"))
    decisions.approve(chat.user, chat.id, chat.call("a").pk)
    assert kind_awaited(chat.call("a")) == "approval"


def test_the_answer_to_claudes_question_is_its_result(chat):
    answer(chat.send().respond(call("ask_user", "a", question="Which?")), "Blue")
    assert (chat.call("a").result, waits.is_answered_by_a_person(chat.call("a"))) == ("Blue", True)


def test_a_servers_questions_come_one_by_one_and_only_the_last_round_goes_back(running):
    running.report("a", needing(round_of("first", "second")))
    with pytest.raises(Refused, match="guests"):
        answer(running, '{"guests": "0"}')
    asks = waits.current(answer(running, '{"guests": "1"}').call("a")).asks()
    assert (asks.text, asks.number) == ("second", 1)
    assert set(answer(running, '{"guests": "2"}').step.starts[0].answers.responses) == {"first", "second"}
    answer(running.report("a", needing(round_of("third"))), '{"guests": "3"}')
    sent = Answers({"third": {"action": "accept", "content": {"guests": 3}}}, "third")
    assert running.step.starts[0].answers == sent

    running.report("a", needing(CONNECT))  # The answers outlast a wait of another kind.
    decisions.settle_everywhere(running.user, Connection, lambda wait: wait.connected_to("another"))
    assert kind_awaited(running.call("a")) == "connection"
    decisions.settle_everywhere(running.user, Connection, lambda wait: wait.connected_to("crm"))
    assert running.look().step.starts[0].answers == sent


def test_a_live_question_keeps_its_call_executing_and_can_be_withdrawn(running):
    running.report("a", None, question=Need("live_question", [question("first")]))
    assert (running.run.state, running.step.running) == ("waiting", {running.call("a").pk})
    running.report("a", None)
    assert (running.states, Wait.objects.count()) == ({"a": "running"}, 0)
    second = Need("live_question", [question("second")])
    answer(running.report("a", None, question=second), '{"guests": "2"}')
    running.report("a", None, question=second, progress="Its owner hasn't passed the answer on yet")
    assert (running.states, running.step.starts) == ({"a": "running"}, [])
    assert list(live_results([running.call("a").pk])) == ["second"]


def test_a_sleeping_run_waits_for_its_background_call_and_then_sleeps_on(chat, monkeypatch):
    monkeypatch.setattr(background, "GRACE_SECONDS", 0)
    chat.send().respond(call("build", "a")).respond("Started.").report("a", needing(round_of("first")))
    assert (chat.run.state, chat.step.leaves) == ("waiting", True)
    answer(chat, '{"guests": "2"}')
    assert (chat.run.state, chat.states, chat.step.request) == ("sleeping", {"a": "running"}, None)
