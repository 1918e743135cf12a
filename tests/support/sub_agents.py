"""Scripts for a chat that delegates. Each sub-agent's task is also the id of the call that starts it."""

from chatapp.models import Conversation
from tests.support.replies import call, reply
from tests.support.tab import eventually, soup


def delegating(api, **scripts):
    """A response with one call for each task. `scripts` has each sub-agent's replies."""
    for task, replies in scripts.items():
        api.will_answer(task, *replies)
    return reply(*(call("delegate", task, task=task) for task in scripts))


def sub_agent(task):
    return eventually(Conversation.objects.filter(parent_call__tool_use_id=task).order_by("created_at").last)


def requests_of(api, task):
    return [body for body in api.requests if body["messages"][0]["content"][-1].get("text") == task]


def opened(client, tab, task):
    """What the page loads when that row is opened."""
    return soup(client.get(tab.row(task).select_one("[data-sub-calls]")["data-sub-calls"]).text)


def line(tab, task):
    return " ".join(tab.row(task).select_one(".outcome").text.split())
