"""Data migrations that the released fixtures don't reach."""

import sqlite3
from contextlib import closing
from importlib import import_module

import pytest
from django.apps import apps

from chatapp.models import Assistant, Conversation, Run
from tests.support.servers import ServerProcess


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
