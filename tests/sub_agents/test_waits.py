"""What a sub-agent needs from a person shows in its parent's chat."""

import pytest

from chatapp.models import Assistant, Conversation, Notice, Run, ToolCall
from tests.support import inbox, outputs
from tests.support.files import imported
from tests.support.replies import call, reply
from tests.support.sub_agents import delegating, line, sub_agent
from tests.support.tab import eventually


def test_an_approval_and_a_question_are_decided_in_the_parents_chat(api, tab, marks, limit, owner):
    limit(mail=True)
    asking = [reply(call("ask_user", "q", question="Which?"))]
    api.will(delegating(api, a=[reply(call("pay", "p"))], b=asking))
    tab.send().until("waiting").has_calls(p="awaiting_approval", q="awaiting_approval")
    assert line(tab, "a") == "Waiting for you · 1 call"
    assert "2 wait for you" in tab.progress
    assert not tab.row("p").find_parent("details")
    assert set(Notice.objects.values_list("conversation_id", flat=True)) == {tab.id}
    eventually(lambda: not Run.objects.exclude(lease_until=None))
    tab.click("Approve").has_calls(a="success").until("waiting")
    tab.do("answer", call=tab.row("q")["data-execution"], text="Red").until("idle")
    assert (marks.count("p"), api.result("q")["content"]) == (1, "Red")


def test_a_secret_is_entered_there(api, secret_tools, tab, marks, owner):
    marks.release("c")
    api.will(delegating(api, a=[reply(call("crm_read", "c"))]))
    assert tab.send().until("waiting").row("c").select_one('[data-needs="secret"]')
    owner.post("/account/secrets/", {"secret-CRM_TOKEN": "zzsecret"})
    tab.until("idle").has_calls(a="success")
    assert marks.count("c") == 1


def test_allow_in_this_chat_holds_for_the_chat_and_its_later_sub_agents(api, tab, marks):
    api.will(delegating(api, a=[reply(call("pay", "p1"))]), delegating(api, b=[reply(call("pay", "p2"))]))
    card = tab.send().until("waiting").cards(tab.row("p1")["data-execution"])
    tab.do("approve_shown", cards=card, allows_tool=True).until("idle")
    assert (marks.count("p2"), Conversation.objects.get(pk=tab.id).allowed_tools) == (1, ["pay"])


def test_a_message_denies_what_waits_for_its_user(api, tab, marks):
    api.will(delegating(api, a=[reply(call("pay", "p"))]))
    tab.send().until("waiting").send("Don't", steer=True).until("idle")
    assert (marks.count("p"), api.messages[-1]["content"][-1]["text"]) == (0, "Don't")
    assert ToolCall.objects.get(tool_use_id="p").state == "denied"
    assert "Don't" not in api.result("p")["content"]  # Or it and Claude might both act on the words.


def test_somebody_else_cannot_decide_or_cancel(api, open_tab, sign_in, marks):
    api.will(delegating(api, a=[reply(call("pay", "p"))]))
    tab = open_tab().send().until("waiting")
    theirs = open_tab(client=sign_in("other")).ask()
    theirs.act("approve", call=tab.row("p")["data-execution"])
    theirs.act("cancel", call=tab.row("a")["data-execution"])
    assert sub_agent("a").runs.get().state == "waiting"


@pytest.mark.parametrize("is_async", [True, False])
def test_the_chat_goes_on_while_one_waits_for_somebody_else(api, finance, tab, owner, marks, is_async):
    if is_async:
        api.offer_async_tools()
    refunding = [reply(call("refund", "r", amount=900)), reply("Refunded.")]
    api.will(delegating(api, a=refunding, b=[reply("Nothing.")]), reply("Meanwhile."), reply("At last."))
    tab.send("Refund them").until("waiting").shows("You can go on chatting")
    assert line(tab, "a") == "Waiting for Finance · 1 call"
    assert "Refund them" in inbox.cards(finance)["r"]
    assert inbox.decision("r").conversation_id == tab.id

    tab.send("And now?").shows("Meanwhile.").until("waiting")
    assert "another person's approval" in api.results["a"]["content"]
    assert "1 waits for Finance" in tab.progress
    assert "background" not in tab.progress
    assert inbox.decide(owner, "approve", "r").status_code == 404
    inbox.decide(finance, "approve", "r")
    tab.shows("At last.").until("idle")
    assert (marks.count("r"), api.results["a"]["content"]) == (1, "Refunded.")


def test_a_link_that_is_made_meanwhile_shows_none_of_its_later_steps(api, finance, tab, owner, client):
    refunding = [reply(call("refund", "r", amount=900)), reply(call("echo", "e", value=1))]
    api.will(delegating(api, a=refunding))
    tab.send().until("waiting")
    owner.post(f"/c/{tab.id}/share/", {"public": "on"})
    address = Conversation.objects.get(pk=tab.id).shares.get().get_absolute_url()
    inbox.decide(finance, "approve", "r")
    tab.has_calls(a="success").until("idle")
    assert "echo" in owner.get(f"/c/{tab.id}/present/").text
    for page in client.get(address).text, client.get(f"{address}present/").text:
        assert ("refund" in page, "echo" in page) == (True, False)
    assert client.get(f"{address}calls/{ToolCall.objects.get(name='echo').pk}/input/").status_code == 404


def test_its_user_withdraws_a_call_and_deleting_the_chat_withdraws_the_rest(api, finance, tab, owner):
    scripts = {task: [reply(call("refund", f"{task}1", amount=900))] for task in "ab"}
    api.will(delegating(api, **scripts))
    tab.send().until("waiting").click("Withdraw", '[data-tool-use-id="a1"]').has_calls(a="success")
    assert list(inbox.cards(finance)) == ["b1"]
    owner.post(f"/c/{tab.id}/delete/")
    assert (inbox.cards(finance), Conversation.with_hidden.count()) == ({}, 0)
    assert inbox.decision("b1").verdict == "withdrawn"


def test_its_own_page_follows_it_and_takes_only_decisions(api, open_tab, owner):
    api.will(delegating(api, a=[reply(call("pay", "p")), reply("Paid.")]))
    tab = open_tab().send().until("waiting")
    own = open_tab(sub_agent("a").pk).until("waiting")
    assert "Back to its chat" in owner.get(f"/c/{own.id}/").text
    own.click("Approve").until("idle").shows("Paid.")
    tab.until("idle").has_calls(a="success")
    assert not own.page.select(".branching, [data-action=rate]")
    last = sub_agent("a").leaf_id
    for kind, fields in {"send": {"text": "Hi"}, "regenerate": {"message": last}, "retry": {}}.items():
        assert "This is a sub-agent" in own.act(kind, **fields)["message"]
    for action in "delete", "share", "pin", "rename", "files":
        assert owner.post(f"/c/{own.id}/{action}/").status_code == 404


def test_one_that_waits_for_its_user_keeps_its_place(api, tab):
    api.will(delegating(api, a=[reply(call("pay", "p"))], b=[reply(call("pay", "q"))]))
    tab.send(parallel=False).until("waiting").has_calls(b="queued")
    tab.click("Approve").has_calls(a="success", q="awaiting_approval").until("waiting")


def test_a_table_shows_while_it_asks_about_that(api, output_tools, tab):
    quiet = Assistant.objects.create(name="Quiet", shows_details=False)
    api.will(delegating(api, a=[reply(call("report", "r")), reply(call("ask_user", "q", question="Right?"))]))
    while_it_waits = outputs.downloads(tab.send(assistant=quiet.pk).until("waiting").page)
    assert while_it_waits
    assert outputs.downloads(tab.send("Yes").until("idle").page) == while_it_waits


def test_a_later_turn_neither_counts_toward_its_limit_nor_reaches_its_approver(api, finance, tab):
    thrifty = Assistant.objects.create(name="Thrifty", max_dollars="0.10")
    api.will(
        delegating(api, a=[reply(call("refund", "r", amount=900)), reply("Refunded.")]),
        reply("Meanwhile.", usage={"input_tokens": 100_000, "output_tokens": 0}),
        reply(call("refund", "r2", amount=800)),
    )
    tab.send("Refund them", assistant=thrifty.pk).until("waiting")
    tab.send("Private", assistant=0).shows("Meanwhile.").until("waiting")
    inbox.decide(finance, "approve", "r")
    assert "Refund them" in eventually(lambda: inbox.cards(finance).get("r2"))
    assert api.results["a"]["content"] == "Refunded."


def test_a_message_answers_a_sub_agents_question_whole_if_no_other_waits(api, tab):
    def asking(id_):
        return [reply(call("ask_user", id_, question="Which?"))]

    api.will(delegating(api, a=asking("a1")))
    tab.send().until("waiting").send("Pay " + "this one, " * 60 + "but not Riga.").until("idle")
    assert api.result("a1")["content"].endswith("but not Riga.")
    api.will(delegating(api, b=asking("b1"), c=asking("c1")))
    tab.send().until("waiting").send("Yes").has_calls(b1="denied", c1="denied").until("idle")
    assert "Yes" not in api.result("b1")["content"]


def test_a_tool_that_a_steering_message_switches_off_starts_no_more(api, finance, tab, marks):
    def refunding(id_):
        return reply(call("refund", id_, amount=5))

    delegating(api, a=[reply(call("read", "r")), refunding("x")], b=[refunding("y")])
    api.will(reply(*(call("delegate", each, task=each) for each in "ab"), call("refund", "z", amount=5)))
    tab.send(parallel=False)
    eventually(lambda: marks.count("r"))
    tab.send("No more refunds", steer=True, tools_off=["refund"])
    marks.release("r")
    tab.until("idle")
    assert list(ToolCall.objects.filter(name="refund").values_list("state", flat=True)) == ["error"] * 3


def test_claude_is_told_what_one_that_waits_for_somebody_else_has_changed(api, finance, tab, owner):
    refunds = [reply(call("refund", "s", amount=9)), reply(call("refund", "r", amount=900))]
    api.will(delegating(api, a=refunds))
    tab.send().until("waiting")
    copy = imported(owner, owner.get(f"/c/{tab.id}/export/tooltrail/").json()).conversation
    assert "It may have gone on since" in copy.tool_calls.get().result
    api.will(reply("Meanwhile."))
    tab.send("Is anything paid?").shows("Meanwhile.")
    assert 's: refund {"amount":9} (success)' in api.results["a"]["content"]
    assert "Not run" not in api.results["a"]["content"]


def test_a_denial_stays_in_view_with_its_reason(api, finance, tab):
    api.will(delegating(api, a=[reply(call("refund", "r", amount=900))]), reply(call("echo", value=1)))
    tab.send().until("waiting")
    inbox.decide(finance, "deny", "r", "Suspected fraud")
    assert "Suspected fraud" in tab.until("idle").row("r").text
    assert not tab.page.select("[data-fold]")
