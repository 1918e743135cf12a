"""A slow call gets a `running` result, and its final one wakes Claude."""

import json
import uuid

import pytest

from chatapp.models import Assistant, CatalogTool, Message, Run, ToolCall
from chatapp.render import transcript
from chatapp.runs import background
from tests.support.replies import Gate, Refusal, call, reply, text
from tests.support.tab import eventually, open_socket, soup

pytestmark = pytest.mark.usefixtures("async_api")


def test_the_user_chats_on_and_the_late_result_wakes_claude(api, asleep, marks, open_tab, owner):
    tab = asleep.shows("Running in the background · 3 of 9")
    assert (api.statuses, api.tools["wait"]["type"]) == ([("a", "running")], "wait_20261101")
    api.will(reply("Meanwhile."), reply("It is built."))
    tab.send("And this?").shows("Meanwhile.").shows("You can go on chatting")
    assert open_tab(tab.id).shown == tab.shown
    marks.release("a")
    tab.shows("It is built.").until("idle").has_calls(a="success")
    assert api.messages[-1]["content"] == [
        {"type": "tool_result", "tool_use_id": "a", "content": "result of a", "status": "completed"}
    ]
    row, late = tab.row("a"), tab.page.select_one('[data-late-result="a"]')
    assert row.select_one(f'a[href="#{late["id"]}"]')
    assert late.select_one(f'a[href="#{row["id"]}"]')
    assert (row["class"][-1], "result of a" in late.text) == (late["class"][-1], True)
    assert open_tab(tab.id).shown == tab.shown
    assert "Late result" in soup(owner.get(f"/c/{tab.id}/inspect/").text).text
    assert (Run.objects.get().state, marks.count("a")) == ("done", 1)


def test_a_call_that_ends_within_the_grace_gets_an_ordinary_result(api, tab, marks, monkeypatch):
    monkeypatch.setattr(background, "GRACE_SECONDS", 30)
    marks.release("a")
    api.will(reply(call("build", "a")))
    tab.ask()
    assert (api.statuses, len(api.raw)) == ([("a", None)], 2)


def test_a_result_that_comes_while_claude_writes_goes_with_the_next_results(api, tab, marks):
    api.will(
        reply(call("crawl", "a", fails=True)), reply(text("So", gate := Gate()), call("echo", "b", value=1))
    )
    tab.send().shows("So")
    marks.release("a")
    tab.has_calls(a="error")
    gate.open()
    tab.until("idle")
    assert api.statuses == [("a", "running"), ("b", None), ("a", "failed")]


@pytest.mark.parametrize(
    ("cause", "words"),
    [("result", "Ended: a."), ("time", "The time is up."), ("message", "The user has written.")],
)
def test_claude_waits_for_a_result_a_message_or_its_timeout(api, tab, marks, cause, words):
    api.will(
        reply(call("build", "a")), reply(call("wait", "w", timeout_seconds=0.1 if cause == "time" else 600))
    )
    tab.send()
    if cause != "time":
        tab.has_calls(w="running")
        marks.release("a") if cause == "result" else tab.send("Hello?")
    tab.shows("OK.")
    assert api.results["w"]["content"].startswith(words)
    assert (api.messages[-1]["content"][-1].get("text") == "Hello?") == (cause == "message")
    assert api.results["a"]["status"] == ("completed" if cause == "result" else "running")


@pytest.mark.parametrize("seconds", [600, -1, "soon", None, 1e300])
def test_a_wait_with_nothing_running_is_answered_at_once(api, tab, seconds):
    api.will(reply(call("wait", "w", timeout_seconds=seconds)))
    tab.ask()
    assert api.results["w"]["content"] == "Nothing is running."


def test_cancel_ends_one_call_and_tells_claude(api, tab, marks, sign_in, open_tab):
    api.will(reply(call("crawl", "a"), call("crawl", "b")))
    tab.send().shows("2 calls are running in the background")
    stranger = open_tab(client=sign_in("stranger")).ask()
    stranger.do("cancel", call=ToolCall.objects.get(tool_use_id="b").pk)
    tab.click("Cancel", '[data-tool-use-id="a"]').shows("1 call is running").has_calls(
        a="cancelled", b="running"
    )
    assert "pressed Cancel" in api.results["a"]["content"]
    eventually(lambda: marks.count("a.cancelled"))


@pytest.mark.parametrize("is_waiting", [False, True])
def test_stop_gives_it_a_final_result(api, asleep, is_waiting):
    if is_waiting:
        api.will(reply(call("wait", "w")))
        asleep.send("Wait for it").has_calls(w="running")
    asleep.stop().has_calls(a="cancelled").shows("Stopped.").ask("Next")
    assert api.statuses[-1] == ("a", "failed")
    assert not ToolCall.objects.filter(state__in=["running", "interrupted"])


@pytest.mark.parametrize("how", ["crash", "shutdown"])
@pytest.mark.parametrize("asks", [False, True])
def test_a_new_owner_ends_it_and_repeats_nothing(api, asleep, server, marks, monkeypatch, limit, how, asks):
    if asks:
        api.will(reply(call("pay", "p")))
        asleep.send("Pay").until("waiting")
    if how == "shutdown":
        monkeypatch.setattr("chatapp.runs.supervisor.DRAIN_SECONDS", 0.05)
        limit(drain_seconds=0)
        server.on_loop(server._server.runtime.stop())
        server.resume()
    else:
        server.crash()
    asleep.has_calls(a="interrupted")
    if asks:
        asleep.click("Approve")
    asleep.until("idle")
    assert (api.statuses[-1], marks.count("a")) == (("a", "failed"), 1)


def test_it_goes_on_beside_an_approval(api, asleep, marks, server):
    api.will(reply(call("pay", "p")))
    asleep.send("Pay").until("waiting")
    marks.release("a")
    asleep.has_calls(a="success", p="awaiting_approval")
    eventually(lambda: not server.busy_conversations)
    asleep.click("Approve").until("idle")
    assert api.statuses == [("a", "running"), ("p", None), ("a", "completed")]


def test_it_outlives_a_failed_request_which_can_be_retried(api, asleep, marks, open_tab):
    api.will(Refusal(402), reply("Second try."))
    asleep.send("More").shows("out of credit").shows("credit balance is too low").has_calls(a="running")
    assert open_tab(asleep.id).shown == asleep.shown
    asleep.click("Retry").shows("Second try.")
    marks.release("a")
    asleep.until("idle").has_calls(a="success")
    assert "out of credit" not in asleep.text


def test_a_cut_response_keeps_its_notice_after_the_run_has_gone_on(api, asleep, marks):
    api.will(reply("Half", stop="max_tokens"))
    asleep.send("More").shows("cut off")
    marks.release("a")
    assert "cut off" in asleep.until("idle").text


def test_it_outlives_the_step_limit(api, tab, marks, limit):
    limit(max_steps=1)
    api.will(reply(call("build", "a")))
    tab.send().shows("which is the limit").has_calls(a="running")
    marks.release("a")
    tab.until("idle").click("Continue").shows("OK.")
    assert api.results["a"]["content"] == "result of a"


def test_with_parallel_calls_off_a_background_call_holds_up_no_other(api, tab):
    api.will(reply(call("build", "a"), call("echo", "b", value=1)))
    tab.send(parallel=False).shows("OK.").has_calls(a="running", b="success")


@pytest.mark.parametrize("action", ["edit", "regenerate", "rerun"])
def test_a_branch_that_forks_before_the_late_result_gets_it_too(api, asleep, marks, open_tab, action):
    api.will(reply(call("echo", "b", value=1)))
    asleep.send("Meanwhile").shows("OK.")
    marks.release("a")
    asleep.until("idle")
    middle = ToolCall.objects.get(tool_use_id="b")
    asleep.do(
        action,
        message=middle.message.parent_id,
        call=middle.pk,
        **{"text": "New"} if action == "edit" else {},
    )
    asleep.until("idle")
    assert [status for id_, status in api.statuses if id_ == "a"] == ["running", "completed"]
    assert (marks.count("a"), open_tab(asleep.id).shown) == (1, asleep.shown)


def test_a_hidden_trace_offers_cancel_and_shows_no_result(api, tab, marks):
    Assistant.objects.create(name="Quiet", is_default=True, shows_details=False)
    api.will(reply(call("build", "a", progress="zzsecret")))
    tab.send().shows("Running in the background").shows("Cancel")
    marks.release("a")
    tab.until("idle").shows("late result")
    assert not any(words in str(tab.frames) for words in ("zzsecret", "result of a"))


def test_open_calls_take_no_room_from_others_and_have_a_limit_of_their_own(api, tab, limit, monkeypatch):
    limit(max_parallel_calls=1)
    monkeypatch.setattr(background, "MOST_OPEN", 2)
    api.will(reply(*(call("build", id_) for id_ in "abc"), call("echo", "d", value=1)))
    tab.send().shows("OK.").has_calls(a="running", b="running", c="error", d="success")


def test_it_can_be_cancelled_before_claude_has_its_running_result(api, tab):
    api.will(reply(call("build", "a"), call("wait", "w"), call("wait", "v", timeout_seconds="500")))
    tab.send().has_calls(w="running").click("Cancel").until("idle")
    assert api.statuses == [("a", None), ("w", None), ("v", None)]


def test_a_page_opens_as_far_back_as_the_oldest_open_call(asleep, open_tab, marks, monkeypatch):
    monkeypatch.setattr(transcript, "WINDOW", 2)
    asleep.send("More").shows("OK.").shows("You can go on chatting")
    later = open_tab(asleep.id).shows("Cancel")
    marks.release("a")
    assert later.until("idle").shown == asleep.until("idle").shown


def test_results_that_wait_behind_several_late_ones_show_as_sent(api, tab, marks, limit, open_tab):
    limit(max_steps=1)
    api.will(reply(call("build", "a"), call("build", "b")))
    tab.send().shows("2 calls are running")
    marks.release("a")
    tab.shows("1 call is running")
    marks.release("b")
    tab.until("idle").click("Continue").until("idle").shows("2 results sent")
    assert ("which is the limit" in tab.text, open_tab(tab.id).shown) == (False, tab.shown)


def test_a_message_whose_assistant_was_deleted_ends_no_call(api, asleep, marks):
    doomed = Assistant.objects.create(name="Doomed")
    api.will(reply(text("So", gate := Gate())))
    asleep.send("First").shows("So").send("Second", assistant=doomed.pk)
    doomed.delete()
    gate.open()
    asleep.shows("assistant was deleted")
    marks.release("a")
    asleep.until("idle").has_calls(a="success")
    assert Run.objects.get().reason == "assistant_deleted"


def test_a_program_is_told_when_the_run_falls_asleep(api, server, owner, marks):
    def next_reply():
        found = next(each for each in map(json.loads, socket) if each["type"] in ("asleep", "done"))
        assert found.pop("answers")
        return found

    api.will(reply(call("build", "a")), reply("Started."), Refusal(402), reply("Built."))
    with open_socket(server.url, owner.session.session_key, uuid.uuid4()) as socket:
        for state, reason in ("done", ""), ("failed", "billing"):
            socket.send(json.dumps({"type": "send", "id": str(uuid.uuid4()), "text": "Go"}))
            assert next_reply() == {"type": "asleep", "state": state, "reason": reason, "text": "Started."}
        marks.release("a")
        assert next_reply() == {"type": "done", "state": "done", "reason": "", "text": "Started.\n\nBuilt."}


def test_a_running_result_tells_of_a_corrected_input(api, tab):
    CatalogTool.objects.filter(name="build").update(policy="ask")
    api.will(reply(call("build", "a", progress="old")))
    tab.send().until("waiting").do("approve_shown", cards={ToolCall.objects.get().pk: {"progress": "new"}})
    tab.shows("OK.")
    assert (api.results["a"]["status"], '{"progress":"new"}' in api.results["a"]["content"]) == (
        "running",
        True,
    )


def test_a_new_version_counts_no_attempt_of_the_run_that_also_wrote_the_turn_before(api, asleep, open_tab):
    api.will(Refusal(529), reply("Old"), reply(text("New", gate := Gate())))
    asleep.send("And?").shows("Old").stop()
    asleep.do("regenerate", message=Message.objects.filter(kind="user").last().pk).shows("New")
    gate.open()
    assert asleep.until("idle").shown == open_tab(asleep.id).shown
