"""A Decision outlives the chat and the people, and only `prune` removes one."""

import csv
import io
from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from django.core.management import call_command
from django.utils import timezone

from chatapp.conversations import deletion
from chatapp.models import Conversation, Decision
from tests.support.inbox import cards, decide, decision
from tests.support.replies import call, reply
from tests.support.tab import eventually, soup

LIST = "/admin/chatapp/decision/"


def test_it_outlives_the_chat_and_both_accounts(asked, finance, owner, boss):
    decide(finance)
    asked.until("idle")
    assert "also outlives your account" in owner.get(f"/c/{asked.id}/").text
    owner.post(f"/c/{asked.id}/delete/")
    deletion.sweep()
    assert "Refund the pump" not in cards(finance, "/approvals/decided/")["a"]
    for client in owner, finance:
        boss.post(f"/admin/auth/user/{client.user.pk}/delete/", {"post": "yes"})
    assert (Conversation.with_hidden.count(), type(boss.user).objects.count()) == (0, 1)
    row = " ".join(soup(boss.get(LIST).text).select_one("#result_list tbody").get_text(" ").split())
    assert row.startswith("Refund €900 refund owner finance approved success")
    assert "900" in boss.get(f"{LIST}{decision().pk}/change/").text


def test_deleting_a_chat_or_its_owner_withdraws_what_waits(asked, finance, owner):
    owner.user.delete()
    assert (cards(finance), decision().verdict, decide(finance).status_code) == ({}, "withdrawn", 409)


def test_nobody_edits_or_deletes_one_in_the_admin(asked, boss):
    one = f"{LIST}{decision().pk}"
    for address in f"{one}/change/", f"{one}/delete/", f"{LIST}add/":
        assert boss.post(address, {"post": "yes"}).status_code == 403


def test_the_admin_filters_them_and_exports_what_is_listed(asked, finance, boss):
    decide(finance, "deny", reason="=1+1")

    def exported(query):
        async def read(response):
            return b"".join([part async for part in response.streaming_content])

        text = async_to_sync(read)(boss.get(f"{LIST}csv/?{query}")).decode("utf-8-sig")
        return list(csv.DictReader(io.StringIO(text)))

    (row,) = exported(f"person=finance&tool=refund&asked_at__year={timezone.now().year}")
    assert (row["requester"], row["approver"], row["reason"]) == ("owner", "finance", "'=1+1")
    assert len(exported("person=owner")) == 1
    assert exported("tool=pay") == exported("asked_at__year=2001") == []


def test_prune_removes_old_ones_only_when_told_to(asked, finance):
    def prune(*arguments):
        call_command("prune", *arguments, stdout=io.StringIO())
        return Decision.objects.count()

    assert prune("--decisions-older-than=0") == 1  # It still waits.
    decide(finance)
    asked.until("idle")
    Decision.objects.update(decided_at=timezone.now() - timedelta(days=10))
    assert [prune("--older-than=0"), prune("--decisions-older-than=11")] == [1, 1]
    assert [prune("--decisions-older-than=9", "--dry-run"), prune("--decisions-older-than=9")] == [1, 0]


@pytest.mark.parametrize("what", ["chat", "user"])
def test_it_says_how_a_call_ended_that_was_running_at_a_deletion(api, finance, tab, marks, owner, what):
    api.will(reply(call("transfer", "a"), call("refund", "b", amount=900)))
    tab.send().until("waiting")
    decide(finance)
    eventually(lambda: marks.count("a"))
    if what == "chat":
        deletion.delete([tab.id])
    else:
        owner.user.delete()
    assert (decision("b").verdict, decision("b").call_state) == ("withdrawn", "cancelled")
    assert decision("a").call_state == "interrupted"
    marks.release("a")
    eventually(lambda: decision("a").call_state == "success")
