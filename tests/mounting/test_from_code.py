"""`send()`, `tooltrail send` and the signals."""

import io
import queue
import threading
import time
import uuid
from types import SimpleNamespace

import pytest
from django.contrib.auth.models import Group
from django.core.exceptions import PermissionDenied
from django.core.management import CommandError, call_command
from django.db import router, transaction

from chatapp import signals
from chatapp.conversations import deletion
from chatapp.models import Assistant, Conversation, Message, Run
from chatapp.models.about import About
from chatapp.shortcuts import Refused, send
from tests.support import PATIENCE
from tests.support.replies import call, reply
from tests.support.tab import eventually


@pytest.fixture
def hear():
    connected = []

    def hear(signal, receiver=None):
        heard = queue.Queue()
        connected.append((signal, receiver or (lambda **details: heard.put(details))))
        signal.connect(connected[-1][1])
        return heard

    yield hear
    for signal, receiver in connected:
        signal.disconnect(receiver)


def test_a_run_starts_after_the_commit_and_its_end_is_signalled(api, server, owner, hear):
    ended = hear(signals.run_ended)
    Assistant.objects.create(name="Support", system="You support.")
    api.will(reply("All quiet."))
    with transaction.atomic():
        record = Group.objects.create(name="Ticket 311")
        conversation = send(owner.user, "Triage it", assistant="Support", about=record)
        assert Conversation.objects.get() == conversation
        time.sleep(0.2)
        assert api.requests == []
    details = ended.get(timeout=PATIENCE)
    assert [details[name] for name in ("conversation", "user", "about")] == [conversation, owner.user, record]
    assert [details[name] for name in ("state", "reason", "text")] == ["done", "", "All quiet."]
    assert api.system == "You support."
    assert "Ticket 311" in api.messages[0]["content"][0]["text"]


def test_a_rollback_leaves_nothing(owner):
    with transaction.atomic():
        send(owner.user, "Hi")
        transaction.set_rollback(True)
    assert not Conversation.with_hidden.exists()


@pytest.mark.parametrize("id_", [uuid.UUID(int=7), str(uuid.UUID(int=7)), "week 53"])
def test_an_id_makes_a_repeat_harmless_and_another_text_goes_on(owner, id_):
    sent = [send(owner.user, text, id=id_) for text in ("Report", "Report", "More")]
    assert sent == [Conversation.objects.get()] * 3
    assert [each.text for each in Message.objects.order_by("pk")] == ["Report", "More"]
    deletion.delete([sent[0].pk])
    with pytest.raises(Refused, match="was deleted"):
        send(owner.user, "Report", id=id_)


def test_an_id_never_reaches_another_users_conversation(owner, boss):
    theirs = send(boss.user, "Report", id="week 53")
    assert send(owner.user, "Report", id="week 53") != theirs
    with pytest.raises(Refused, match="doesn't exist"):
        send(owner.user, "Hi", id=theirs.pk)
    assert theirs.messages.count() == 1


def test_a_later_message_keeps_the_object_and_the_assistant(owner):
    first, other = Group.objects.create(name="311"), Group.objects.create(name="312")
    support = Assistant.objects.create(name="Support")
    send(owner.user, "Triage", "Support", first, id="x")
    with pytest.raises(Refused, match="is not about 312"):
        send(owner.user, "Close it", about=other, id="x")
    send(owner.user, "Close it", id="x")
    assert [each.options["assistant"] for each in Message.objects.all()] == [support.pk] * 2


def test_what_cant_be_sent_is_refused_at_once(owner, limit):
    limit(max_sends_per_minute=2, max_message_chars=10)
    for arguments, words in [
        ([" "], "empty"),
        (["x" * 11], "limit is 10"),
        (["Hi", "Sales"], 'named "Sales"'),
    ]:
        with pytest.raises(Refused, match=words):
            send(owner.user, *arguments)
    with transaction.atomic():
        send(owner.user, "One")
        send(owner.user, "Two")
        with pytest.raises(Refused, match="2 messages a minute"):
            send(owner.user, "Three")
    owner.user.is_active = False
    with pytest.raises(PermissionDenied):
        send(owner.user, "Hi")
    assert Run.objects.count() == Conversation.objects.count() == 2


def test_a_message_from_code_decides_no_waiting_call(api, tab, owner, hear):
    waiting = hear(signals.call_waiting)
    api.will(reply(call("pay", "a")))
    tab.send().until("waiting")
    details = waiting.get(timeout=PATIENCE)
    assert [details[name] for name in ("kind", "tool_use_id", "name", "input")] == [
        "approval",
        "a",
        "pay",
        {},
    ]
    send(owner.user, "Any news?", id=tab.id)
    tab.shows("Any news?").click("Approve").has_calls(a="success")
    eventually(lambda: "Any news?" in str(api.messages))


def test_a_receiver_that_fails_or_hangs_harms_no_run(tab, hear, caplog):
    released, reached = threading.Event(), threading.Semaphore(0)

    def fail(**details):
        raise RuntimeError("The site's own bug")

    def hang(**details):
        reached.release()
        released.wait(60)

    hear(signals.run_ended, fail)
    hear(signals.run_ended, hang)
    for _ in range(6):  # More than there are threads for receivers.
        tab.ask()
    assert set(Run.objects.values_list("state", flat=True)) == {"done"}
    released.set()
    assert all(reached.acquire(timeout=PATIENCE) for _ in range(6))
    assert "The site's own bug" in caplog.text
    caplog.clear()


def test_the_command_prints_the_address_or_the_cause(owner, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")  # As under cron. The server has it.
    call_command("tooltrail", "send", "OWNER", "Write the report", stdout=(output := io.StringIO()))
    assert output.getvalue() == f"/c/{Conversation.objects.get().pk}/\n"
    assert Run.objects.get().options["model"] == "claude-sonnet-5-6"
    with pytest.raises(CommandError, match='No assistant named "Sales"'):
        call_command("send", "owner", "Hi", "--assistant", "Sales")


def test_a_later_message_keeps_the_users_choices(api, tab, owner):
    tab.ask(tools_off=["echo"], effort="low", time_zone="Asia/Kathmandu", parallel=False)
    send(owner.user, "From code", id=tab.id)
    tab.shows("From code").until("idle")
    first, second = (run.options for run in Run.objects.order_by("pk"))
    assert second == first
    assert "echo" not in api.tools


def test_an_object_from_the_replica_that_a_router_reads_from_is_taken(monkeypatch):
    monkeypatch.setattr(router, "routers", [SimpleNamespace(db_for_read=lambda model, **hints: "replica")])
    assert About.of(Group.from_db("replica", ["id", "name"], [7, "Copy"])).key == "7"


def test_an_object_with_no_row_in_its_usual_database_is_refused(owner):
    group = Group.objects.create(name="311")
    send(owner.user, "One", about=group, id="x")
    with pytest.raises(TypeError, match="saved model instance"):
        send(owner.user, "Hi", about=Group(pk=group.pk + 1))
    with pytest.raises(ValueError, match="second database"):
        send(owner.user, "Hi", about=Group.from_db("archive", ["id", "name"], [group.pk, "Archived"]))
    group.delete()
    with pytest.raises(Refused, match="has been deleted"):
        send(owner.user, "Two", id="x")


def test_a_blank_id_is_none(owner):
    assert send(owner.user, "Hi", id="") != send(owner.user, "Hi", id="")


def test_a_summary_alone_is_not_signalled(api, tab, hear):
    heard = hear(signals.run_ended)
    api.will(reply("One."), reply("The summary."), reply("Two."))
    tab.ask().do("summarize").until("idle").ask()
    assert sorted(heard.get(timeout=PATIENCE)["text"] for _ in range(2)) == ["One.", "Two."]


def test_a_task_that_goes_on_after_a_summary_is_signalled(api, tab, hear, limit):
    heard = hear(signals.run_ended)
    limit(max_steps=1)
    api.will(reply(call("echo", value=1)), reply("So far."), reply("Done."))
    tab.ask().do("summarize").shows("Read it").until("idle").click("Continue").shows("Done.")
    assert sorted(heard.get(timeout=PATIENCE)["state"] for _ in range(2)) == ["done", "paused"]
