"""Each transition by itself: what it stores, and which step it returns."""

import pytest

from chatapp.claude.failures import Cause, Failure
from chatapp.conversations import actions
from chatapp.models import Ending, Message, Run, ToolCall
from chatapp.runs import background, steps
from chatapp.toolbox.options import Options
from tests.support.owner import MODEL
from tests.support.replies import call


def started(chat):
    return [each.tool_use_id for each in chat.step.starts]


@pytest.fixture
def sleeping(chat, monkeypatch):
    monkeypatch.setattr(background, "GRACE_SECONDS", 0)
    return chat.send().respond(call("build", "a")).respond("Started.")


def test_an_answer_ends_the_run_with_no_ending_to_show(chat):
    chat.send().respond("Hi.")
    assert (chat.step.leaves, chat.run.state, chat.run.ending) == (True, "done", None)


def test_claude_is_asked_again_only_when_every_call_has_ended(chat):
    chat.send().respond(call("write", "a"), call("write", "b"))
    assert started(chat) == ["a", "b"]
    assert chat.report("b").step.request is None
    assert chat.report("a").step.request
    results = Message.objects.get(kind="results").blocks
    assert [block["tool_use_id"] for block in results] == ["a", "b"]


def test_calls_start_one_at_a_time_if_the_user_says_so(chat):
    chat.send(parallel=False).respond(call("write", "a"), call("write", "b"))
    assert (started(chat), chat.states["b"]) == (["a"], "queued")
    assert started(chat.report("a")) == ["b"]


def test_an_unknown_tool_is_an_error_that_names_the_others(chat):
    chat.send().respond(call("missing", "a"))
    assert chat.step.request
    assert "calculator" in chat.call("a").result


def test_after_a_crash_a_read_starts_again_and_a_write_does_not(chat):
    chat.send().respond(call("read", "read"), call("write", "write")).crash()
    assert (started(chat), chat.states) == (["read"], {"read": "running", "write": "interrupted"})


def test_a_former_owner_can_write_nothing(chat):
    former = chat.send().claim
    chat.crash()
    with pytest.raises(Run.DoesNotExist), former.changing():
        pass


def test_stop_cancels_what_runs_and_ends_the_turn_there(chat):
    chat.send().respond(call("write", "a"), call("pay", "b"))
    actions.stop(chat.user, chat.id)
    chat.look()
    assert chat.states == {"a": "cancelled", "b": "cancelled"}
    assert (chat.step.leaves, chat.run.head.kind, chat.run.ending.reason) == (True, "results", "stopped")


def test_a_shutdown_starts_nothing_and_leaves_the_run_to_the_next_server(chat):
    chat.send(parallel=False).respond(call("write", "a"), call("write", "b"))
    ToolCall.objects.filter(tool_use_id="a").update(state="success")
    chat.write(steps.advance, is_draining=True)
    assert (chat.step.leaves, chat.states["b"], chat.run.lease_until) == (True, "queued", None)
    assert started(chat.look()) == ["b"]


def test_a_failure_that_may_pass_is_waited_out_and_is_no_ending(chat):
    chat.send().respond(failure=Failure(Cause.OVERLOADED))
    assert chat.step.wake_at == chat.run.retry_at
    assert (chat.run.state, chat.run.retries, chat.run.ending) == ("running", 1, None)


def test_the_step_limit_is_an_ending_that_continue_takes_back(chat, limit):
    limit(max_steps=1)
    chat.send().respond(call("write", "a")).report("a")
    assert chat.run.ending == Ending("paused", "step_limit", model=MODEL.id)
    actions.go_on(chat.user, chat.id, Options(MODEL.id))
    assert chat.look().step.request
    assert not Message.objects.exclude(ending={})


def test_a_run_sleeps_for_its_background_call_and_wakes_with_its_result(sleeping):
    assert (sleeping.run.state, sleeping.run.ending.state, sleeping.step.leaves) == (
        "sleeping",
        "done",
        False,
    )
    sleeping.report("a")
    assert (sleeping.run.state, sleeping.kinds[-2:]) == ("running", ["late", "assistant"])
    assert sleeping.respond("It is built.").run.state == "done"


def test_a_sleeping_run_takes_the_next_message_and_sleeps_again(sleeping):
    first = sleeping.run
    sleeping.send("And now?").respond("Cut", stop="max_tokens")
    assert (sleeping.run, sleeping.run.state, sleeping.run.ending.reason) == (first, "sleeping", "max_tokens")


def test_a_crash_wakes_a_sleeping_run_with_an_unknown_outcome(sleeping):
    assert sleeping.crash().step.request
    assert (sleeping.states, sleeping.kinds[-2]) == ({"a": "interrupted"}, "late")


def test_retry_is_not_put_to_sleep_by_an_ending_that_was_left_on_the_question(chat):
    chat.send().respond(failure=Failure(Cause.PERMISSION))
    Message.objects.filter(kind="user").update(ending={"state": "failed", "reason": "spending_limit"})
    actions.go_on(chat.user, chat.id, Options(MODEL.id))
    assert chat.look().step.request
