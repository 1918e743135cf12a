"""What a request holds, given what is stored. No server runs here."""

import uuid
from dataclasses import replace

import pytest
from django.db.models import Q

from chatapp.claude import capabilities
from chatapp.claude.failures import Cause, Failure
from chatapp.claude.history import LEFT_OUT
from chatapp.claude.stream import Response
from chatapp.conversations import actions
from chatapp.db.changes import changing_run
from chatapp.models import CatalogTool, Conversation
from chatapp.runs import model_calls, planning, responses, steps
from chatapp.runs.ownership import Claim
from chatapp.runs.tool_calls import News
from chatapp.toolbox import catalog
from chatapp.toolbox.options import Options
from tests.support.replies import call, reply, whole

THOUGHT = whole({"type": "thinking", "thinking": "Hm", "signature": "s"})
MODEL = "claude-sonnet-5-6"


class Chat:
    def __init__(self, user):
        self.user, self.id = user, uuid.uuid4()

    def plan(self, leaf_id=None, **options):
        branch = Conversation.objects.get(pk=self.id).branch(leaf_id)
        return planning.plan(branch, Options(MODEL, **options), capabilities.guess(MODEL))

    def say(self, words):
        actions.send(self.user, self.id, uuid.uuid4(), words, Options(MODEL))
        return self

    def answer(self, *blocks, failure=None, stop=None, **options):
        plan, response = self.plan(**options), Response()
        for event in reply(*blocks, stop=stop) if blocks else []:
            response.add(event)
        with changing_run(self.id, Q(state="running")) as run:
            request = steps.next_step(run, News(), []).request
        model_calls.begin(Claim(self.id, self.id, run.pk, run.epoch, self.user, None, None), request, plan)
        with changing_run(self.id, Q(state="running")) as run:
            model_calls.finish(run, News(), plan, response, failure)
            if retry := run.open_message("assistant"):
                responses.discard(run, retry)
        return self


@pytest.fixture
def chat(transactional_db, django_user_model):
    catalog.record_local_tools([])
    return Chat(django_user_model.objects.create_user("owner"))


def kinds(plan):
    return [
        [block["type"] for block in message["content"]] for message in plan.request.body["messages"][1::2]
    ]


def texts(plan):
    return [message["content"][-1]["text"] for message in plan.request.body["messages"]]


def test_thinking_stays_until_the_tools_change_and_then_never_returns(chat):
    chat.say("One").answer(THOUGHT, "Yes").say("Two")
    assert kinds(chat.plan()) == [["thinking", "text"]]
    chat.answer(THOUGHT, "Yes", tools_off=["echo"]).say("Three")
    assert kinds(chat.plan(tools_off=["echo"])) == [["text"], ["thinking", "text"]]
    assert kinds(chat.plan()) == [["text"], ["text"]]


def test_a_refused_signature_takes_the_named_thinking_and_all_after_it(chat):
    chat.say("One").answer(THOUGHT, "Yes").say("Two").answer(THOUGHT, "Yes").say("Three")
    chat.answer(failure=Failure(Cause.SIGNATURE, index=3))
    assert kinds(chat.plan()) == [["thinking", "text"], ["text"]]


def test_a_named_message_is_left_out_only_once_the_user_has_moved_on(chat):
    first = Conversation.objects.get(pk=chat.say("One").id).leaf_id
    chat.answer(failure=Failure(Cause.REFUSED, index=0))
    assert texts(chat.plan(leaf_id=first)) == ["One"]
    plan = chat.say("Two").plan()
    assert (texts(plan), plan.leaves_more_out) == ([LEFT_OUT, "Two"], True)


def test_a_history_with_calls_keeps_one_tool_that_cant_be_used(chat):
    chat.say("One").answer(call("echo", "a"), stop="max_tokens").say("Two")
    CatalogTool.objects.update(policy="off")
    plan = chat.plan()
    assert ([tool["name"] for tool in plan.tools], plan.request.body["tool_choice"]) == (
        ["none"],
        {"type": "none"},
    )
    assert plan.taken_ids == {"a"}


def test_any_branch_can_be_planned_whichever_is_shown(chat):
    first = Conversation.objects.get(pk=chat.say("One").id).leaf_id
    chat.answer("Yes").say("Two")
    assert texts(chat.plan(leaf_id=first)) == ["One"]


def test_an_earlier_history_is_reused_only_where_the_branch_begins_with_it(chat):
    earlier = chat.say("One").answer("Yes").say("Two").plan().branch
    branch = Conversation.objects.get(pk=chat.answer("Yes").say("Three").id).branch()
    other = [each._replace(id=0, blocks=[]) for each in earlier]
    assert replace(branch, earlier=earlier).history()[0] is earlier[0]
    assert (
        replace(branch, earlier=earlier).history()
        == replace(branch, earlier=other).history()
        == branch.history()
    )
