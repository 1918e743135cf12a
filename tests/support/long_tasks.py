"""Scripts for tasks that outlast the context window."""

import json

from tests.support.replies import call, reply, thinking


def asks_for_a_summary(body):
    return "<summary_request>" in json.dumps(body["messages"][-1])


def summary_requests(api):
    return [body for body in api.requests if asks_for_a_summary(body)]


def play(api, *replies, summaries=()):
    """Requests for a summary get `summaries`, and the others `replies`. After those come plain ones."""
    replies, summaries = list(replies), list(summaries)

    def respond(body):
        if asks_for_a_summary(body):
            return summaries.pop(0) if summaries else reply(thinking("Hm"), "So far, so good.")
        return replies.pop(0) if replies else reply("OK.")

    api.default = respond


def bulky(id_=None, size=9_000):
    """A response whose call returns `size` characters."""
    return reply(thinking("Hm"), call("repeat", id_, text="abc def ", times=size // 8))
