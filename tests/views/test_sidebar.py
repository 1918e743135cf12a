from datetime import timedelta

import pytest
from django.utils import timezone

from chatapp.models import Conversation, Message, Run
from tests.support.tab import soup


def chat(user, title, days_old=0, **run):
    then = timezone.now() - timedelta(days=days_old)
    conversation = Conversation.objects.create(owner=user, title=title, updated_at=then)
    conversation.add(Message(kind="user"), None)
    conversation.save()
    if run:
        ended_at = None if run["state"] in Run.UNFINISHED else then
        Run.objects.create(conversation=conversation, head=conversation.leaf, ended_at=ended_at, **run)
    return conversation


def marks(client):
    links = soup(client.get("/conversations/").text).select("a:not([data-run=idle])")
    return {link.span.text: (link["data-run"], link.has_attr("data-needs-user")) for link in links}


def test_runs_that_cant_go_on_by_themselves_are_marked_and_counted(owner, sign_in):
    for state in "running", "waiting", "done", "stopped", "failed", "paused":
        chat(owner.user, state, state=state)
    asleep = chat(owner.user, "asleep", state="sleeping")
    asleep.messages.update(ending={"state": "paused", "reason": "step_limit"})
    chat(owner.user, "long ago", days_old=2, state="failed")
    chat(sign_in("other").user, "not mine", state="waiting")
    moved_on = chat(owner.user, "moved on", state="failed")
    moved_on.add(Message(kind="user"), moved_on.leaf)
    moved_on.save()
    assert marks(owner) == {
        "running": ("running", False),
        "waiting": ("waiting", True),
        "failed": ("failed", True),
        "paused": ("paused", True),
        "asleep": ("paused", True),
        "long ago": ("failed", True),
    }


@pytest.mark.parametrize("state", ["waiting", "failed", "paused"])
def test_a_chat_that_needs_its_user_is_listed_on_top_if_it_is_beyond_the_first_page(owner, state):
    chat(owner.user, "old", days_old=30, state=state)
    for number in range(41):
        chat(owner.user, str(number))
    listed = soup(owner.get("/conversations/").text)
    assert [each.text.strip() for each in listed.select("h2, a")[:3]] == ["Needs you", "old", "Today"]
