"""One run's trouble stays its own."""

import uuid
from datetime import timedelta

import pytest
from django.db import OperationalError

from chatapp.conversations import deletion
from chatapp.errors import Refused
from chatapp.files import cleanup, images
from chatapp.live import frames
from chatapp.models import Assistant, CatalogTool, Conversation, Erasure, Message, ModelCall, Run
from chatapp.render import transcript
from chatapp.runs import lease, ownership, steps, supervisor
from chatapp.server import runtime
from tests.support import fetch
from tests.support.replies import Gate, Refusal, call, reply, text
from tests.support.tab import eventually, soup
from tools.process import keeper


def test_an_async_tool_that_blocks_stops_no_other_run_and_obeys_stop(
    api, tab, open_tab, marks, caplog, monkeypatch
):
    monkeypatch.setattr(keeper, "ANSWER_SECONDS", 0.3)
    api.will(reply(call("freeze", "frozen")), reply(call("fetch", "other")))
    tab.send().has_calls(frozen="running")
    eventually(lambda: marks.count("frozen"))
    marks.release("other")
    open_tab().ask().has_calls(other="success")
    tab.stop().has_calls(frozen="cancelled")
    assert "New calls go to a new tool process" in caplog.text


def test_a_retried_write_leaves_another_conversations_rows_alone(api, tab, open_tab, monkeypatch, caplog):
    open_response, other = steps._open_response, open_tab()

    def failing_until_the_other_has_ended(run, calls):
        request = open_response(
            run, calls
        )  # Its message has an id now, which the rollback frees for another.
        if run.steps and run.conversation_id == tab.id and not Run.objects.filter(state="done"):
            raise OperationalError("disk I/O error")
        return request

    api.will(reply(call("echo", value=1)))
    monkeypatch.setattr(lease, "RETRY_SECONDS", [0.05] * 300)
    monkeypatch.setattr(steps, "_open_response", failing_until_the_other_has_ended)
    tab.send("First")
    eventually(lambda: "disk I/O error" in caplog.text)
    other.ask("Second")
    tab.until("idle")
    logged = [
        each.rebuild()["messages"][0]["content"][-1]["text"] for each in ModelCall.objects.order_by("pk")
    ]
    assert logged == ["First", "Second", "First"]
    caplog.clear()


def test_a_result_that_breaks_our_own_code_is_an_error_and_is_logged(api, tab, monkeypatch, caplog):
    monkeypatch.setattr(images, "image", lambda data: 1 / 0)
    api.will(reply(call("draw", "a")))
    tab.ask().has_calls(a="error").shows("OK.")
    assert "ZeroDivisionError" in caplog.text
    caplog.clear()


def test_a_background_task_that_fails_starts_again_and_fails_healthz_meanwhile(server, monkeypatch, caplog):
    monkeypatch.setattr(runtime, "RESTART_SECONDS", 0.01)
    monkeypatch.setattr(runtime, "RECOVERY_SECONDS", 0.3)
    monkeypatch.setattr(supervisor, "SWEEP_SECONDS", 0.01)
    with monkeypatch.context() as patch:
        patch.setattr(ownership, "renew", lambda *arguments: 1 / 0)
        server.crash()
        eventually(lambda: caplog.text.count("looks after the leases failed") >= 2)
        answer = fetch.get(f"{server.url}/healthz")
        assert (answer.status_code, answer.text) == (503, "A background task has failed: leases.\n")
    eventually(lambda: fetch.get(f"{server.url}/healthz").is_success)
    caplog.clear()


def test_a_waiting_message_whose_assistant_is_deleted_is_refused(api, tab):
    narrow = Assistant.objects.create(name="Narrow", has_all_tools=False)
    narrow.tools.set(CatalogTool.objects.filter(name="echo"))
    api.will(reply(text("One", gate := Gate())))
    tab.send("First").send("Second", assistant=narrow.pk)
    narrow.delete()
    gate.open()
    tab.shows("assistant was deleted").until("idle")
    assert len(api.raw) == 1
    tab.click("Retry").until("idle").shows("OK.")


def test_a_run_that_keeps_going_down_with_the_server_is_given_up(api, tab, server):
    api.default = lambda body: [Gate()]
    tab.send()
    for count in range(1, 5):
        eventually(lambda: len(api.raw) == count)  # noqa: B023
        server.crash()
    tab.shows("given up")


def test_a_message_that_is_left_out_is_marked_when_earlier_ones_are_loaded(api, tab, owner, monkeypatch):
    monkeypatch.setattr(transcript, "WINDOW", 2)
    api.will(Refusal(400, message="messages.0.content.0: Could not process image"))
    tab.ask("Refused").ask("Two").ask("Three")
    second = Message.objects.filter(kind="user").order_by("pk")[1]
    assert "no longer sees" in soup(owner.get(f"/c/{tab.id}/before/{second.pk}/").text).get_text()


def test_tabs_on_one_conversation_share_each_render(api, tab, open_tab, monkeypatch):
    tabs, render, revisions = [open_tab(tab.id) for _ in range(12)], transcript.render, []

    def counting(conversation, *arguments):
        revisions.append(conversation.revision)
        return render(conversation, *arguments)

    monkeypatch.setattr(transcript, "render", counting)
    tab.ask()
    eventually(lambda: all(each.shown == tab.shown for each in tabs))
    assert len(revisions) <= 3 * len(set(revisions))


def test_the_server_sweeps_up_deletions_and_old_uploads(server, tab, open_tab, owner, monkeypatch):
    deletion.hide(tab.ask().id)
    with pytest.raises(Refused, match="doesn't exist"):
        frames.Send(type="send", id=uuid.uuid4(), text="Too late").perform(
            frames.Sender(owner.user, tab.id, None)
        )
    other = open_tab()
    ticket = owner.post(f"/c/{other.id}/files/?name=a.txt", b"Words", "text/plain").json()["ticket"]
    monkeypatch.setattr(cleanup, "KEPT_FOR", timedelta())
    monkeypatch.setattr(runtime, "FIRST_SWEEP_SECONDS", 0)
    server.crash()
    eventually(lambda: not Conversation.with_hidden.exists())
    eventually(lambda: deletion.scrub() or not Erasure.objects.exists())  # The sweeps' threads have ended.
    assert "a.txt has expired" in open_tab(other.id).act("send", text="", attachments=[ticket])["message"]
