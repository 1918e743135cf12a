"""Data migrations that the released fixtures don't reach."""

import sqlite3
from contextlib import closing
from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from chatapp import waits
from chatapp.models import Assistant, Conversation, Run, ToolCall, Wait
from chatapp.waits.server_question import answered, answers_to_send
from tests.support.servers import ServerProcess
from tools.needs import Answers


@pytest.mark.slow
def test_a_used_invitation_stays_used(tmp_path, api):
    process = ServerProcess(tmp_path, api, DATABASE_URL="")
    assert process.run("migrate", "chatapp", "0003").returncode == 0
    with closing(sqlite3.connect(tmp_path / "tooltrail.sqlite3", isolation_level=None)) as database:
        database.executemany(
            "INSERT INTO chatapp_invitation (token, note, email, expires_at, used_by) "
            "VALUES (?, '', '', '2999-01-01', ?)",
            [("used", "kim"), ("open", "")],
        )
        assert process.run("migrate").returncode == 0
        assert database.execute("SELECT token FROM chatapp_invitation WHERE uses < places").fetchall() == [
            ("open",)
        ]


def test_an_earlier_run_counts_as_chosen_only_with_a_model_that_its_assistant_never_had(owner, settings):
    desk = Assistant.objects.create(name="Desk", model="now")
    desk.earlier_prompts.create(model="before")
    conversation = Conversation.objects.create(owner=owner.user)
    ran = [(desk.pk, "now"), (desk.pk, "before"), (desk.pk, "other"), (None, settings.TOOLTRAIL_MODEL)]
    for assistant, model in [*ran, (None, "now"), (None, "demo")]:
        conversation.runs.create(state="done", options={"assistant": assistant, "model": model})
    import_module("chatapp.migrations.0023_deleted_ids_and_chosen_models").mark_chosen_models(apps, None)
    chosen = [run.options for run in Run.objects.order_by("pk") if run.options.get("chosen_model")]
    assert [(each["assistant"], each["model"]) for each in chosen] == [(desk.pk, "other"), (None, "now")]


def test_a_call_that_waited_between_two_questions_of_a_round_keeps_its_answers():
    fill = import_module("chatapp.migrations.0026_fill_waits_and_endings")
    need = {
        "kind": "answer",
        "server": "crm",
        "questions": {"one": {"message": "First?"}, "two": {"message": "Second?"}},
        "request_state": "state",
        "responses": {"one": {"action": "decline"}},
        "history": [
            {"server": "crm", "question": "Earlier?", "answer": "✓"},
            {"server": "crm", "question": "First?", "answer": ""},
        ],
    }
    call = ToolCall(state="awaiting_approval")
    call.wait_rows = [
        Wait(kind=kind, request=request, response=response, settled_at=response and timezone.now())
        for kind, request, response in fill.waits_of(call.state, need, is_question=False)
    ]
    assert [(each.text, each.said) for each in answered(call)] == [("Earlier?", "✓"), ("First?", "")]
    assert answers_to_send(call) == Answers({"one": {"action": "decline"}}, "state")
    assert waits.current(call).text == "Second?"
