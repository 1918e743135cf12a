"""Streaming, through the real `@ag-ui/client`, which refuses events that break the protocol."""

import base64
import json

import pytest

from chatapp.live import tab
from chatapp.models import ApiToken, Assistant, Conversation
from tests.support import inbox
from tests.support.replies import DROP, Gate, Refusal, call, reply, search, text, thinking
from tests.support.sub_agents import delegating
from tests.support.tab import eventually


def said(outcome):
    return [(each["role"], each.get("content")) for each in outcome["messages"]]


def resolved(id_, payload):
    return {"interruptId": id_, "status": "resolved", "payload": payload}


def test_a_turn_streams_pauses_and_resumes(api, agent, open_tab, marks):
    asking = [call("echo", "e", value="x"), call("pay", "a"), call("ask_user", "q", question="Which?")]
    api.will(reply(thinking("Hm"), text("Let ", gate := Gate(), "me."), *asking), reply("Paid."))
    assert agent.start("Pay").until("TEXT_MESSAGE_CONTENT")["delta"] == "Let "
    open_tab(Conversation.objects.get().pk).shows("Let")
    gate.open()
    interrupts = agent.until("outcome")["interrupts"]
    assert [(each["id"], each["reason"]) for each in interrupts] == [
        ("a", "tool_call"),
        ("q", "input_required"),
    ]
    assert agent.all("TEXT_MESSAGE_CONTENT", "delta") == ["Let ", "me."]
    assert agent.all("TOOL_CALL_ARGS", "delta")[0] == '{"value":"x"}'
    done = agent.run(resume=[resolved("a", {"approved": True}), resolved("q", {"answer": "B"})])
    assert sorted(agent.all("TOOL_CALL_RESULT", "toolCallId")) == ["a", "q"]
    assert agent.all("TEXT_MESSAGE_CONTENT", "delta") == ["Paid."]
    results = [("tool", each) for each in ("x", "result of a", "B")]
    history = [
        ("user", "Pay"),
        ("reasoning", "Hm"),
        ("assistant", "Let me."),
        *results,
        ("assistant", "Paid."),
    ]
    assert sorted(said(done)) == sorted(history)
    assert said(agent.run()) == history  # It sends the same messages again.
    assert (len(api.requests), marks.count("a")) == (2, 1)
    later = agent.run("More", "m2", forgets=True, tools=[{"name": "confetti", "description": "Throw it"}])
    assert said(later) == [*history, ("user", "More"), ("assistant", "OK.")]
    assert (agent.all("CUSTOM", "value"), "confetti" in api.tools) == ([["tools"]], False)


def test_choices_may_be_in_camel_case_and_unknown_ones_are_reported(api, agent):
    agent.run("Hello", forwardedProps={"toolsOff": ["pay"], "tool_off": ["echo"], "retry": False})
    assert ("pay" in api.tools, "echo" in api.tools) == (False, True)
    assert agent.all("CUSTOM", "value") == [["forwardedProps.tool_off"]]


def test_a_failed_response_is_taken_back_and_a_failed_run_is_retried(api, agent):
    api.will(reply(text("Lost", gate := Gate(), DROP)), Refusal(402), reply("Kept."))
    agent.start("Hello").until("TEXT_MESSAGE_CONTENT")
    gate.open()
    assert said(agent.until("outcome")) == [("user", "Hello")]
    assert agent.all("RUN_ERROR", "code") == ["billing"]
    assert said(agent.run(forwardedProps={"retry": True})) == [("user", "Hello"), ("assistant", "Kept.")]


def test_a_hidden_trace_stays_hidden(api, agent):
    Assistant.objects.create(name="Quiet", shows_details=False)
    api.will(
        reply(
            thinking("zzsecret"), text("Hi", gate := Gate()), call("echo", value="zzsecret"), call("pay", "a")
        )
    )
    agent.start("Hello", forwardedProps={"assistant": "Quiet"}).until("TEXT_MESSAGE_CONTENT")
    gate.open()
    agent.until("outcome")
    assert "zzsecret" not in json.dumps(agent.events)
    outcome = agent.run(resume=[{"interruptId": "a", "status": "cancelled"}])
    assert said(outcome)[2:] == [("tool", "success"), ("tool", "denied"), ("assistant", "OK.")]


@pytest.mark.parametrize("shows_details", [True, False])
def test_texts_around_a_search_stay_apart(api, agent, bot, shows_details):
    Assistant.objects.create(name="Ours", shows_details=shows_details)
    api.will(reply("I'll ", "search.", *search("srvtoolu_1"), text("None", gate := Gate(), " fits.")))
    agent.start("Hello", forwardedProps={"assistant": "Ours"})
    while "None" not in agent.until("TEXT_MESSAGE_CONTENT")["delta"]:
        pass
    gate.open()
    agent.until("outcome")
    stored = bot.post(f"{bot.url}/api/conversations/{Conversation.objects.get().pk}/stop").json()["text"]
    assert "".join(agent.all("TEXT_MESSAGE_CONTENT", "delta")) == stored == "I'll search.\n\nNone fits."


def test_a_file_a_stop_and_a_revoked_token(api, agent, bot):
    api.will(reply(text("One", Gate())), reply(text("Two", Gate())))
    source = {"type": "data", "mimeType": "text/plain", "value": base64.b64encode(b"The notes").decode()}
    agent.start([{"type": "document", "source": source}]).until("TEXT_MESSAGE_CONTENT")
    assert "The notes" in str(api.messages)
    bot.post(f"{bot.url}/api/conversations/{Conversation.objects.get().pk}/stop")
    assert agent.until("RUN_FINISHED")["outcome"] == {"type": "cancelled"}
    agent.until("outcome")
    agent.start("Again", "m2").until("TEXT_MESSAGE_CONTENT")
    ApiToken.objects.all().delete()
    assert agent.until("RUN_ERROR")["code"] == "401"


def test_a_long_history_is_taken_and_a_quiet_stream_is_kept_open(api, bot, sign_in, monkeypatch):
    monkeypatch.setattr(tab, "HEARTBEAT_SECONDS", 0.05)
    api.will(reply(gate := Gate(), "Late."))
    messages = [{"id": "0", "role": "assistant", "content": "x" * 3_000_000}]
    body = {
        "threadId": "t",
        "runId": "r",
        "messages": [*messages, {"id": "1", "role": "user", "content": "Hi"}],
    }
    with bot.stream("POST", f"{bot.url}/api/ag-ui", json=body) as response:
        assert (response.headers["X-Accel-Buffering"], response.headers.get("Content-Encoding")) == (
            "no",
            None,
        )
        next(line for line in response.iter_lines() if line.startswith(":"))
    gate.open()
    other = {"Authorization": f"Bearer {ApiToken.issue(sign_in('other').user)}"}
    theirs = bot.post(f"{bot.url}/api/ag-ui", json=body, headers=other)
    assert theirs.headers["Content-Location"] != response.headers["Content-Location"]


def test_bad_input_names_its_field(bot):
    def saying(content):
        return {"messages": [{"id": "1", "role": "user", "content": content}]}

    for field, wrong in [
        ("threadId", {"threadId": ""}),
        ("messages", {"messages": []}),
        ("messages", saying(" ")),
        ("messages.content.source", saying([{"type": "image", "source": {"type": "url", "value": "a.png"}}])),
        ("forwardedProps.assistant", {"forwardedProps": {"assistant": "Nobody"}}),
        ("resume.payload.editedArgs", {"resume": [resolved("a", {"approved": True, "editedArgs": {}})]}),
    ]:
        refusal = bot.post(
            f"{bot.url}/api/ag-ui", json={"threadId": "t", "runId": "r", **saying("Hi"), **wrong}
        )
        assert (refusal.status_code, refusal.json()["field"]) == (422, field)


def test_a_bad_resume_names_its_field_and_decides_nothing(api, bot):
    api.will(reply(call("pay", "a"), call("pay", "b")))
    bot.ask(number=1)
    for field, wrong in ("interruptId", resolved("c", True)), ("payload", resolved("b", "yes")):
        body = {"threadId": str(bot.id), "runId": "r", "messages": [], "resume": [resolved("a", True), wrong]}
        refusal = bot.post(f"{bot.url}/api/ag-ui", json=body)
        assert (refusal.status_code, refusal.json()["field"]) == (422, f"resume.{field}")
    assert [each["state"] for each in bot.ask(number=1)["calls"]] == ["awaiting_approval"] * 2


def test_too_many_files_are_refused_before_any_is_stored(bot, limit):
    limit(max_attachments=1)
    file = {"type": "document", "source": {"type": "data", "mimeType": "text/plain", "value": "SGk="}}
    body = {"threadId": "t", "runId": "r", "messages": [{"id": "1", "role": "user", "content": [file, file]}]}
    assert "TOOLTRAIL_MAX_ATTACHMENTS" in bot.post(f"{bot.url}/api/ag-ui", json=body).json()["error"]
    assert not Conversation.objects.exists()


def test_a_call_for_somebody_else_is_no_interrupt_and_the_chat_goes_on(api, finance, agent):
    api.will(reply(call("refund", "a", amount=900)), reply("Meanwhile."), reply("Refunded."))
    agent.run("Refund it")
    assert agent.all("RUN_FINISHED", "outcome") == [{"type": "success"}]
    agent.run("And the hose?", "m2")
    assert "".join(agent.all("TEXT_MESSAGE_CONTENT", "delta")) == "Meanwhile."
    assert inbox.decide(finance).status_code == 200
    eventually(lambda: inbox.decision().call_state)
    agent.run()
    assert "Refunded 900" in str(agent.events)


def test_a_sub_agents_approval_is_an_interrupt_on_the_call_that_started_it(api, agent, marks):
    api.will(delegating(api, a=[reply(call("pay", "p")), reply("Paid.")]))
    agent.run("Pay")
    (outcome,) = agent.all("RUN_FINISHED", "outcome")
    assert [(each["id"], each["toolCallId"]) for each in outcome["interrupts"]] == [("p", "a")]
    agent.run(resume=[{"interruptId": "p", "status": "resolved", "payload": {"approved": True}}])
    assert (agent.all("TOOL_CALL_RESULT", "content"), marks.count("p")) == (["Paid."], 1)
