"""Following and steering a long run, its limits, and what it costs."""

import json

import pytest

from chatapp.conversations import actions, decisions
from chatapp.models import ApiToken, Assistant, Message, Run
from chatapp.render import transcript
from chatapp.render.viewer import owner_of
from chatapp.toolbox.options import Options
from tests.support import fetch
from tests.support.cache import PromptCache, tokens_of
from tests.support.owner import MODEL
from tests.support.replies import Gate, call, reply, text, thinking
from tests.support.tab import eventually, soup


def said(api):
    return [block.get("text", block["type"]) for message in api.messages for block in message["content"]]


def test_a_steering_message_reaches_claude_at_its_next_step_and_another_waits_its_turn(api, tab, marks):
    api.will(reply(thinking("Hm"), call("write", "a")), reply(thinking("Hm"), call("write", "b")))
    tab.send("Audit").has_calls(a="running").send("Later").send("Skip those", steer=True)
    tab.shows("Claude reads this at its next step").shows("Waiting its turn")
    marks.release("a")
    tab.has_calls(b="running")
    assert said(api) == ["Audit", "thinking", "tool_use", "tool_result", "Skip those"]
    assert (Run.objects.count(), "Step 2 · 2 calls" in tab.progress) == (1, True)
    marks.release("b")
    eventually(lambda: said(api)[-1] == "Later")


def test_it_can_be_taken_back_until_then(api, tab, marks):
    api.will(reply(call("write", "a")))
    tab.send().has_calls(a="running").send("Oops", steer=True).click("Take back")
    assert tab.page.select_one("[data-returned]")["data-text"] == "Oops"
    tab.send("Meant", steer=True)
    marks.release("a")
    tab.until("idle")
    assert said(api)[-2:] == ["tool_result", "Meant"]
    read = Message.objects.filter(kind="user").latest("pk")
    assert tab.act("unsend", message=read.pk)["message"] == "That message no longer waits."


def test_one_that_comes_during_the_answer_gets_a_turn_of_its_own(api, tab):
    gate = Gate()
    api.will(reply(text("Do", gate, "ne.")))
    tab.send().shows("Do").send("And this", steer=True)
    gate.open()
    tab.shows("OK.").until("idle")
    assert said(api) == ["Hello", "Done.", "And this"]


def test_an_edit_warns_of_what_ran_after_a_steering_message(api, tab, marks):
    gate = Gate()
    api.will(reply(gate, call("echo", value=1)), reply(call("write", "a")))
    marks.release("a")
    tab.send().send("Steer", steer=True)
    gate.open()
    first = Message.objects.earliest("pk").pk
    assert "write" in tab.until("idle").act("edit", message=first, text="Again")["message"]


def test_a_program_opts_in_and_both_messages_get_the_answer(api, server, owner, tab, marks):
    headers = {"Authorization": f"Bearer {ApiToken.issue(owner.user)}"}

    def say(number, wait, **fields):
        body = {"id": f"{number:032}", "text": f"Message {number}", **fields}
        url = f"{server.url}/api/conversations/{tab.id}/messages?wait={wait}"
        return fetch.post(url, json=body, headers=headers).json()

    api.will(reply(call("write", "a")), reply("Both done."))
    say(1, 0)
    tab.has_calls(a="running")
    say(2, 0, steer=True)
    marks.release("a")
    assert [say(number, 5)["text"] for number in (1, 2)] == ["Both done."] * 2
    assert len(api.requests) == 2


@pytest.mark.parametrize(
    ("limits", "words"), [({"max_steps": 2}, "2 responses in a row"), ({"max_dollars": 3}, "has cost $3.00")]
)
def test_an_assistants_limits_pause_the_run_until_continue(api, tab, limits, words):
    assistant = Assistant.objects.create(name="Thrifty", **limits)
    two_dollars = {"input_tokens": 1, "output_tokens": 200_000}
    api.will(*(reply(call("echo", value=n), usage=two_dollars) for n in range(3)))
    tab.ask(assistant=assistant.pk).shows(words)
    assert (len(api.requests), Run.objects.get().state) == (2, "paused")
    tab.click("Continue").until("idle").shows("OK.")


def test_a_summary_at_a_pause_leaves_continue_on_offer(api, tab, limit):
    limit(max_steps=1)
    api.will(reply(call("echo", value=1)), reply("So far."))
    tab.ask().do("summarize").shows("Read it").until("idle").click("Continue").shows("OK.")


def test_steering_can_switch_a_tool_off_but_not_on(api, tab, marks):
    api.will(reply(call("write", "a")))
    tab.send(tools_off=["pay"]).has_calls(a="running").send("Steer", steer=True, tools_off=["fail"])
    marks.release("a")
    tab.until("idle")
    assert {"pay", "fail", "echo"} & set(api.tools) == {"echo"}


def test_the_line_leads_to_what_waits_or_runs_out_of_sight_and_the_meter_is_live(
    async_api, finance, tab, marks
):
    usage = {"input_tokens": 410_000, "output_tokens": 1}
    calls = call("build", "job"), call("refund", "theirs", amount=900), call("pay", "own")
    async_api.will(reply(*calls, usage=usage))
    tab.send().has_calls(own="awaiting_approval", theirs="awaiting_approval")
    leads = {each.text: each["href"] for each in soup(tab.progress_html).select("a")}
    assert leads == {
        "1 waits for you ↑": f"#{tab.row('own')['id']}",
        "1 waits for Finance ↑": f"#{tab.row('theirs')['id']}",
    }
    assert "$0.82" in tab.progress
    assert [frame["context"] for frame in tab.frames if frame.get("context")][-1] == "Context 41%"
    tab.send("Go on")
    eventually(lambda: "1 in the background" in tab.progress)
    assert tab.stop().progress == ""


def test_a_long_turn_keeps_few_steps_in_the_page_and_loads_the_others(chat, client):
    conversation = None
    seen, revision = {}, 0

    def follow():
        nonlocal conversation, revision
        conversation = chat.run.conversation
        update = transcript.render(conversation, owner_of(conversation), revision)
        seen.update(update.items)
        revision = update.revision
        whole = transcript.render(conversation, owner_of(conversation))
        assert {id_: parts for id_, parts in seen.items() if parts} == {
            id_: parts for id_, parts in whole.items.items() if parts
        }

    chat.send()
    for number in range(40):
        chat.respond(call("pay" if number == 3 else "write", f"c{number}"))
        if number % 3 == 0 or number > 30 or number < 13:  # A tab may miss any number of revisions.
            follow()
        if number == 3:
            decisions.deny(chat.user, chat.id, chat.call("c3").pk, "")
            chat.look()
        else:
            chat.report(f"c{number}")
        if number in (5, 20, 35):
            actions.summarize(chat.user, chat.id, Options(MODEL.id))
            chat.respond(call("echo", f"e{number}", value=1)).report(f"e{number}").respond(
                f"Summary {number}."
            )
            follow()
    chat.respond("Done.")
    follow()

    client.force_login(chat.user)
    page = soup(client.get(f"/c/{chat.id}/").text)
    rows = [each["data-tool-use-id"] for each in page.select("[data-tool-use-id]")]
    assert rows == ["c0", "c3", "c38", "c39"]
    line = " ".join(page.select_one(".steps").text.split())
    assert line == "41 earlier steps 41 calls · write, echo · 38 changed something"
    assert [each.has_attr("hidden") for each in page.select(".compaction")] == [False]
    gap, after, loaded = page.select_one("[data-gap]"), 0, []
    while after < int(gap["data-last"]):
        more = soup(client.get(f"{gap['data-gap']}?after={after}").text)
        loaded += [each["data-tool-use-id"] for each in more.select("[data-tool-use-id]")]
        after = int(more.select(".item")[-1]["id"][1:])
    assert sorted(loaded + rows) == sorted(chat.states)
    in_panel = transcript.render(conversation, owner_of(conversation, in_panel=True))
    assert 'data-stands-for="c37"' in str(in_panel.items)


def test_a_chat_uses_the_long_cache_from_its_second_turn_and_pays_less_for_its_pauses(api, tab):
    api.cache = PromptCache()
    api.default = lambda body: reply("An answer. " * 100)
    for _ in range(10):
        tab.ask("A question. " * 20)
        api.cache.now += 360
    assert [body["cache_control"].get("ttl") for body in api.requests] == [None] + ["1h"] * 9
    assert api.cache.bill < 0.6 * sum(map(tokens_of, api.requests))


def test_a_lone_long_run_keeps_the_short_cache_even_if_it_is_steered(api, tab, marks):
    api.will(reply(call("write", "a")), reply(call("echo", value=1)))
    tab.send().has_calls(a="running").send("Steer", steer=True)
    marks.release("a")
    tab.until("idle")
    assert '"1h"' not in json.dumps(api.requests)


def test_a_message_that_has_denied_a_call_cant_be_taken_back(api, tab):
    api.will(reply(call("pay", "p"), call("read", "r")))
    tab.send().has_calls(p="awaiting_approval", r="running")
    tab.send("Pay the other one", steer=True).shows("Claude reads this at its next step")
    assert "Take back" not in tab.text
    refusal = tab.act("unsend", message=Message.objects.get(state="pending").pk)
    assert "can't be taken back" in refusal["message"]
    tab.stop()
