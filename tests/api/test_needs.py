"""Calls that wait for a connection, or for the answer to a server's question."""

import json

from chatapp.models import CatalogTool
from tests.support.mcp_setup import sign_in_at
from tests.support.replies import call, reply
from tests.support.sub_agents import delegating


def asked(response):
    answer = response.raise_for_status().json()
    assert answer["state"] == "waiting"
    return answer["calls"][0]["asks"]


def test_a_program_is_sent_to_the_browser_for_a_connection(api, bot, owner, start):
    service = start(guards="calls")
    CatalogTool.objects.filter(name="crm__whoami").update(policy="ask")
    api.will(reply(call("crm__whoami", "a")))
    assert asked(bot.say(number=1))["kind"] == "approval"
    for _ in "once", "and again after a lost connection":
        asks = asked(bot.decide("a", approve=True))
        assert (asks["kind"], asks["server"], asks["url"]) == ("connection", "crm", f"/c/{bot.id}/")
    assert bot.decide("a", answer="a token").status_code == 422
    sign_in_at(service, owner, "an")
    assert bot.ask(number=1)["calls"][0]["state"] == "success"


def test_a_repeated_answer_leaves_the_servers_next_question_open(api, bot, start):
    start(guards="nothing", is_old=True)
    api.will(reply(call("crm__book", "a", tables=2)))
    asks = asked(bot.say())
    assert (asks["text"], asks["server"], asks["form"]["required"]) == ("Your table?", "crm", ["guests"])
    for _ in range(2):
        assert asked(bot.decide("a", answer='{"guests": 2}'))["number"] == 1
    assert bot.decide("a", answer='{"guests": 3}', number=2).json()["field"] == "number"
    done = bot.decide("a", answer='{"guests": 3}', number=1).json()
    assert json.loads(done["calls"][0]["result"])["guests"] == 3


def test_each_of_a_servers_questions_is_an_interrupt_of_its_own(api, agent, start):
    start(guards="nothing", is_old=True)
    api.will(reply(call("crm__book", "a", tables=2)))
    agent.run("Book")
    for id_ in "a", "a#1":
        (outcome,) = agent.all("RUN_FINISHED", "outcome")
        assert [each["id"] for each in outcome["interrupts"]] == [id_]
        agent.run(resume=[{"interruptId": id_, "status": "resolved", "payload": {"answer": '{"guests": 2}'}}])
    assert agent.all("RUN_FINISHED", "outcome") == [{"type": "success"}]


def test_a_sub_agents_calls_are_listed_under_its_own_and_decided_as_any(api, bot, marks):
    api.will(delegating(api, a=[reply(call("echo", "e", value=1), call("pay", "p")), reply("Paid.")]))
    answer = bot.ask()
    assert answer["state"] == "waiting"
    assert [(each["id"], each["parent"], bool(each["asks"])) for each in answer["calls"]] == [
        ("a", None, False),
        ("e", "a", False),
        ("p", "a", True),
    ]
    answer = bot.decide("p", approve=True).json()
    assert (answer["state"], answer["calls"][0]["result"]) == ("done", "Paid.")
    assert bot.read().json()["messages"][1]["calls"] == answer["calls"]
    assert len(bot.get(f"{bot.url}/api/conversations").json()["conversations"]) == 1


def test_an_id_that_two_waiting_sub_agents_share_decides_neither(api, bot, marks):
    api.will(delegating(api, a=[reply(call("pay", "call_0"))], b=[reply(call("pay", "call_0"))]))
    assert len(bot.ask()["calls"]) == 4
    assert "Several sub-agents" in bot.decide("call_0", approve=True).text
    assert marks.count("call_0") == 0
