from chatapp.models import Run, ToolCall
from tests.support.replies import call, reply
from tests.support.tab import eventually


def test_a_call_waits_with_its_whole_input_shown_while_its_siblings_run(api, tab, server, marks):
    api.will(reply(call("pay", "a", to="x" * 5000 + "\u202eend"), call("echo", "b", value=1)))
    tab.send().until("waiting").has_calls(a="awaiting_approval", b="success")
    assert "x" * 5000 + "\\u202eend" in tab.row("a").select_one(".approval pre").text
    assert marks.count("a") == 0
    assert Run.objects.get().lease_until is None
    eventually(lambda: not server.busy_conversations)


def test_two_tabs_that_both_approve_run_it_once(api, tab, open_tab, owner, marks):
    api.will(reply(call("pay", "a")))
    tab.send().until("waiting")
    pk = ToolCall.objects.get().pk
    other = open_tab(tab.id)
    tab.socket.send(f'{{"type": "approve", "call": {pk}}}')
    other.do("approve", call=pk)
    other.until("idle").do("deny", call=pk).has_calls(a="success")
    assert marks.count("a") == 1
    stored = ToolCall.objects.get()
    assert stored.decided_by == "owner"
    assert stored.decided_at <= stored.started_at


def test_identical_calls_are_decided_apart(api, tab, marks):
    api.will(reply(call("pay", "a"), call("pay", "b"), call("read", "c")))
    tab.send().has_calls(c="running")
    tab.click("Approve", '[data-tool-use-id="b"]').has_calls(a="awaiting_approval", b="success", c="running")
    marks.release("c")
    tab.until("waiting").click("Deny").until("idle").has_calls(a="denied")
    assert api.results["a"]["is_error"]
    assert api.results["b"]["content"] == "result of b"
    assert marks.count("a") == 0
    assert "Denied by owner" in tab.row("a").text


def test_a_message_instead_denies_it_and_is_the_reason(api, tab, marks):
    api.will(reply(call("pay", "a")))
    tab.send().until("waiting").ask("Wrong account").has_calls(a="denied")
    assert len(api.requests) == 2
    assert "Wrong account" in api.results["a"]["content"]
    assert api.messages[-1]["content"] == [{"type": "text", "text": "Wrong account"}]


def test_nobody_is_asked_about_a_call_that_cant_run(api, tab):
    api.will(reply(call("pay", "a", to=3)))
    tab.ask().has_calls(a="error")


def test_a_call_of_another_conversation_cant_be_approved(api, tab, open_tab, sign_in, marks):
    api.will(reply(call("pay", "a")), reply(call("pay", "b")))
    tab.send().until("waiting")
    other = open_tab(client=sign_in("other")).send().until("waiting")
    other.do("approve", call=ToolCall.objects.get(tool_use_id="a").pk)
    assert set(ToolCall.objects.values_list("state", flat=True)) == {"awaiting_approval"}
