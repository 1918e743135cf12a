"""Many requests for one thing: the work is done once, and past a limit the answer is 429."""

import asyncio
import gzip
import threading
from unittest.mock import Mock

import pytest

from chatapp.api import ag_ui, turns
from chatapp.api.following import Following
from chatapp.errors import OverLimit
from chatapp.files import child_process, spreadsheets
from chatapp.models import Assistant, Share
from chatapp.render import downloads, shared_work, transcript
from chatapp.render.shared_work import SharedWork
from chatapp.server import crowds
from tests.support import PATIENCE, fetch, outputs
from tests.support.replies import Gate, call, reply, text
from tests.support.tab import eventually


@pytest.fixture(autouse=True)
def results_are_kept_for_the_longest_time(monkeypatch):
    monkeypatch.setattr(shared_work, "KEEP_FACTOR", 10**12)


@pytest.fixture
def count_calls(monkeypatch):
    def count_calls(module, name):
        calls, original = [], getattr(module, name)

        def counted(*arguments):
            calls.append(arguments)
            return original(*arguments)

        monkeypatch.setattr(module, name, counted)
        return calls

    return count_calls


def test_readers_share_a_page_but_no_language_and_no_revoked_link(server, tab, owner, meanwhile, count_calls):
    owner.post(f"/c/{tab.ask().id}/share/", {"public": "on"})
    link, renders = server.url + Share.objects.get().get_absolute_url(), count_calls(transcript, "still")
    with fetch.Client() as strangers:
        pages = [meanwhile(strangers.get, link) for _ in range(5)]
        assert all("OK." in page.result().text for page in pages)
        assert len(renders) == 1
        assert 'lang="vi"' in strangers.get(link, headers={"Accept-Language": "vi"}).text
        Share.objects.all().delete()
        assert strangers.get(link).status_code == 404


@pytest.mark.slow
def test_a_large_table_is_written_once_and_in_a_child(
    api, output_tools, tab, owner, monkeypatch, count_calls
):
    api.will(reply(call("late_orders", count=40)))
    address = outputs.downloads(tab.ask().page)[0].partition("?")[0] + "?sort=1&descending=1"
    expected = owner.get(address).content
    monkeypatch.setattr(downloads, "SMALL_BYTES", 0)
    here = count_calls(spreadsheets, "write")
    apart = Mock(wraps=child_process.call)
    monkeypatch.setattr(child_process, "call", apart)
    for _ in range(3):
        response = owner.get(address, headers={"Accept-Encoding": "gzip"})
        assert (response["Content-Encoding"], gzip.decompress(response.content)) == ("gzip", expected)
    assert owner.get(address).content == expected
    assert owner.get(address + "&format=xlsx").content.startswith(b"PK")
    assert (len(here), apart.call_count) == (0, 3)
    monkeypatch.setattr(downloads, "_large_tables", SharedWork(at_once=1, most_waiting=0))
    refused = owner.get(address)
    assert (refused.status_code, refused["Retry-After"]) == (429, "10")


@pytest.mark.slow
def test_requests_that_wait_on_a_run_share_its_loads(api, bot, meanwhile, monkeypatch, count_calls):
    monkeypatch.setattr(crowds, "LARGEST_FOR_A_CONVERSATION", 10)
    monkeypatch.setattr(ag_ui, "MOST_STREAMS", 10)
    api.will(reply(text("One", gate := Gate(), " two")))
    waits = count_calls(Following, "news")  # Each request comes to it after a first load of its own.
    answers = [meanwhile(bot.ask, number=1) for _ in range(10)]
    eventually(lambda: len({following for following, _seconds in list(waits)}) == 10)
    refused = bot.say(number=1)
    assert (refused.status_code, refused.headers["retry-after"], refused.json()["field"]) == (429, "10", None)
    stream = {"threadId": str(bot.id), "runId": "1", "messages": []}
    assert bot.post(f"{bot.url}/api/ag-ui", json=stream).status_code == 429
    assert bot.read().json()["state"] == "running"
    loads = count_calls(turns, "progress")
    gate.open()
    assert {answer.result()["text"] for answer in answers} == {"One two"}
    assert len(loads) < 5
    eventually(lambda: bot.say(number=1).is_success)  # A request keeps its place a moment past its answer.
    assert bot.ask(number=1)["text"] == "One two"


def test_a_crowd_comes_in_one_by_one_and_nobody_else_waits_for_it(server, monkeypatch):
    monkeypatch.setattr(crowds, "FEW", 1)
    came_in = []

    async def application(scope, receive, send):
        came_in.append(scope["path"])
        await asyncio.sleep(0.01)

    async def requests(paths):
        door = crowds.Crowds(application)
        await asyncio.gather(*(door.serve(path, {"path": path, "headers": []}, None, None) for path in paths))

    server.on_loop(requests(["/s/a/", "/s/a/present/", "/s/b/", "/healthz", "/healthz"]))
    assert came_in == ["/s/a/", "/s/b/", "/healthz", "/healthz", "/s/a/present/"]


def test_a_failure_is_not_kept_and_a_result_not_for_long(monkeypatch):
    work = SharedWork(at_once=1, most_waiting=1)
    with pytest.raises(ZeroDivisionError):
        work.result("chat", "key", lambda: 1 / 0)
    monkeypatch.setattr(shared_work, "LONGEST_KEEP_SECONDS", 0.05)
    assert work.result("chat", "key", lambda: "old") == "old"
    eventually(lambda: work.result("chat", "key", lambda: "new") == "new")


def test_past_the_limit_nobody_waits_but_kept_results_and_other_chats_are_served(meanwhile):
    work, began, may_end = SharedWork(at_once=2, most_waiting=1), threading.Event(), threading.Event()
    work.result("chat", "kept", lambda: "Kept")
    first = meanwhile(work.result, "chat", "a", lambda: began.set() or may_end.wait(PATIENCE))
    assert began.wait(PATIENCE)
    with pytest.raises(OverLimit):
        work.result("chat", "b", str)
    assert (work.result("chat", "kept", str), work.result("other", "a", lambda: "Own")) == ("Kept", "Own")
    may_end.set()
    assert first.result()


def test_a_kept_page_shows_no_trace_that_has_been_hidden_since(api, tab, owner, client):
    Assistant.objects.create(name="Desk", is_default=True)
    api.will(reply(call("echo", value="zzprivate")))
    owner.post(f"/c/{tab.ask().id}/share/", {"public": "on"})
    link = Share.objects.get().get_absolute_url()
    assert "zzprivate" in client.get(link).text
    Assistant.objects.update(shows_details=False)
    assert "zzprivate" not in client.get(link).text
