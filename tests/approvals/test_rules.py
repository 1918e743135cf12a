"""A rule says who must approve, and no way to run a tool goes around it."""

import io
from dataclasses import replace

import pytest
from django.contrib.auth.models import Group, Permission
from django.core.management import call_command

from chatapp.models import CatalogTool, Decision, ToolCall
from chatapp.toolbox import call_errors, catalog
from tests.support.inbox import cards, decide, decision
from tests.support.replies import Gate, call, reply, text
from tests.support.tab import eventually
from tools import Ask, tool
from tools.definition import DefinitionError
from tools.python.describing import describe
from tools.python.marking import mark_of


def verdicts():
    return dict(Decision.objects.values_list("tool_use_id", "verdict"))


def test_a_rule_lets_a_call_run_asks_the_user_or_asks_somebody_else(api, finance, tab, marks):
    api.will(reply(*(call("refund", f"r{amount}", amount=amount) for amount in (5, 80, 900))))
    tab.send().until("waiting").has_calls(r5="success", r80="awaiting_approval", r900="awaiting_approval")
    assert verdicts() == {"r5": "allowed", "r80": "waiting", "r900": "waiting"}
    assert list(cards(finance)) == ["r900"]
    assert decide(finance, tool_use_id="r80").status_code == 404
    assert "Waiting for Finance" in tab.text

    tab.click("Approve").has_calls(r80="success")
    assert decide(finance, tool_use_id="r900").text == "Approved by finance."
    tab.until("idle")
    assert [api.results[id_]["content"] for id_ in ("r5", "r900")] == ["Refunded 5", "Refunded 900"]
    assert list(Decision.objects.order_by("tool_use_id").values_list("approver_name", "call_state")) == [
        ("", "success"),
        ("owner", "success"),
        ("finance", "success"),
    ]
    assert [marks.count(id_) for id_ in ("r5", "r80", "r900")] == [1, 1, 1]


def test_the_requester_never_decides(asked, owner, marks):
    owner.user.is_superuser = True
    owner.user.save()
    owner.user.groups.add(Group.objects.get())
    pk = ToolCall.objects.get().pk
    asked.act("approve", call=pk)
    asked.act("approve_shown", cards={pk: {"amount": "5"}}, allows_tool=True)
    asked.act("answer", call=pk, text="Yes")
    assert (cards(owner), decide(owner).status_code) == ({}, 404)
    assert (decision().verdict, ToolCall.objects.get().input, marks.count("a")) == (
        "waiting",
        '{"amount":900}',
        0,
    )


def test_the_requester_can_withdraw(api, asked, finance):
    asked.click("Withdraw").until("idle")
    assert "withdrew" in api.results["a"]["content"]
    late = decide(finance)
    assert (late.status_code, late.text, cards(finance)) == (409, "Too late: It was withdrawn.", {})


def test_a_correction_that_needs_an_approver_moves_to_their_inbox(api, finance, tab, marks):
    api.will(reply(call("refund", "a", amount=80)))
    tab.send().until("waiting")
    tab.do("approve_shown", cards=tab.cards(str(ToolCall.objects.get().pk), amount="800"))
    tab.shows("Waiting for Finance")
    assert "Refund €800" in cards(finance)["a"]
    assert (marks.count("a"), "Approved by" in tab.text) == (0, False)
    decide(finance)
    tab.until("idle")
    assert api.results["a"]["content"][0]["text"] == "Refunded 800"
    assert list(Decision.objects.order_by("pk").values_list("input", "verdict", "approver_name")) == [
        ('{"amount":80}', "withdrawn", ""),
        ('{"amount":800}', "approved", "finance"),
    ]


def test_a_correction_that_stays_the_users_is_not_asked_about_again(api, finance, tab):
    api.will(reply(call("refund", "a", amount=80)))
    tab.send().until("waiting")
    tab.do("approve_shown", cards=tab.cards(str(ToolCall.objects.get().pk), amount="70")).until("idle")
    assert (decision().input, decision().approver_name) == ('{"amount":70}', "owner")


@pytest.mark.parametrize("edit", [{}, {"text": '{"amount": 950}'}])
def test_run_again_and_edit_input_ask_again(asked, finance, marks, edit):
    decide(finance)
    asked.until("idle").do("rerun", call=ToolCall.objects.get().pk, **edit).until("waiting")
    assert f"Refund €{950 if edit else 900}" in cards(finance)["a"]
    assert marks.count("a") == 1


def test_a_read_with_a_rule_does_not_start_early(api, finance, tab, marks):
    finance.user.user_permissions.add(Permission.objects.get(codename="change_group"))
    gate = Gate()
    api.will(reply(call("salaries", "a"), call("read", "b"), text("More", gate)))
    tab.send().has_calls(b="running")
    assert not ToolCall.objects.filter(name="salaries")
    marks.release("b")
    gate.open()
    tab.until("waiting")
    assert (list(cards(finance)), marks.count("a")) == (["a"], 0)


def test_try_it_and_replay_run_nothing_that_is_somebody_elses(api, finance, tab, boss, marks):
    address = f"/admin/chatapp/catalogtool/{CatalogTool.objects.get(name='refund').pk}/try/"
    assert "Refunded 80" in boss.post(address, {"input-amount": 80}, follow=True).text
    refused = boss.post(address, {"input-amount": 900}, follow=True).text
    assert ("Somebody else must approve it" in refused, "Refunded" in refused) == (True, False)
    tried = Decision.objects.order_by("pk").values_list("input", "verdict", "call_state")
    assert list(tried) == [('{"amount":80}', "approved", "success"), ('{"amount":900}', "error", "error")]

    api.will(reply(call("salaries", "a"), call("echo", value=1)))
    tab.send().until("waiting")
    decide(boss)
    tab.until("idle")
    output = io.StringIO()
    call_command("replay", str(tab.id), "--tools-only", stdout=output)
    assert ("It would wait for a person: approver." in output.getvalue(), marks.count("a")) == (True, 1)


def test_an_admins_allow_spares_the_user_but_not_the_approver(api, finance, tab):
    CatalogTool.objects.filter(name="refund").update(policy="allow")
    api.will(reply(call("refund", "own", amount=80), call("refund", "a", amount=900)))
    tab.send().until("waiting").has_calls(own="success", a="awaiting_approval")


def test_an_admins_ask_asks_about_what_the_rule_would_let_run(api, finance, tab):
    CatalogTool.objects.filter(name="refund").update(policy="ask")
    api.will(reply(call("refund", "a", amount=5)))
    tab.send().until("waiting").click("Approve").until("idle")
    assert decision().approver_name == "owner"


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("raise", "KeyError"),
        ("hang", "timed out"),
        ("none", "It returned <class 'NoneType'>"),
        ("word", "It returned <class 'str'>"),
        ("number", "It returned <class 'int'>"),
        ("blank group", "must be a group's name"),
        ("no group", 'The group "Nobody" doesn\'t exist'),
    ],
)
def test_a_rule_that_gives_no_answer_is_an_error_and_nothing_runs(
    api, finance, server, tab, marks, how, cause
):
    if how == "hang":
        tools = catalog.installed_tools()
        tools["risky"] = replace(tools["risky"], rule=replace(tools["risky"].rule, timeout=0.1))
    api.will(reply(call("risky", "a", how=how)))
    tab.ask().has_calls(a="error")
    assert cause in api.results["a"]["content"]
    assert (marks.count("a"), decision().verdict, decision().call_state) == (0, "error", "error")


def test_invalid_input_is_refused_before_anybody_is_asked(api, finance, tab):
    api.will(reply(call("refund", "a", amount="much")))
    tab.ask().has_calls(a="error")
    assert "amount" in api.results["a"]["content"]
    assert not Decision.objects.exists()


def test_if_nobody_else_could_approve_the_requester_is_told_at_once(api, finance, tab, owner):
    owner.user.groups.add(Group.objects.get())
    finance.user.is_active = False
    finance.user.save()
    api.will(reply(call("refund", "a", amount=900)))
    assert 'No other active user is in the group "Finance"' in tab.ask().text


def test_an_async_rule_gets_the_context_and_sums_up_for_the_user(api, finance, tab):
    api.will(reply(call("sign", "a")))
    tab.send().until("waiting").shows("owner asks").click("Approve").until("idle")
    assert (decision().summary, decision().verdict) == ("owner asks", "approved")


def test_an_admin_gives_any_tool_an_approving_group(api, finance, tab, marks):
    CatalogTool.objects.filter(name__in=["echo", "pay"]).update(approving_group=Group.objects.get())
    api.will(reply(call("echo", "a", value=1), call("pay", "b")))
    tab.send().until("waiting")
    assert list(cards(finance)) == ["a", "b"]
    decide(finance, tool_use_id="a")
    decide(finance, tool_use_id="b")
    tab.until("idle").has_calls(a="success", b="success")


def test_an_mcp_tool_can_have_an_approving_group(api, finance, start, tab):
    service = start(guards="nothing")
    CatalogTool.objects.filter(name="crm__write").update(approving_group=Group.objects.get())
    api.will(reply(call("crm__write", "a")))
    tab.send().until("waiting")
    assert service.ran == []
    decide(finance)
    tab.until("idle")
    assert service.ran == ["write"]


def test_a_rules_approver_and_an_admins_other_group_must_both_agree(api, finance, tab, sign_in, marks):
    lawyer = sign_in("lawyer")
    lawyer.user.groups.add(legal := Group.objects.create(name="Legal"))
    CatalogTool.objects.filter(name="refund").update(approving_group=legal)
    api.will(reply(call("refund", "a", amount=900)))
    tab.send().until("waiting")
    decide(finance)
    eventually(lambda: cards(lawyer))
    assert marks.count("a") == 0
    decide(lawyer)
    tab.until("idle").has_calls(a="success")


def test_allow_in_this_chat_shows_can_be_undone_and_spares_no_approver(api, finance, open_tab):
    tab, other = open_tab(), open_tab()
    api.will(reply(call("refund", "first", amount=80)))
    tab.send().until("waiting")
    tab.do("approve_shown", cards=tab.cards(str(ToolCall.objects.get().pk)), allows_tool=True).until("idle")
    assert "Allowed in this chat:" in tab.text

    api.will(reply(call("refund", "second", amount=90), call("refund", "a", amount=900), call("pay", "b")))
    tab.send().until("waiting").has_calls(second="success", a="awaiting_approval", b="awaiting_approval")
    assert decision("second").approver_name == "owner"
    api.will(reply(call("refund", amount=90)))
    other.send().until("waiting")

    tab.stop().click("Ask again")
    api.will(reply(call("refund", "third", amount=90)))
    tab.send().until("waiting")
    assert "Allowed in this chat:" not in tab.text


def test_a_rule_gets_the_properties_of_a_tools_own_schema():
    schema = {
        "name": "act",
        "description": "Act.",
        "input_schema": {"type": "object", "properties": {"amount": {}}},
    }

    @tool(needs_approval=lambda amount=0: amount > 5, schema=schema)
    def act(**given):
        pass

    rule = describe("act", act, mark_of(act)).rule
    assert [rule.function(given, None).ruling["asks"] for given in ({"amount": 9}, {})] == [True, False]


@pytest.mark.parametrize("rule", [lambda total: total > 5, lambda total=0: total > 5])
def test_a_rule_that_takes_what_its_tool_lacks_stops_the_start(rule):
    @tool(needs_approval=rule)
    def act(amount: int):
        """Act."""

    with pytest.raises(DefinitionError, match='its rule takes "total"'):
        describe("act", act, mark_of(act))


@pytest.mark.parametrize(
    "fields",
    [{"group": ["Finance"]}, {"permission": "refund"}, {"permission": "a.b.c"}, {"expires": "2 days"}],
)
def test_an_ask_of_the_wrong_shape_names_its_field(fields):
    with pytest.raises(TypeError, match=next(iter(fields))):
        Ask(**fields).expires_at()


def test_stop_while_a_rule_runs_says_that_the_tool_did_not(api, finance, tab):
    api.will(reply(call("risky", "a", how="hang")))
    tab.send().has_calls(a="running").stop()
    assert (ToolCall.objects.get().result, decision().verdict) == (call_errors.NOT_STARTED.text, "withdrawn")
