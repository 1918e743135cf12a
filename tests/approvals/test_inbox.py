"""What an approver sees and decides, and how the requester's chat goes on meanwhile."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import Group
from django.utils import timezone

from chatapp.conversations import approvers
from chatapp.models import ApiToken, Decision, Run, Share, ToolCall, Wait
from chatapp.views import approvals
from tests.support import fetch, long_tasks
from tests.support.inbox import cards, decide, decision
from tests.support.replies import Gate, call, reply, text, thinking
from tests.support.tab import eventually, soup


def test_an_approver_sees_the_call_and_no_more_of_the_chat(asked, finance, boss):
    card = cards(finance)["a"]
    for shown in (
        "Refund €900",
        "Asked by owner",
        "Refund the pump",
        "amount 900",
        "expires in",
        "Deny Approve",
    ):
        assert shown in card
    page = finance.get("/approvals/").text
    assert ("zzprivate" in page, str(asked.id) in page) == (False, False)
    assert finance.get(f"/c/{asked.id}/").status_code == 404
    assert soup(finance.get("/").text).select_one("[data-approvals]")["data-approvals"] == "1"
    assert (cards(boss), decide(boss).status_code) == ({}, 404)  # A superuser isn't in every group.


def test_hostile_text_stays_text_and_hidden_characters_show(api, finance, tab):
    api.will(reply(call("transfer", "a"), call("refund", "b", amount=900)))
    tab.send("<img src=x onerror=alert(1)> \u202egnp.exe").until("waiting")
    assert "<img src=x onerror=alert(1)> \\u202egnp.exe" in cards(finance)["a"]
    assert not soup(finance.get("/approvals/").text).select("article img")


def test_a_denials_reason_reaches_claude_and_the_requester(api, asked, finance, marks):
    assert decide(finance, "deny", reason="Only the pump").text == "Denied by finance."
    asked.until("idle").has_calls(a="denied").shows("Only the pump")
    assert api.results["a"]["content"].endswith("Their reason: Only the pump")
    assert "Only the pump" in cards(finance, "/approvals/decided/")["a"]
    assert (marks.count("a"), decision().call_state) == (0, "denied")


def test_rights_are_checked_at_the_moment_of_deciding(asked, finance):
    finance.user.groups.clear()
    assert (decide(finance).status_code, decision().verdict) == (404, "waiting")


def test_a_renamed_group_still_decides_and_a_new_one_of_its_name_does_not(asked, finance, sign_in):
    Group.objects.update(name="Accounts")
    other = sign_in("other")
    other.user.groups.add(Group.objects.create(name="Finance"))
    assert (list(cards(finance)), cards(other)) == (["a"], {})


def test_the_first_decision_counts(asked, finance, sign_in, marks):
    second = sign_in("second")
    second.user.groups.add(Group.objects.get())
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(decide, [finance, second], ["approve", "deny"]))
    assert sorted(each.status_code for each in answers) == [200, 409]
    asked.until("idle")
    is_approved = answers[0].status_code == 200
    assert marks.count("a") == is_approved
    assert decide(finance if is_approved else second, "approve" if is_approved else "deny").status_code == 200
    assert marks.count("a") == is_approved


def test_an_expired_call_is_denied_and_claude_is_told(api, finance, tab):
    api.will(reply(call("refund", "a", amount=900, expires=0.1)))
    tab.ask().has_calls(a="denied")
    assert "Nobody approved this call in time" in api.results["a"]["content"]
    assert decide(finance).text == "Too late: It has expired."


def test_nobody_approves_between_an_expiry_and_its_being_noticed(asked, finance, monkeypatch):
    monkeypatch.setattr(approvers, "overdue", list)
    wait = Wait.objects.get()
    wait.request["expires_at"] = timezone.now().isoformat()
    wait.save()
    assert (decide(finance).status_code, decision().verdict) == (409, "expired")


def test_the_call_of_a_deactivated_requester_does_not_run(asked, finance, owner, marks):
    type(owner.user).objects.filter(pk=owner.user.pk).update(is_active=False)
    decide(finance)
    eventually(lambda: decision().call_state == "error")
    assert marks.count("a") == 0


@pytest.mark.parametrize("takes_async", [True, False])
def test_the_chat_goes_on_and_the_result_comes_late(api, finance, tab, server, takes_async):
    if takes_async:
        api.offer_async_tools()
    api.default = lambda body: reply(thinking("Hm"), "OK.")
    api.will(reply(thinking("Hm"), call("refund", "a", amount=900)), reply(thinking("Hm"), "Meanwhile."))
    tab.send().until("waiting").send("And the hose?").shows("Meanwhile.").until("waiting")
    assert "another person's approval" in str(api.results["a"]["content"])
    assert api.messages[-1]["content"][-1]["text"] == "And the hose?"
    assert (decision().verdict, Run.objects.get().lease_until) == ("waiting", None)

    server.crash()
    decide(finance)
    tab.until("idle").has_calls(a="success")
    assert api.statuses == ([("a", "running"), ("a", "completed")] if takes_async else [("a", None)])
    assert "Refunded 900" in str(api.results["a"]["content"])


def test_an_approval_during_a_later_turn_runs_once_and_reaches_claude(api, asked, finance, marks):
    gate = Gate()
    api.will(reply(text("Mean", gate, "while.")))
    asked.send("And the hose?")
    gate.wait_until_reached()
    decide(finance)
    gate.open()
    asked.until("idle")
    assert (marks.count("a"), "Refunded 900" in str(api.results["a"])) == (1, True)


def test_a_message_denies_only_the_users_own_waiting_calls(api, finance, tab):
    api.will(reply(call("refund", "own", amount=80), call("refund", "a", amount=900)))
    tab.send().until("waiting").send("No").shows("OK.").has_calls(own="denied", a="awaiting_approval")


def test_the_wait_is_no_run_of_the_users_and_does_not_block_share(api, asked, owner, open_tab, limit, client):
    limit(max_runs=1)
    open_tab().ask()
    owner.post(f"/c/{asked.id}/share/", {"is_public": "on", "shows_details": "on"})
    shared = owner.get(Share.objects.get().get_absolute_url()).text
    assert ("Waiting for" in shared, "Withdraw" in shared) == (True, False)
    assert not soup(owner.get("/").text).select("[data-needs-user]")


def test_an_open_tab_hears_that_its_inbox_has_changed(api, finance, open_tab):
    theirs, own = open_tab(client=finance), open_tab()
    api.will(reply(call("refund", "a", amount=900)))
    own.send()
    eventually(lambda: {"type": "approvals"} in theirs.frames)
    assert {"type": "approvals"} not in own.frames


def test_a_long_inbox_comes_in_pages_with_no_query_for_each_card(
    asked, finance, django_assert_max_num_queries
):
    fields = Decision.objects.values().get() | {"id": None}
    Decision.objects.bulk_create(Decision(**fields | {"tool_use_id": f"c{n}"}) for n in range(approvals.PAGE))
    with django_assert_max_num_queries(15):
        page = soup(finance.get("/approvals/").text)
    assert (page.select_one("#count").text, len(page.select("article"))) == ("51", approvals.PAGE)
    assert list(cards(finance, "/approvals/" + page.select_one("#more a")["href"])) == ["c49"]


def test_the_api_has_the_same_inbox(api, asked, finance, owner, server):
    def program(client):
        headers = {"Authorization": f"Bearer {ApiToken.issue(client.user)}"}
        return fetch.Client(base_url=f"{server.url}/api/", headers=headers)

    with program(finance) as theirs, program(owner) as own:
        listed = theirs.get("approvals").json()
        (found,) = listed["approvals"]
        assert (listed["count"], found["input"], found["message"]) == (1, {"amount": 900}, "Refund the pump")
        address = f"approvals/{found['id']}"
        assert own.get("approvals").json()["count"] == 0
        assert own.post(address, json={"approve": True}).status_code == 404
        own_way = own.post(f"conversations/{asked.id}/calls/a/decision", json={"approve": True})
        assert (own_way.is_success, ToolCall.objects.get().state) == (False, "awaiting_approval")
        assert theirs.post(address, json={"approve": "yes"}).status_code in (400, 422)
        assert theirs.post(address, json={"approve": True}).json()["verdict"] == "approved"
        assert theirs.post(address, json={"approve": False}).status_code == 409
    asked.until("idle").has_calls(a="success")


def test_a_later_messages_choices_and_words_are_no_part_of_the_call(api, asked, finance):
    asked.send("zzother", tools_off=["refund"]).shows("OK.").until("waiting")
    api.will(reply(call("transfer", "b")))
    decide(finance)
    asked.has_calls(a="success", b="awaiting_approval")
    assert "Refund the pump" in cards(finance)["b"]


def test_late_approvals_keep_to_one_call_at_a_time(api, finance, tab):
    api.will(reply(call("transfer", "a"), call("transfer", "b")))
    tab.send(parallel=False).until("waiting").send(parallel=False).shows("OK.").until("waiting")
    decide(finance)
    tab.has_calls(a="running")
    decide(finance, tool_use_id="b")
    tab.has_calls(b="queued").send(parallel=False)
    assert ToolCall.objects.get(tool_use_id="b").state == "queued"


def test_a_call_whose_group_is_deleted_waits_no_longer(asked):
    Group.objects.all().delete()
    asked.until("idle").has_calls(a="error").shows("Its approving group has been deleted.")


def test_the_card_has_the_message_that_began_the_task_and_those_that_steered_it(api, finance, tab, marks):
    api.will(reply("Hello."), reply(call("read", "r")), reply(call("refund", "a", amount=900)))
    tab.ask("zzprivate").send("Only 90", steer=True).has_calls(r="running").send("In English", steer=True)
    marks.release("r")
    tab.until("waiting")
    assert "Their message Only 90 In English Tool" in cards(finance)["a"]


def test_steering_after_a_late_verdict_shows_no_message_about_another_matter(asked, api, finance, marks):
    asked.send("zzprivate").shows("OK.").until("waiting")
    api.will(reply(call("read", "r")), reply(call("refund", "b", amount=5000)))
    decide(finance)
    asked.has_calls(r="running").send("The valve too", steer=True)
    marks.release("r")
    assert "Their message Refund the pump The valve too Tool" in eventually(lambda: cards(finance).get("b"))


def test_a_task_that_goes_on_after_a_summary_keeps_its_message(api, finance, tab, limit):
    limit(max_steps=1)
    api.will(reply(call("echo", value=1)), reply("So far."), reply(call("refund", "a", amount=900)))
    tab.ask("Refund the pump").do("summarize").shows("Read it").until("idle").click("Continue")
    assert "Their message Refund the pump Tool" in eventually(lambda: cards(finance).get("a"))


def test_a_verdict_that_comes_in_mid_turn_leaves_that_turn_its_own_message(asked, api, finance, marks):
    api.will(reply(call("read", "r")), reply(call("refund", "b", amount=5000)))
    asked.send("Now the other", steer=True).has_calls(r="running")
    decide(finance)
    asked.has_calls(a="success")
    marks.release("r")
    assert "Their message Now the other Tool" in eventually(lambda: cards(finance).get("b"))


def test_the_card_says_that_such_a_call_has_run_and_that_an_input_was_edited(asked, api, finance, open_tab):
    assert "already run" not in cards(finance)["a"]
    decide(finance)
    asked.until("idle").do("rerun", call=asked.row("a")["data-execution"], text='{"amount": 9000}')
    card = eventually(lambda: cards(finance).get("a"))
    assert "Such a call has already run, just now. The requester edited this input by hand." in card
    api.will(reply(call("refund", "same", amount=900), call("refund", "other", amount=901)))
    open_tab().send().until("waiting")
    assert ["already run" in cards(finance)[each] for each in ("same", "other")] == [True, False]


def test_a_summary_that_is_asked_for_meanwhile_comes_before_the_next_step(asked, api, finance):
    api.will(reply("Meanwhile."))
    asked.send("And now?").shows("Meanwhile.").until("waiting").do("summarize")
    eventually(lambda: "summarizes before its next step" in asked.progress)
    long_tasks.play(api)
    decide(finance)
    asked.has_calls(a="success").until("idle")
    assert len(long_tasks.summary_requests(api)) == 1


def test_a_link_names_nobody_who_decided(asked, finance, owner, client):
    decide(finance)
    asked.until("idle").shows("Approved by finance")
    owner.post(f"/c/{asked.id}/share/", {"public": "on"})
    page = client.get(Share.objects.get().get_absolute_url()).text
    assert ("Refunded 900" in page, "finance" in page) == (True, False)
