import pkgutil
import re
from datetime import timedelta
from decimal import Decimal
from importlib import import_module
from zoneinfo import ZoneInfo

import pytest
from django.apps import apps
from django.contrib.auth.models import Permission
from django.db import connection, transaction
from django.db.models import F
from django.utils import timezone

from chatapp import migrations
from chatapp.conversations import deletion
from chatapp.models import Assistant, Conversation, Message, ModelCall, Rating, Run, Spending, ToolCall
from tests.support import PATIENCE
from tests.support.files import imported
from tests.support.replies import Gate, call, reply, text
from tests.support.tab import eventually, soup


def texts(client, selector, **query):
    return [
        " ".join(each.get_text(" ").split())
        for each in soup(client.get("/admin/", query).text).select(selector)
    ]


def test_it_has_rates_percentiles_and_spending(api, tab, boss):
    Assistant.objects.create(name="Ops", is_default=True)
    api.will(reply(*(call("repeat", text="a", times=1 if n else "bad") for n in range(20))))
    tab.ask("Costly")
    for seconds, each in enumerate(ToolCall.objects.all(), 1):
        ToolCall.objects.filter(pk=each.pk).update(seconds=seconds)
    for seconds, each in enumerate(ModelCall.objects.all(), 2):
        ModelCall.objects.filter(pk=each.pk).update(ended_at=each.started_at + timedelta(seconds=seconds))
    imported(boss, boss.get(f"/c/{tab.id}/export/tooltrail/").content)  # Counts for nothing.
    assert texts(boss, "#tools td") == ["20", "5.0%", "10.0 s", "19.0 s"]
    assert texts(boss, ".totals b") == [
        "20",
        "2",
        "1",
        "0",
        "$0.00014",
        "10.0 s",
        "19.0 s",
        "2.0 s",
        "3.0 s",
        "0",
        "0",
    ]
    names = "Ops", ModelCall.objects.first().model, "owner"
    assert texts(boss, ".spending tbody tr") == [f"{name} 30 0 $0.00014" for name in names]
    assert texts(boss, "#dearest tbody tr") == ["Costly owner $0.00014"]


def test_a_period_is_whole_days(api, tab, boss):
    api.will(reply(*(call("echo", value=n) for n in range(4))))
    tab.ask()
    midnight, tick = (
        timezone.localtime().replace(hour=0, minute=0, second=0, microsecond=0),
        timedelta(microseconds=1),
    )
    week = midnight - timedelta(days=6)
    for each, at in zip(ToolCall.objects.all(), [midnight, midnight - tick, week, week - tick], strict=True):
        ToolCall.objects.filter(pk=each.pk).update(created_at=at)
    assert [texts(boss, ".totals b", days=days)[0] for days in (1, 7, 30, "junk")] == ["1", "3", "4", "3"]
    assert texts(boss, ".spans tbody td:first-of-type") == ["1", "1", "0", "0", "0", "0", "1"]
    assert texts(boss, ".chart title", days=1)[0] == "00:00, tool calls: 1"


def test_a_day_starts_at_the_browsers_midnight(api, tab, boss):
    api.will(reply(call("echo", value=1), call("echo", value=2)))
    tab.ask()
    boss.cookies["tooltrail_time_zone"] = "Asia/Kathmandu"
    now = timezone.localtime(timezone=ZoneInfo("Asia/Kathmandu"))
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    for seconds, each in enumerate(ToolCall.objects.all()):
        ToolCall.objects.filter(pk=each.pk).update(created_at=midnight - timedelta(seconds=seconds))
    link = soup(boss.get("/admin/?days=1").text).select_one(".totals a")
    assert (link.b.text, boss.get(link["href"]).context["cl"].result_count) == ("1", 1)


@pytest.fixture
def troubled(api, open_tab, boss):
    """Two like conversations with each kind of failure, and an imported copy."""
    for tab in open_tab(), open_tab():
        api.will(reply(*(call("fail", message=each) for each in ("<b>", "<b>", "<B>", "Lost", "Mine"))))
        tab.ask()
        calls, requests = (model.objects.filter(conversation=tab.id) for model in (ToolCall, ModelCall))
        calls.filter(result__contains="Lost").update(state="interrupted")
        calls.filter(result__contains="Mine").update(origin="replaced")
        requests.filter(pk=requests.first().pk).update(failure="overloaded", error="Overloaded")
        Rating.objects.create(conversation_id=tab.id, message=Message.objects.last(), is_good=False)
    imported(boss, boss.get(f"/c/{tab.id}/export/tooltrail/").content)
    return tab


def test_errors_are_grouped_by_their_message(troubled, boss):
    assert sorted(texts(boss, "#errors tbody tr")) == [
        f"{ModelCall.objects.first().model} Overloaded 2",
        "fail Error: <B> 2",
        "fail Error: <b> 4",
        "fail Error: Lost 2",
    ]


@pytest.mark.parametrize("deletes", [False, True])
def test_each_count_is_that_of_the_list_it_links_to(troubled, boss, deletes):
    if deletes:
        deletion.delete([troubled.id])
    page, counts = soup(boss.get("/admin/").text), {}
    for link in page.select(".totals a, .spans tbody tr:first-child a, #errors a, #tools a, .half td a"):
        response = boss.get(link["href"])
        note = re.search(r"were deleted: (\d+)", response.text)
        counts[link["href"]] = response.context["cl"].result_count + int(note[1] if note else 0)
    for link in page.select(
        ".totals a:has(.tools, .bad, .wary, .good), #errors a, #tools td:first-of-type a"
    ):
        if (figure := (link.b or link).text).isdecimal():
            assert counts[link["href"]] == int(figure), link
    assert counts[page.select("#tools td a")[1]["href"]] == 8
    assert {counts[link["href"]] for link in page.select(".spending a")} == {4}
    assert {counts[link["href"]] for link in page.select("#dearest td a")} == {2}


@pytest.mark.parametrize("meanwhile", ["hidden", "erased", "begun anew"])
def test_a_response_that_is_deleted_as_it_streams_is_paid_for(api, tab, boss, owner, meanwhile):
    api.will(reply(text("word" * 1000, gate := Gate()), usage={"input_tokens": 1000, "output_tokens": 1}))
    tab.send().shows("word").close()
    with transaction.atomic():  # The run hears of it only at the end.
        deletion.hide(tab.id)
        if meanwhile != "hidden":
            deletion._erase_rows(tab.id)
        if meanwhile == "begun anew":
            Conversation.objects.create(pk=tab.id, owner=owner.user)
    assert gate.abandoned.wait(PATIENCE)
    assert eventually(Spending.objects.first).dollars == Decimal("0.012")
    deletion.sweep()
    assert texts(boss, ".totals b")[4] == "$0.012 (estimated)"


def test_a_response_that_is_taken_over_as_it_streams_counts_wherever_cost_shows(api, tab, boss):
    api.will(reply(text("word" * 1000, Gate()), usage={"input_tokens": 1000, "output_tokens": 1}))
    api.will(reply("Again", usage={"input_tokens": 500, "output_tokens": 100}))
    tab.send().shows("word")
    Run.objects.update(epoch=F("epoch") + 1, lease_until=None)
    tab.shows("Again").until("idle")
    assert Spending.objects.get().dollars == Decimal("0.014")
    assert texts(boss, ".totals b")[4] == "$0.014 (estimated)"
    assert Decimal(Conversation.objects.get().usage["dollars"]) == Decimal("0.014")


def test_a_request_that_is_deleted_before_its_response_begins_is_not_called_free(api, tab, boss):
    api.will([gate := Gate(), *reply("Late")])
    tab.send()
    gate.wait_until_reached()
    tab.close()
    deletion.delete([tab.id])
    gate.open()
    assert texts(boss, ".totals b")[4] == "cost unknown"


def test_staff_without_its_permissions_get_the_list_of_apps(boss, sign_in):
    staff = sign_in("staff", is_staff=True)
    staff.user.user_permissions.add(Permission.objects.get(codename="view_toolcall"))
    assert (texts(staff, "#overview"), texts(staff, ".model-toolcall th")) == ([], ["Tool calls"])
    assert staff.get("/admin/chatapp/overview/").status_code == 403
    assert "Users" in texts(boss, "#pages a")
    assert texts(boss, "#pages [aria-current]") == ["Overview"]
    assert (
        soup(boss.get("/admin/chatapp/overview/?days=30").text).select_one(".periods [aria-current=true]")[
            "href"
        ]
        == "?days=30"
    )


def test_the_migration_fills_in_what_older_calls_lack(troubled, boss, open_tab):
    def stored():
        requests = ModelCall.objects.order_by("pk").values_list("owner", "assistant", "is_imported")
        return [*requests, *ToolCall.objects.order_by("pk").values_list("is_imported")]

    Assistant.objects.create(name="Ops", is_default=True)
    open_tab().ask()
    before = stored()
    ModelCall.objects.update(owner=None, assistant=0, is_imported=False)
    ToolCall.objects.update(is_imported=False)
    (name,) = (
        each.name for each in pkgutil.iter_modules(migrations.__path__) if each.name.endswith("_figures")
    )
    with connection.schema_editor() as editor:
        import_module(f"chatapp.migrations.{name}").fill_in(apps, editor)
    assert stored() == before


def test_a_latency_links_to_the_slowest_calls_first(api, tab, boss):
    api.will(reply(call("echo", value=1)), reply(call("echo", value=2), call("echo", value=3)))
    tab.ask()
    tools, requests = (list(model.objects.order_by("pk")) for model in (ToolCall, ModelCall))
    for tool, request, seconds in zip(tools, requests, [9, None, 1], strict=True):
        ended_at = seconds and request.started_at + timedelta(seconds=seconds)
        ToolCall.objects.filter(pk=tool.pk).update(seconds=seconds)
        ModelCall.objects.filter(pk=request.pk).update(ended_at=ended_at)
    links = soup(boss.get("/admin/").text).select(".totals a:has(.pale)")
    for link, (slow, untimed, quick) in zip(links, [tools, requests], strict=True):
        assert list(boss.get(link["href"]).context["cl"].result_list) == [slow, quick, untimed]
