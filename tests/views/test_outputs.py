"""Tables and files, from a tool to the page and to Claude."""

import errno
import io
import json
import uuid
from datetime import timedelta

import pytest
from openpyxl import load_workbook

from chatapp.admin import try_it_results
from chatapp.conversations import deletion
from chatapp.files import cleanup, outputs, tables
from chatapp.models import Assistant, CatalogTool, Conversation, Share, ToolCall, stored_files
from chatapp.models.storage import storage
from tests.support.files import picture
from tests.support.output_tools import WORKBOOK
from tests.support.outputs import cells, csv_rows, downloads
from tests.support.replies import Gate, call, reply, text
from tests.support.tab import soup
from tools import File
from tools.results import Outcome

pytestmark = pytest.mark.usefixtures("output_tools")


def test_a_table_shows_after_its_group_and_claude_gets_its_first_rows(api, tab, open_tab, owner):
    api.will(reply(call("late_orders", "abcde", count=250)))
    card = tab.ask().page.select_one(".group + .output")
    assert (card.select_one(".chip").text.strip(), card["class"][-1]) == (
        "…bcde",
        tab.row("abcde")["class"][-1],
    )
    assert (len(cells(card)), "250 rows" in card.text, open_tab(tab.id).shown) == (10, True, tab.shown)
    head, columns, *rows = api.results["abcde"]["content"].splitlines()
    assert ("Rows: 250. Only the first 100 are below." in head, len(rows)) == (True, 100)
    assert (columns, rows[0]) == ('Columns: ["Carrier", "Late", "Mean days"]', '["Parcelway", 97, 1.8]')
    assert cells(owner.get(card["data-table"], {"start": 249}).text)[-1] == ["Carrier 250", "250", "31.25"]
    assert len(csv_rows(owner.get(downloads(card)[0]))) == 251
    for query in {"start": 250}, {"sort": 3}, {"sort": "-1"}, {"start": "9" * 5000}:
        assert owner.get(card["data-table"], query).status_code == 400


def test_claude_gets_only_whole_rows_that_fit(api, tab, limit):
    limit(max_result_chars=600)
    api.will(reply(call("late_orders", "a", count=99)))
    tab.ask()
    head, _columns, *rows = api.results["a"]["content"].splitlines()
    assert f"Only the first {len(list(map(json.loads, rows)))} are below" in head


@pytest.mark.parametrize(
    "largest", [10**6, pytest.param(0, marks=pytest.mark.slow)], ids=["here", "in a child"]
)
def test_sorting_is_by_value_and_stable_with_empty_cells_last(api, tab, owner, monkeypatch, largest):
    monkeypatch.setattr(tables, "LARGEST_SORTED_HERE", largest)
    values = [None, 10, "9", "Zoe", 10.0, "", -2, "émile", 10]
    api.will(reply(call("late_orders", rows=[[value, at] for at, value in enumerate(values)])))
    card = tab.ask().page.select_one("[data-table]")
    for query, order in ("sort=0", "621487305"), ("sort=0&descending=1", "371482605"):
        page = owner.get(f"{card['data-table']}?{query}").text
        assert "".join(row[1] for row in cells(page)) == order
        assert "".join(row[1] for row in csv_rows(owner.get(downloads(soup(page))[0]))[1:]) == order


def test_a_sort_that_takes_too_long_says_so(api, tab, owner, monkeypatch, caplog):
    monkeypatch.setattr(tables, "LARGEST_SORTED_HERE", 0)
    monkeypatch.setattr(tables, "CHILD_SECONDS", 0.001)
    api.will(reply(call("late_orders", rows=[2, 1])))
    answer = owner.get(tab.ask().page.select_one("[data-table]")["data-table"], {"sort": 0})
    assert (answer.status_code, "took too long" in answer.text) == (503, True)
    caplog.clear()  # Django logs every 503.


def test_durations_sort_by_length(api, tab, owner):
    api.will(reply(call("late_orders", rows=["10:00:00", "9:59:59.5", "-0:01:00"])))
    page = owner.get(tab.ask().page.select_one("[data-table]")["data-table"], {"sort": 0}).text
    assert cells(page) == [["-0:01:00"], ["9:59:59.5"], ["10:00:00"]]


def test_money_sorts_by_value_on_the_page_and_in_both_downloads(api, tab, owner):
    api.will(reply(call("late_orders", rows=["€1,450.00", "€820.00", "€12,000.00", "n/a", "€64.25"])))
    page = owner.get(tab.ask().page.select_one("[data-table]")["data-table"], {"sort": 0}).text
    as_csv, as_xlsx = (owner.get(link["href"]) for link in soup(page).select(".output-controls a"))
    rows = [list(row) for row in load_workbook(io.BytesIO(as_xlsx.content)).active.values]
    assert cells(page) == [["€64.25"], ["€820.00"], ["€1,450.00"], ["€12,000.00"], ["n/a"]]
    assert rows == csv_rows(as_csv) == [["value"], *cells(page)]
    assert as_xlsx["Content-Disposition"].endswith('.xlsx"')
    assert owner.get(downloads(soup(page))[0] + "&format=ods").status_code == 400


def test_the_csv_has_values_as_they_are_and_defuses_formulas(api, tab, owner):
    same = [-5, "-0.25", "-1,234.50", 1e-07, 2**63, "007", "1/2", "-", 'Hà "Nội",\r\nVN', "<b>"]
    guarded = ["=1+1", " @x", "-2+3"]
    api.will(reply(call("late_orders", rows=[{"=a": each} for each in [*same, *guarded, "x" * 40_000]])))
    card = tab.ask().page.select_one("[data-table]")
    head, *found, long = (cell for (cell,) in csv_rows(owner.get(downloads(card)[0])))
    assert (head, found) == ("'=a", [*map(str, same), *(f"'{each}" for each in guarded)])
    assert long.endswith("x… [truncated]")
    assert ["<b>"] in cells(card)


@pytest.mark.parametrize("name", ["page.html", "fake.png", 'Báo "cáo".txt'])
def test_a_file_downloads_as_it_is_and_never_runs(api, tab, owner, name):
    api.will(reply(call("export_orders", "a", name=name, text="<svg onload=alert(1)>\r\n")))
    (url,) = downloads(tab.ask().page)
    response = owner.get(url)
    assert (response.content, response["Content-Type"]) == (
        b"<svg onload=alert(1)>\r\n",
        "application/octet-stream",
    )
    assert response["Content-Disposition"] in (
        f'attachment; filename="{name}"',
        "attachment; filename*=utf-8''B%C3%A1o%20%22c%C3%A1o%22.txt",
    )
    assert (tab.page.img, owner.get(url.replace("download", "picture")).status_code) == (None, 404)
    assert json.dumps(name, ensure_ascii=False) in api.results["a"]["content"]


def test_a_picture_is_shown_once_and_downloads_unshrunk(api, tab, owner):
    api.will(reply(call("report", "a")))
    page = tab.ask().page
    assert [(each["width"], each["alt"]) for each in page.select(".output img")] == [
        ("300", "Image"),
        ("1706", "chart.png"),
    ]
    assert owner.get(downloads(page)[-1]).content == picture((2400, 900))
    told, *images = api.results["a"]["content"]
    assert (f"image/png, {len(picture((2400, 900))):,} bytes" in told["text"], len(images)) == (True, 2)


def test_a_hidden_trace_and_its_share_show_all_but_the_image(api, tab, owner, client):
    api.will(reply(call("report")))
    tab.ask(assistant=Assistant.objects.create(name="Discreet", shows_details=False).pk)
    owner.post(f"/c/{tab.id}/share/", {"public": "on"})
    shared = soup(client.get(Share.objects.get().get_absolute_url()).text)
    for reader, page in (owner, tab.page), (client, shared):
        (image,) = page.select("img")
        urls = [*downloads(page), image["src"], page.select_one("[data-table]")["data-table"]]
        assert ([reader.get(url).status_code for url in urls], "zzdetail" in str(page)) == ([200] * 5, False)
    assert "| Northline | 412 | 4.6 |" in owner.get(f"/c/{tab.id}/export/markdown/").text


def test_each_branch_has_its_own_and_a_share_reaches_no_other(api, tab, owner, client):
    api.will(reply(call("export_orders", text="old")))
    old = tab.ask().page.select_one("[data-edit=rerun]")["data-call"]
    tab.do("rerun", call=old, text='{"text": "new"}').until("idle")
    owner.post(f"/c/{tab.id}/share/", {"public": "on"})
    link = Share.objects.get().get_absolute_url()
    assert [client.get(url).text for url in downloads(soup(client.get(link).text))] == ["new"]
    assert client.get(f"{link}calls/{old}/outputs/0/download/").status_code == 404
    assert [owner.get(url).text for url in downloads(tab.click("Previous version").page)] == ["old"]


@pytest.mark.parametrize(("ending", "count"), [("tool_use", 1), ("max_tokens", 0)])
def test_an_early_calls_table_waits_for_its_response(api, tab, owner, ending, count):
    api.will(reply(call("late_orders", "a"), gate := Gate(), stop=ending))
    tab.send().has_calls(a="success")
    assert downloads(tab.page) == downloads(soup(owner.get(f"/c/{tab.id}/").text)) == []
    assert owner.get(f"/calls/{ToolCall.objects.get().pk}/outputs/0/rows/").status_code == 404
    gate.open()
    assert len(downloads(tab.until("idle").page)) == count


@pytest.mark.usefixtures("async_api")
def test_a_background_calls_file_shows_at_its_late_result(api, tab, marks, open_tab):
    api.will(reply(call("slow_export", "a")), reply(text("Started", gate := Gate())))
    tab.send().shows("Started")
    marks.release("a")
    assert downloads(tab.has_calls(a="success").page) == []
    gate.open()
    (card,) = tab.until("idle").page.select(".output")
    assert card.find_previous_sibling().select_one("[data-late-result=a]")
    assert open_tab(tab.id).shown == tab.shown


def test_the_sweep_spares_them_and_deletion_does_not(api, tab, owner, monkeypatch):
    api.will(reply(call("report")))
    urls = downloads(tab.ask().page)
    monkeypatch.setattr(cleanup, "KEPT_FOR", timedelta(days=-1))
    cleanup.sweep()
    assert [owner.get(url).status_code for url in urls] == [200] * 3
    deletion.delete([tab.id])
    assert not stored_files.may_have_any(tab.id)
    outputs.keep(tab.id, Outcome("success", "", outputs=(File("late", name="late.txt"),)))
    assert not stored_files.may_have_any(tab.id)


def test_claude_is_told_of_a_file_that_the_disk_refused(monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(storage(), "save", refuse)
    kept = outputs.keep(uuid.uuid4(), Outcome("success", "", outputs=(File("a", name="a.txt"),)))
    assert (kept.outputs, "did not get it: No space left" in kept.outcome.text) == ((), True)


def test_the_admin_shows_them_in_a_conversation_and_in_try_it(api, tab, boss, monkeypatch):
    api.will(reply(call("report")))
    tab.ask()
    try_it = f"/admin/chatapp/catalogtool/{CatalogTool.objects.get(name='report').pk}/try/"
    for response in boss.get(f"/admin/chatapp/conversation/{tab.id}/change/"), boss.post(try_it, follow=True):
        page = soup(response.text)
        assert boss.get(downloads(page)[-2]).content == WORKBOOK
        assert [boss.get(each["src"])["Content-Type"] for each in page.select(".output img")] == [
            "image/png"
        ] * 2
        assert cells(boss.get(page.select_one("[data-table]")["data-table"], {"sort": 1}).text)[0][1] == "31"
    monkeypatch.setattr(try_it_results, "KEPT_FOR", timedelta())
    boss.post(try_it)
    place = Conversation.with_hidden.exclude(erase_at=None).earliest("erase_at").pk
    assert stored_files.may_have_any(place)
    deletion.sweep()
    assert (stored_files.may_have_any(place), Conversation.objects.count()) == (False, 1)


def test_an_svg_is_a_picture_that_cannot_run_and_downloads_as_it_is(api, tab, owner):
    api.will(reply(call("export_orders", "a", name="drawing.svg", text="<svg onload=alert(1)>\r\n")))
    (url,) = downloads(tab.ask().page)
    saved, shown = owner.get(url), owner.get(tab.page.img["src"])
    assert saved.content == shown.content == b"<svg onload=alert(1)>\r\n"
    assert (saved["Content-Type"], shown["Content-Type"]) == ("application/octet-stream", "image/svg+xml")
    assert saved["Content-Disposition"] == 'attachment; filename="drawing.svg"'
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"
    assert shown["Content-Security-Policy"] == policy
