import asyncio
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import IntegrityError, OperationalError, connection, transaction
from django.utils import timezone

from chatapp.conversations import actions
from chatapp.db import thread_pools
from chatapp.models import Conversation, Run
from chatapp.runs import lease, lifecycle, ownership
from chatapp.toolbox.options import Options
from tests.support import PATIENCE
from tests.support.replies import Gate, reply, text
from tests.support.tab import eventually


@pytest.fixture
def conversation_id(owner):
    actions.send(owner.user, id_ := uuid.uuid4(), uuid.uuid4(), "Hello", Options("demo"))
    return id_


def held(conversation_id):
    return lease.Lease(ownership.claim(conversation_id), asyncio.Event())


def test_a_stalled_former_owner_can_write_nothing(conversation_id, thread_server):
    former = held(conversation_id)
    assert ownership.claim(conversation_id) is None
    Run.objects.update(lease_until=timezone.now() - timedelta(seconds=1))
    assert ownership.claim(conversation_id).epoch > former.claim.epoch
    with pytest.raises(lease.LeaseLost):
        thread_server.on_loop(former.write(lifecycle.end, Run.State.DONE))
    assert Run.objects.get().state == "running"


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one lock.")
def test_a_renewal_holds_no_run_while_it_waits_for_another(owner, conversation_id):
    actions.send(owner.user, other := uuid.uuid4(), uuid.uuid4(), "Hello", Options("demo"))
    first, second = claims = [ownership.claim(conversation_id), ownership.claim(other)]
    waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
    with ThreadPoolExecutor(1) as pool:
        with transaction.atomic(), connection.cursor() as cursor:
            Run.objects.select_for_update().get(pk=second.run_id)
            renewal = pool.submit(ownership.renew, claims, False)
            pool.submit(lambda: connection.close())
            eventually(lambda: cursor.execute(waiting).fetchone())
            Run.objects.select_for_update(nowait=True).get(pk=first.run_id)
        assert renewal.result() == set()


def test_a_write_whose_answer_was_lost_is_not_made_twice(conversation_id, thread_server, monkeypatch):
    async def losing_the_first_answer(work):
        result = await write(work)
        if losses:
            raise losses.pop()
        return result

    def step(run):
        run.steps += 1
        return "result"

    ours, write, losses = held(conversation_id), thread_pools.write, [OperationalError()]
    monkeypatch.setattr(thread_pools, "write", losing_the_first_answer)
    assert thread_server.on_loop(ours.write(step)) == "result"
    assert Run.objects.get().steps == 1


def test_a_cancelled_write_that_still_commits_is_not_taken_for_the_next(
    conversation_id, thread_server, monkeypatch
):
    """At shutdown a run's task is cancelled, perhaps while its write waits for the lock."""
    ours, changing = held(conversation_id), ownership.changing_run
    is_waiting, may_go_on = threading.Event(), threading.Event()

    def waiting_for_the_lock(*arguments, **ids):
        is_waiting.set()
        may_go_on.wait(PATIENCE)
        return changing(*arguments, **ids)

    async def shut_down():
        cancelled = asyncio.create_task(ours.write(lambda run: None))
        await asyncio.to_thread(is_waiting.wait, PATIENCE)
        cancelled.cancel()
        asyncio.get_running_loop().call_soon(may_go_on.set)
        return await ours.write(lambda run: "handed over")

    monkeypatch.setattr(ownership, "changing_run", waiting_for_the_lock)
    assert thread_server.on_loop(shut_down()) == "handed over"


def test_the_database_allows_one_unfinished_run(conversation_id):
    with pytest.raises(IntegrityError):
        Run.objects.create(conversation_id=conversation_id)


def test_deleting_a_conversation_ends_its_stream_and_its_tabs(api, tab):
    api.will(reply(text("Hi", gate := Gate())))
    tab.send().shows("Hi")
    Conversation.objects.all().delete()
    assert gate.abandoned.wait(PATIENCE)
    assert eventually(lambda: tab.socket.close_code) == 4404
