"""`@tool(permission=…)`, `context.about` and the panel's ticket."""

import io

import pytest
from csp.middleware import CSPMiddleware
from django.contrib.auth.models import AnonymousUser, Group, Permission
from django.core.management import call_command
from django.template import Context, Template

from chatapp.claude.blocks import to_json
from chatapp.conversations.panels import Panel
from chatapp.models import About, Assistant, CatalogTool, Conversation, Message, ModelCall, ToolCall
from tests.support.replies import call, reply, thinking
from tests.support.tab import Tab, soup
from tools import tool
from tools.definition import DefinitionError
from tools.python.describing import describe
from tools.python.marking import mark_of


@pytest.fixture
def record(add_tools):
    add_tools("tests.support.site_tools")
    return Group.objects.create(name="Ticket 311")


def ticket(client, about=None, assistant=""):
    return Panel(about and About.of(about), assistant).ticket_for(client.user)


def may_rename(user):
    user.user_permissions.add(Permission.objects.get(codename="change_group"))


def test_a_tool_is_offered_only_with_its_permission(api, record, tab, owner):
    tab.ask()
    assert "rename" not in api.tools
    assert 'value="rename"' not in owner.get("/").text
    may_rename(owner.user)
    tab.ask()
    assert "rename" in api.tools


def test_the_permission_is_checked_again_as_the_call_starts(api, record, tab, owner):
    may_rename(owner.user)
    api.will(reply(call("rename", "a", name="New")))
    tab.send(panel=ticket(owner, record)).until("waiting")
    owner.user.user_permissions.clear()
    tab.click("Approve").until("idle")
    assert 'doesn\'t have the permission "auth.change_group"' in api.results["a"]["content"]
    assert Group.objects.get().name == "Ticket 311"
    assert not tab.page.select("[data-changed-by]")


def test_try_it_needs_the_tools_permission_too(record, sign_in):
    admin = sign_in("admin", is_staff=True)
    admin.user.user_permissions.add(Permission.objects.get(codename="change_catalogtool"))
    address = f"/admin/chatapp/catalogtool/{CatalogTool.objects.get(name='rename').pk}/try/"
    assert admin.post(address).status_code == 403
    may_rename(admin.user)
    assert admin.get(address).status_code == 200


@pytest.mark.parametrize("permission", ["change_order", ["shop.change_order"], True, ""])
def test_a_permission_of_another_shape_stops_the_start(permission):
    @tool(permission=permission)
    def act():
        """Act."""

    with pytest.raises(DefinitionError, match="must name an app and a codename"):
        describe("act", act, mark_of(act))


def test_claude_is_told_once_and_tools_get_the_object_as_it_is_now(api, record, tab, owner):
    may_rename(owner.user)
    api.will(
        reply(thinking("Hm"), call("rename", "a", name="Renamed")),
        reply(call("what_is_open", "b"), call("what_is_open_async", "c")),
    )
    tab.send("Rename it", panel=ticket(owner, record)).until("waiting").click("Approve").until("idle")
    assert [api.results[id_]["content"] for id_ in "bc"] == ["Renamed for owner", "Renamed"]
    assert [row["data-changed-by"] for row in tab.page.select("[data-changed-by]")] == ["rename"]

    tab.ask("And now?", panel=ticket(owner, record))
    told, said = api.messages[0]["content"]
    assert told["text"].endswith(
        to_json({"model": "auth.group", "key": str(record.pk), "name": "Ticket 311"})
    )
    assert said["text"] == "Rename it"
    assert "Ticket 311" not in api.system + to_json(api.messages[1:]) + tab.text
    assert api.messages[1]["content"][0]["type"] == "thinking"  # Its prefix has stayed the same.
    assert to_json(ModelCall.objects.latest("pk").rebuild()).encode() == api.raw[-1]


def test_a_replay_tells_claude_the_same(api, record, tab, owner):
    tab.ask(panel=ticket(owner, record))
    call_command("replay", str(tab.id), stdout=io.StringIO())
    first, replayed = api.requests
    assert replayed["messages"] == first["messages"]


def test_a_chat_without_a_panel_is_about_nothing_and_stays_so(api, record, tab, owner):
    api.will(reply("Hi."), reply(call("what_is_open", "a")))
    tab.ask().ask(panel=ticket(owner, record))
    assert api.results["a"]["content"] == "None for owner"


def test_a_ticket_works_only_for_its_user(record, tab, owner, boss):
    theirs = ticket(boss, record)
    assert "somebody else" in tab.act("send", text="Hi", panel=theirs)["message"]
    assert owner.get(f"/panel/{theirs}/", follow=True).status_code == 403
    assert not Conversation.objects.exists()


def test_a_deleted_object_is_a_clear_error_for_the_call_the_message_and_the_panel(
    api, record, open_tab, owner
):
    may_rename(owner.user)
    signed, tab = ticket(owner, record), open_tab()
    api.will(reply(call("rename", "a", name="New")))
    tab.send(panel=signed).until("waiting")
    record.delete()
    tab.click("Approve").until("idle")
    assert "that this chat is about has been deleted" in api.results["a"]["content"]
    assert not Group.objects.exists()
    assert "has been deleted" in tab.act("send", text="Hi")["message"]
    again = {"message": Message.objects.latest("pk").pk, "told_of": [ToolCall.objects.get().pk]}
    assert "has been deleted" in tab.act("regenerate", **again)["message"]
    assert "has been deleted" in open_tab().act("send", text="Hi", panel=signed)["message"]
    page = owner.get(f"/panel/{signed}/", follow=True)
    assert (page.status_code, page["X-Frame-Options"]) == (410, "SAMEORIGIN")
    assert owner.get(f"/c/{tab.id}/").status_code == 200


def test_each_person_comes_back_to_their_own_last_chat(record, open_tab, owner, boss):
    def opens(client, about):
        return client.get(f"/panel/{ticket(client, about)}/").url.split("/")[-2]

    other = Group.objects.create(name="Ticket 312")
    open_tab().ask(panel=ticket(owner, record))
    last = open_tab().ask(panel=ticket(owner, record))
    elsewhere = open_tab().ask()
    assert [opens(owner, record), opens(owner, other), opens(boss, record)] == [str(last.id), "new", "new"]
    assert opens(owner, None) == str(elsewhere.id)
    assert owner.get(f"/panel/{ticket(owner, other)}/c/{last.id}/").status_code == 302


def test_a_panel_begins_with_its_assistant_or_says_that_there_is_none(owner):
    Assistant.objects.create(name="Support")
    page = soup(owner.get(f"/panel/{ticket(owner, assistant='Support')}/new/").text)
    assert page.select_one("[name=assistant] [selected]").text == "Support"
    assert "No assistant named “Sales”" in owner.get(f"/panel/{ticket(owner, assistant='Sales')}/new/").text


def test_only_a_panel_may_be_framed(owner):
    panel, page = owner.get(f"/panel/{ticket(owner)}/new/"), owner.get("/")
    assert "frame-ancestors 'self'" in panel["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in page["Content-Security-Policy"]


def test_in_a_panel_a_finished_turns_calls_fold_to_one_line(api, server, tab, owner):
    api.will(reply(call("echo", value=1)), reply(call("echo", value=2), call("echo", value=3)))
    panel = Tab(server.url, owner.session.session_key, tab.id, query="&panel")
    tab.ask()
    panel.shows("3 tool calls").close()
    assert [each.has_attr("hidden") for each in panel.page.select(".group:not(.steps)")] == [True, True]
    assert "1 earlier step" in tab.text


def rendered(rf, user, arguments="", **context):
    request = rf.get("/")
    request.user = user
    source = "{% load tooltrail %}{% tooltrail_panel " + arguments + " %}"
    return soup(Template(source).render(Context({"request": request, **context})))


def test_the_tag_needs_no_argument_and_no_query(rf, owner, django_assert_num_queries):
    with django_assert_num_queries(0):
        for page in rendered(rf, owner.user), rendered(rf, owner.user, "about=new", new=Group(name="New")):
            assert page.iframe["src"] == f"/panel/{ticket(owner)}/"
            assert not page.details.has_attr("open")
    assert rendered(rf, owner.user, "about=missing open=True").details.has_attr("open")
    assert str(rendered(rf, AnonymousUser())) == ""
    with pytest.raises(TypeError, match="takes a saved model instance"):
        rendered(rf, owner.user, "about=311")


def test_the_tags_style_has_a_nonce_that_nothing_has_read_yet(rf, owner):
    request = rf.get("/")
    request.user = owner.user
    CSPMiddleware(print).process_request(request)
    page = Template("{% load tooltrail %}{% tooltrail_panel %}").render(Context({"request": request}))
    assert soup(page).style["nonce"] == str(request.csp_nonce)


def test_a_hidden_trace_still_says_when_a_call_changed_something(api, tab, marks, server, owner):
    marks.release("w")
    api.will(reply(call("write", "w")))
    tab.ask(assistant=Assistant.objects.create(name="Quiet", shows_details=False).pk)
    assert not tab.row("w").has_attr("data-changed-at")  # Only a panel needs it.
    panel = Tab(server.url, owner.session.session_key, tab.id, query="&panel").has_calls(w="success")
    assert panel.row("w")["data-changed-at"] == ToolCall.objects.get().ended_at.isoformat()
    panel.close()
