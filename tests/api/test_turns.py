"""Each message gets its own answer, whatever happens around it."""

import threading

import httpx2
import pytest

from chatapp.files import outputs
from chatapp.models import Assistant, Run, ToolCall
from chatapp.server import runtime
from tests.support.replies import Gate, Refusal, call, reply, text
from tests.support.tab import eventually
from tools import File
from tools.results import returned


def brief(answer):
    return answer["state"], answer["text"], {each["id"]: each["state"] for each in answer["calls"]}


def waiters(count):
    eventually(lambda: len(runtime.running.hub._waiters) == count)


def test_a_repeat_gives_the_same_answer_during_after_and_much_later(api, bot, open_tab, meanwhile):
    api.will(reply(text("One.", gate := Gate()), call("echo", "a", value="x" * 30_000)), reply("Two."))
    tab, asked = open_tab(bot.id), [meanwhile(bot.ask, number=1) for _ in range(2)]
    tab.shows("One.")
    waiters(2)
    gate.open()
    first = asked[0].result()
    assert brief(first) == ("done", "One.\n\nTwo.", {"a": "success"})
    assert (first["calls"][0]["input"]["value"], first["calls"][0]["result"]) == ("x" * 30_000,) * 2
    assert asked[1].result() == bot.ask(number=1) == first
    tab.until("idle").click("Regenerate").shows("OK.").until("idle")
    assert bot.ask("Next")["text"] == "OK."
    assert (bot.ask(number=1), len(api.requests)) == (first, 4)


def test_approvals_and_questions(api, bot, marks):
    asking = call("ask_user", "q", question="Which?", choices=["A", "B"])
    api.will(reply(call("pay", "a", to="Ann"), call("pay", "b"), asking), reply("Paid."))
    calls = bot.ask(number=1)["calls"]
    assert [each["asks"]["kind"] for each in calls] == ["approval", "approval", "question"]
    assert (calls[0]["input"], calls[2]["asks"]["choices"]) == ({"to": "Ann"}, ["A", "B"])
    for id_, wrong in ("a", {"answer": "yes"}), ("q", {"approve": True}), ("q", {"answer": " "}):
        refusal = bot.decide(id_, **wrong)
        assert (refusal.status_code, refusal.json()["field"]) == (422, *wrong)
    assert bot.decide("none", approve=True).status_code == 404
    assert bot.decide("a", approve=True).json()["state"] == "waiting"
    assert bot.decide("b", approve=False, reason="Too dear").json()["state"] == "waiting"
    last = bot.decide("q", answer="B").json()
    assert brief(last) == ("done", "Paid.", {"a": "success", "b": "denied", "q": "success"})
    assert "Too dear" in last["calls"][1]["result"]
    bot.ask("Next")
    assert bot.decide("a", approve=True).json() == bot.decide("b", approve=True).json() == last
    assert (bot.ask(number=1), marks.count("a"), marks.count("b")) == (last, 1, 0)


def test_a_message_in_the_queue_learns_that_the_run_ahead_waits(api, bot, meanwhile):
    api.will(reply(gate := Gate(), call("pay", "a")), reply("First."), reply("Second."))
    assert bot.ask(wait=0)["state"] == "running"
    queued = meanwhile(bot.ask, number=2)
    waiters(1)
    gate.open()
    assert brief(queued.result()) == ("waiting", "", {"a": "awaiting_approval"})
    assert bot.decide("a", approve=True).json()["text"] == "First."
    assert brief(bot.ask(number=2)) == ("done", "Second.", {})


def test_a_message_joins_a_sleeping_run(async_api, bot, marks, meanwhile):
    async_api.will(reply(call("build", "a")), reply("Started."), reply("Four."), reply("Built."))
    first = meanwhile(bot.ask, number=1)
    eventually(Run.objects.filter(state="sleeping").exists)
    second = bot.ask("2 + 2?", number=2)
    assert (brief(second), first.done()) == (("done", "Four.", {}), False)
    marks.release("a")
    assert brief(first.result()) == ("done", "Started.\n\nBuilt.", {"a": "success"})
    bot.ask("Next")
    assert (bot.ask(number=1), bot.ask(number=2)) == (first.result(), second)


def test_stop_waits_for_the_background_calls_of_earlier_turns(async_api, bot):
    async_api.will(reply(call("crawl", "a")), reply("Started."))
    bot.ask(number=1, wait=0)
    eventually(Run.objects.filter(state="sleeping").exists)
    bot.ask("Next")
    assert bot.post("stop").json()["state"] == "stopped"
    assert brief(bot.ask(number=1)) == ("stopped", "Started.", {"a": "cancelled"})


def test_stop_answers_the_run_and_its_queue(api, bot, open_tab, meanwhile):
    api.will(reply(text("Half", Gate())))
    first = meanwhile(bot.ask)
    open_tab(bot.id).shows("Half")
    queued = meanwhile(bot.ask)
    waiters(2)
    assert brief(bot.post("stop").json()) == brief(first.result()) == ("stopped", "Half", {})
    assert brief(queued.result()) == ("stopped", "", {})
    assert bot.post("stop").json() == first.result()


def test_retry_and_continue_keep_the_choices(api, bot, limit):
    limit(max_steps=1)
    api.will(Refusal(402), reply(call("echo", "a", value=1)), reply("Done."))
    failed = bot.ask(number=1, tools_off=["pay"])
    assert (failed["state"], failed["reason"], "credit" in failed["notice"]) == ("failed", "billing", True)
    assert bot.post("retry").json()["state"] == "paused"
    done = bot.post("continue", json={"parallel": False}).json()
    assert (brief(done), "pay" in api.tools) == (("done", "Done.", {"a": "success"}), False)
    assert bot.post("retry").json() == bot.ask(number=1) == done


def test_retry_keeps_the_model_only_while_it_is_offered(api, bot, settings):
    settings.TOOLTRAIL_MODELS = ["misspelt"]
    api.will(Refusal(404), Refusal(404))
    assert bot.ask(model="misspelt")["reason"] == bot.post("retry").json()["reason"] == "unknown_model"
    settings.TOOLTRAIL_MODELS = [settings.TOOLTRAIL_MODEL]
    assert bot.post("retry").json()["state"] == "done"
    assert [each["model"] for each in api.requests] == ["misspelt", "misspelt", settings.TOOLTRAIL_MODEL]


def test_a_wait_outlasts_a_crash_and_a_run_outlasts_its_client(api, bot, server, meanwhile):
    api.will(reply(first := Gate()), reply(second := Gate(), "Again."))
    with pytest.raises(httpx2.ReadTimeout):
        bot.post("messages", json={"id": f"{1:032}", "text": "Hello"}, timeout=0.5)
    first.wait_until_reached()
    waiters(0)
    again = meanwhile(bot.ask, number=1)
    waiters(1)
    server.crash()
    second.open()
    assert brief(again.result()) == ("done", "Again.", {})


def test_waiting_requests_hold_no_threads(api, bot, meanwhile):
    def servers():
        return [each for each in threading.enumerate() if not each.name.startswith("db-")]

    api.will(reply(gate := Gate(), "Late."))
    bot.ask(number=1, wait=0)
    gate.wait_until_reached()
    before, asked = len(servers()), [meanwhile(bot.ask, number=1) for _ in range(20)]
    waiters(20)
    assert len(servers()) - before < 25  # The test's own 20 are among them.
    gate.open()
    assert {each.result()["text"] for each in asked} == {"Late."}


def test_reading_listing_and_choosing_an_assistant(api, bot):
    lawyer = Assistant.objects.create(name="Lawyer", system="Be careful.")
    offered = bot.get(f"{bot.url}/api/assistants").json()
    assert [(each["id"], each["name"]) for each in offered] == [(0, "Default"), (lawyer.pk, "Lawyer")]
    api.will(reply("Look.", call("echo", "a", value=1)))
    bot.ask("Is it legal?", number=1, assistant="Lawyer")
    assert "Be careful." in api.system
    said = bot.read().json()["messages"]
    assert [(each["role"], each["text"], len(each["calls"])) for each in said] == [
        ("user", "Is it legal?", 0),
        ("assistant", "Look.", 1),
        ("assistant", "OK.", 0),
    ]
    Assistant.objects.update(is_active=False)
    assert bot.ask(number=1, assistant="Lawyer")["state"] == "done"
    listing = bot.get(f"{bot.url}/api/conversations").json()
    assert ([each["id"] for each in listing["conversations"]], listing["next_offset"]) == (
        [str(bot.id)],
        None,
    )


def test_files_go_in_and_come_out(api, bot):
    form = {"Content-Type": "application/x-www-form-urlencoded"}  # As curl labels any body.
    uploaded = bot.post("files?name=notes.txt", content=b"a=b&" * 40_000, headers=form).json()
    api.will(reply(call("echo", "a", value=1)))
    bot.ask("", attachments=[uploaded["ticket"]])
    assert "a=b&a=b" in str(api.messages[0])
    assert bot.read().json()["messages"][0]["attachments"] == ["notes.txt"]
    assert bot.post("files?name=a.txt", files={"file": b"Words"}).json()["field"] == "body"
    assert "empty" in bot.post("files?name=a.txt").json()["error"]
    kept = outputs.keep(bot.id, returned(File("Made", name="made.txt")))
    ToolCall.objects.update(outputs=list(kept.outputs))
    assert bot.read().json()["messages"][1]["calls"][0]["outputs"] == [{"type": "file", "name": "made.txt"}]
    assert (bot.get("calls/a/outputs/0").text, bot.get("calls/a/outputs/1").status_code) == ("Made", 404)
