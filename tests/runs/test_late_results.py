"""A call with side effects that ends after Stop or its timeout keeps its result."""

import pytest

from chatapp.models import Message, ModelCall, ToolCall
from tests.support.files import imported
from tests.support.replies import call, reply, thinking
from tests.support.tab import eventually


def notes(body):
    blocks = [block for message in body["messages"] for block in message["content"]]
    return [block["text"] for block in blocks if "ran to its end" in block.get("text", "")]


@pytest.fixture(params=["stop", "timeout"])
def ended_late(request, api, tab, marks):
    api.default = lambda body: reply(thinking("Hm"), "OK.")
    api.will(reply(thinking("Hm"), call("write" if request.param == "stop" else "slow_write", "a")))
    tab.send()
    eventually(lambda: marks.count("a"))
    if request.param == "stop":
        tab.stop().has_calls(a="cancelled")
    else:
        tab.until("idle").has_calls(a="interrupted")
    marks.release("a")
    return tab.has_calls(a="success")


def test_the_row_shows_it_and_claude_is_told_once_with_the_next_message(api, ended_late, open_tab, owner):
    tab = ended_late.shows("result of a").shows("Claude is told with the next message")
    assert open_tab(tab.id).shown == tab.shown
    tab.ask("Did it go through?").ask("Thanks")
    first, later = api.requests[-2:]
    assert first["messages"][-1]["content"][-1]["text"].endswith('\n"result of a"')
    assert notes(first) == notes(later) == [first["messages"][-1]["content"][-1]["text"]]
    assert (api.results["a"]["is_error"], ToolCall.objects.count()) == (True, 1)
    calls = ModelCall.objects.order_by("pk")
    assert [owner.get(f"/model-calls/{each.pk}/request.json").content for each in calls] == api.raw
    assert str(tab.id) in owner.get("/search/?q=result of a").text


def test_every_branch_that_holds_the_call_is_told_and_no_other(api, ended_late):
    ended_late.ask("Second")
    first, second = Message.objects.filter(kind="user").order_by("pk")
    ended_late.do("edit", message=second.pk, text="Reworded").until("idle")
    assert len(notes(api.requests[-1])) == 1
    ended_late.do("edit", message=first.pk, text="Anew").until("idle")
    assert notes(api.requests[-1]) == []


def test_it_goes_with_an_export(api, ended_late, owner, open_tab):
    ended_late.ask("Second")
    copy = imported(owner, owner.get(f"/c/{ended_late.id}/export/tooltrail/").content).conversation
    open_tab(copy.pk).has_calls(a="success").ask("Third")
    assert len(notes(api.requests[-1])) == 1


def test_a_write_that_waited_behind_a_blocked_loop_never_begins_after_stop(api, tab, marks):
    api.will(reply(call("freeze", "frozen"), call("fetch", "behind")))
    tab.send().has_calls(frozen="running", behind="running")
    eventually(lambda: marks.count("frozen"))
    began = marks.count("behind")
    tab.stop()
    marks.release("frozen", "behind")
    tab.has_calls(frozen="success").ask()
    assert marks.count("behind") == began


def test_a_read_only_call_and_an_async_one_stay_cancelled(api, tab, marks):
    api.will(reply(call("read", "read"), call("fetch", "async"), call("write", "write")))
    tab.send()
    eventually(lambda: all(map(marks.count, ["read", "async", "write"])))
    tab.stop()
    eventually(lambda: marks.count("async.cancelled"))
    marks.release("read", "async", "write")
    assert tab.has_calls(write="success").calls == {
        "read": "cancelled",
        "async": "cancelled",
        "write": "success",
    }
