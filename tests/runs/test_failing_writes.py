"""A write may fail at any statement of a transition, or lose only its answer. The outcome is the same."""

from functools import partial

import pytest
from django.db import OperationalError, connection

from chatapp.claude.request import digest
from chatapp.db import indexing, thread_pools
from chatapp.models import Conversation, SearchEntry, Spending
from chatapp.runs import lease
from tests.support.replies import Refusal, call, reply


def stored(conversation_id):
    conversation = Conversation.objects.get(pk=conversation_id)
    indexing.catch_up()
    return {
        "messages": list(
            conversation.messages.order_by("pk").values_list("kind", "state", "depth", "blocks")
        ),
        "calls": list(conversation.tool_calls.order_by("pk").values_list("tool_use_id", "state", "result")),
        "requests": [
            # Diagnostics name the response before, whose id is new each time.
            (
                each.rebuild() | {"diagnostics": None},
                digest(each.rebuild()) == each.body_hash,
                each.failure,
                each.cost,
            )
            for each in conversation.model_calls.order_by("pk")
        ],
        "runs": list(conversation.runs.values_list("state", "reason", "steps", "head__depth")),
        "words": SearchEntry.objects.filter(conversation=conversation).count(),
    }


@pytest.fixture
def fail_everywhere(monkeypatch):
    """Each transition then fails at each of its statements in turn, and at last after its commit."""
    failed_at, failures, write = {}, [], thread_pools.write

    def failing(attempt):
        done, turn = 0, failed_at.get(attempt, 0)

        def statement(execute, sql, *arguments):
            nonlocal done
            done += 1
            if done == turn + 1:
                failures.append(sql)
                raise OperationalError("disk I/O error")
            return execute(sql, *arguments)

        if turn is None:
            return attempt()
        failed_at[attempt] = turn + 1
        with connection.execute_wrapper(statement):
            attempt()
        failed_at[attempt] = None
        raise OperationalError("server closed the connection unexpectedly")

    async def faulty(work, *arguments):
        is_a_runs = isinstance(work, partial) or work.__name__ == "attempt"
        return await (write(failing, work) if is_a_runs else write(work, *arguments))

    def start():
        monkeypatch.setattr(lease, "RETRY_SECONDS", [0] * 200)
        monkeypatch.setattr(thread_pools, "write", faulty)
        return failures

    return start


def test_a_turn_is_stored_the_same_whichever_statement_fails(api, open_tab, marks, fail_everywhere, caplog):
    def turn():
        calls = call("echo", "a", value=1), call("pay", "b"), call("missing", "c"), call("draw", "d")
        api.will(Refusal(529), reply("First.", *calls), reply("Done."))
        tab = open_tab().send().until("waiting").click("Approve").shows("Done.").until("idle")
        assert open_tab(tab.id).shown == tab.shown
        found = stored(tab.id)
        return found | {"calls": sorted(found["calls"])}

    expected, dollars = turn(), Spending.objects.get().dollars
    failures = fail_everywhere()
    assert turn() == expected
    assert (marks.count("b"), Spending.objects.get().dollars) == (2, 2 * dollars)
    assert len([sql for sql in failures if sql.startswith("INSERT")]) > 10
    caplog.clear()
