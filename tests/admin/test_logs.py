import csv
import io
from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Permission
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.timezone import now

from chatapp.models import AccessRecord, Conversation, ToolCall
from tests.support.files import imported
from tests.support.replies import Gate, call, reply
from tests.support.tab import soup

CONVERSATIONS, CALLS = "/admin/chatapp/conversation/", "/admin/chatapp/toolcall/"
MODEL_CALLS = "/admin/chatapp/modelcall/"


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
    urls = [CONVERSATIONS, f"{CONVERSATIONS}{logged.id}/change/", CALLS, MODEL_CALLS]
    assert [staff.get(url).status_code for url in urls] == [403] * 4
    staff.user.user_permissions.set(
        Permission.objects.filter(codename__in=["view_conversation", "view_toolcall"])
    )
    assert [staff.get(url).status_code for url in urls] == [200] * 4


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
    imported(owner, [{"role": "user", "content": "Hi"}] * 1500)
    boss.post(f"/admin/auth/user/{owner.user.pk}/delete/", {"post": "yes"})
    assert not ToolCall.objects.exists()


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ({"q": "req_2"}, ["toolu_bad", "toolu_good"]),
        ({"q": "<i>"}, ["toolu_good"]),
        ({"q": "error: boom"}, ["toolu_bad"]),
        ({"q": "_goo"}, ["toolu_good"]),
        ({"name": "fail"}, ["toolu_bad"]),
        ({"state__exact": "success"}, ["toolu_good"]),
        ({"slower_than": "60"}, []),
        ({"conversation__owner__id__exact": "0"}, []),
        ({"created_at__lt": "2020-01-01 00:00+00:00"}, []),
    ],
)
def test_calls_are_searched_and_filtered(logged, boss, query, found):
    assert listed(boss, CALLS, **query) == found


def test_each_call_links_to_its_place_on_any_branch(logged, boss):
    logged.do("replace", call=ToolCall.objects.first().pk, text="Mine").until("idle")
    logged.click("Regenerate").until("idle")
    shown = []
    for link in soup(boss.get(CALLS, {"q": "toolu_good"}).text).select(".field-place a"):
        url, _, anchor = link["href"].partition("#")
        shown.append(soup(boss.get(url).text).find(id=anchor).select_one(".result pre").text)
    assert shown == ["Mine", "<i>"]
    assert "toolu_good" in boss.get(soup(boss.get(url).text).select_one("a[href*=markdown]")["href"]).text
    assert AccessRecord.objects.filter(address__endswith="?q=toolu_good").exists()


def test_opening_someones_conversation_is_recorded_for_good(logged, boss, owner):
    owner.get(f"/c/{logged.id}/inspect/")
    urls = [f"{CONVERSATIONS}{logged.id}/change/", f"/c/{logged.id}/export/markdown/"]
    urls.append(f"{CALLS}{ToolCall.objects.first().pk}/change/")
    for url in urls:
        boss.get(url)
    assert (
        boss.post(f"/admin/chatapp/accessrecord/{AccessRecord.objects.first().pk}/delete/").status_code == 403
    )
    owner.user.delete()
    assert list(AccessRecord.objects.values_list("reader", "owner", "address")) == [
        ("boss", "owner", u) for u in urls
    ]


def test_lists_take_as_many_queries_for_many_rows_as_for_few(logged, boss, sign_in):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            for url in CONVERSATIONS, CALLS, MODEL_CALLS, "/admin/":
                assert boss.get(url).status_code == 200
        return len(captured)

    few, document = queries(), boss.get(f"/c/{logged.id}/export/tooltrail/").content
    for name in "abc":
        imported(sign_in(name), document)
    assert queries() == few


def test_the_csv_is_safe_in_a_spreadsheet(api, tab, boss):
    values = ["=1+1", " @SUM(1)", "-2", 'Hà "Nội",\nx', "y" * 40_000]
    api.will(reply(*(call("echo", value=value) for value in values), call("fail", message="Not listed")))
    tab.ask()
    response = boss.get(f"{CALLS}csv/", {"name": "echo"})
    text = async_to_sync(join)(response.streaming_content).decode()
    assert text.startswith("\ufefftoolUseId,")
    results = [row["result"] for row in csv.DictReader(io.StringIO(text, newline=""))]
    assert results == ["'=1+1", "' @SUM(1)", "-2", values[3], "y" * 32_000 + "… [truncated]"]


async def join(chunks):
    return b"".join([chunk async for chunk in chunks])


@pytest.mark.parametrize("query", ["text", "input", "tool_use", "!?"])
def test_a_search_matches_no_json_key(logged, boss, query):
    assert listed(boss, CONVERSATIONS, q=query) == []


def test_searches_know_ids_and_ignore_case_and_accents(api, logged, boss, sign_in, open_tab):
    api.will(reply(call("echo", "toolu_road", value="ĐƯỜNG")))
    road = open_tab(client=sign_in("Đức")).ask("Which?")
    Conversation.objects.filter(pk=road.id).update(title="ÉTÉ", is_renamed=True)
    for query in "đường", "duong", "đức", "été", f" {road.id} ", f"https://chat.example/c/{road.id}/#m1":
        assert listed(boss, CONVERSATIONS, q=query) == ["ÉTÉ"], query
    for query in "đường", road.id.hex, "…_road":
        assert listed(boss, CALLS, q=query) == ["toolu_road"], query
    assert len(soup(boss.get(MODEL_CALLS, {"q": road.id}).text).select(".field-call")) == 2


@pytest.mark.parametrize(
    ("address", "owners"),
    [
        (f"{CALLS}csv/", ["other", "owner"]),
        (f"{CALLS}csv/?q=boom", ["other", "owner"]),
        (f"{CALLS}?q=boom", ["other", "owner"]),
        (f"{CALLS}?result__icontains=Boom", ["other", "owner"]),
        (f"{CALLS}?traceback__contains=Boom", ["owner"]),
        (f"{CALLS}?result__icontains=absent", [""]),
        (f"{CALLS}?name=fail&failed=yes&o=4", []),
        (f"{CONVERSATIONS}?q=nothing", ["owner"]),
        (f"{CONVERSATIONS}?title__startswith=Where", ["other", "owner"]),
        (f"{MODEL_CALLS}?error__exact=", ["other", "owner"]),
        ("/admin/", ["owner"]),  # It quotes an error.
    ],
)
def test_reading_many_logs_is_recorded_under_each_owner(logged, owner, boss, sign_in, address, owners):
    document = owner.get(f"/c/{logged.id}/export/tooltrail/").content
    for client in boss, sign_in("other"):
        imported(client, document)
    assert boss.get(address).status_code == 200
    assert list(AccessRecord.objects.order_by("pk").values_list("owner", "address")) == [
        (each, address) for each in owners
    ]


def test_an_export_has_tracebacks_only_for_those_who_may_view_calls(logged, sign_in):
    staff = sign_in("staff", is_staff=True)
    for permission, sees in ("view_conversation", False), ("view_toolcall", True):
        staff.user.user_permissions.add(Permission.objects.get(codename=permission))
        assert ("Traceback" in staff.get(f"/c/{logged.id}/export/tooltrail/").text) == sees


def test_imported_calls_are_marked_and_later_ones_are_not(api, logged, boss, open_tab):
    copy = imported(boss, boss.get(f"/c/{logged.id}/export/tooltrail/").content).conversation
    api.will(reply(call("echo", "toolu_later", value=1)))
    open_tab(copy.pk, boss).ask("More")
    cells = soup(boss.get(CALLS, {"q": copy.pk}).text).select(".field-outcome")
    assert [cell.text for cell in cells] == ["success", "error, imported", "success, imported"]
    assert listed(boss, CALLS, q=copy.pk, made="here") == ["toolu_later"]
    text = async_to_sync(join)(boss.get(f"{CALLS}csv/", {"q": copy.pk}).streaming_content).decode()
    assert [row["imported"] for row in csv.DictReader(io.StringIO(text))] == ["True", "True", "False"]


def test_an_admin_can_stop_a_run(api, tab, boss, sign_in):
    api.will([Gate()])
    tab.send()
    stop = {"run": soup(boss.get("/admin/chatapp/overview/").text).select_one("[name=run]")["value"]}
    reader = sign_in("reader", is_staff=True)
    reader.user.user_permissions.set(Permission.objects.filter(codename__startswith="view_"))
    assert reader.post("/admin/chatapp/overview/", stop).status_code == 403
    boss.post("/admin/", stop)
    tab.shows("Stopped.")
    assert LogEntry.objects.get().object_repr == str(tab.id)  # Its title would outlive it.


def test_prune_deletes_old_conversations_but_not_in_a_dry_run(api, logged, open_tab, capsys):
    api.will(reply(call("pay")))
    waiting = open_tab().send().until("waiting")
    Conversation.objects.filter(pk__in=[logged.id, waiting.id]).update(updated_at=now() - timedelta(days=31))
    call_command("prune", "--older-than=30", "--dry-run")
    assert str(logged.id) in capsys.readouterr().out
    assert Conversation.objects.count() == 3
    call_command("prune", "--older-than=30")
    assert sorted(Conversation.objects.values_list("title", flat=True)) == ["Hello", "Nothing much"]
