import pytest
from django.contrib.auth.models import Permission

from chatapp.models import Conversation, ToolCall
from tests.support.replies import call, reply
from tests.support.tab import soup

CONVERSATIONS, CALLS = "/admin/chatapp/conversation/", "/admin/chatapp/toolcall/"


@pytest.fixture
def logged(api, tab, open_tab):
    open_tab().ask("Nothing much")
    api.will(reply(call("echo", "toolu_good", value="<i>"), call("fail", "toolu_bad", message="Boom")))
    api.will(reply('It is "Hà Nội".'))
    return tab.ask("Where?")


def listed(client, url, **query):
    return [cell.text for cell in soup(client.get(url, query).text).select("#result_list tbody th")]


def test_the_transcript_shows_the_same_trace(logged, boss):
    page = soup(boss.get(f"{CONVERSATIONS}{logged.id}/change/").text)
    for id_, state in logged.calls.items():
        row = page.select_one(f'[data-tool-use-id="{id_}"]')
        assert row["data-state"] == state
        assert row.select("summary, pre") == logged.row(id_).select("summary, pre")


@pytest.mark.parametrize(
    "query", [{"q": "toolu_bad"}, {"q": "Hà Nội"}, {"q": "where"}, {"happened": "tool_error"}]
)
def test_conversations_are_searched_and_filtered(logged, boss, query):
    assert listed(boss, CONVERSATIONS, **query) == ["Where?"]


def test_a_call_is_found_by_its_id_and_has_its_traceback_here_only(logged, boss):
    assert listed(boss, CALLS, q="toolu_bad") == ["toolu_bad"]
    assert (
        "Traceback (most recent" in boss.get(f"{CALLS}{ToolCall.objects.get(state='error').pk}/change/").text
    )
    assert "Traceback" not in str(logged.frames)


def test_staff_need_the_permission(logged, sign_in):
    staff = sign_in("staff", is_staff=True)
    urls = [CONVERSATIONS, f"{CONVERSATIONS}{logged.id}/change/", CALLS]
    assert [staff.get(url).status_code for url in urls] == [403] * 3
    staff.user.user_permissions.set(
        Permission.objects.filter(codename__in=["view_conversation", "view_toolcall"])
    )
    assert [staff.get(url).status_code for url in urls] == [200] * 3


def test_logs_cant_be_edited_even_by_a_superuser(logged, boss):
    one_call = f"{CALLS}{ToolCall.objects.first().pk}"
    for url in (
        f"{CONVERSATIONS}{logged.id}/change/",
        f"{CALLS}add/",
        f"{one_call}/change/",
        f"{one_call}/delete/",
    ):
        assert boss.post(url, {"title": "Edited", "post": "yes"}).status_code == 403


def test_a_conversation_or_a_user_can_be_deleted_whole(logged, boss, owner):
    boss.post(
        f"{CONVERSATIONS}{Conversation.objects.exclude(pk=logged.id).get().pk}/delete/", {"post": "yes"}
    )
    assert Conversation.objects.count() == 1
    boss.post(f"/admin/auth/user/{owner.user.pk}/delete/", {"post": "yes"})
    assert not ToolCall.objects.exists()
