import base64
import copy
import hashlib
import json

import pytest

from chatapp.exchange import native
from chatapp.exchange.bundle import Unreadable
from chatapp.render import markdown
from tests.support.files import encoded, imported
from tests.support.outputs import cells, downloads
from tests.support.replies import call, reply
from tests.support.tab import soup

pytestmark = pytest.mark.usefixtures("output_tools")


@pytest.fixture
def document(api, tab, owner, monkeypatch):
    monkeypatch.setattr(native, "_PIECE", 300)
    api.will(reply(call("report")))
    return owner.get(f"/c/{tab.ask().id}/export/tooltrail/").json()


def test_a_copy_has_the_same_tables_and_files(document, tab, owner):
    contents = [owner.get(url).content for url in downloads(tab.page)]
    url = imported(owner, document).conversation.get_absolute_url()
    owner.post(f"/c/{tab.id}/delete/")
    assert [owner.get(each).content for each in downloads(soup(owner.get(url).text))] == contents
    assert owner.get(f"{url}export/tooltrail/").json() == document


def test_requests_hold_what_claude_was_told(document, tab, owner):
    for format in "messages", "converse":
        text = owner.get(f"/c/{tab.id}/export/{format}/").text
        assert all(word in text for word in ("report.xlsx", "Northline", "Rows: 3"))


def test_a_damaged_record_is_refused(document, owner):
    damages = [(0, "count", 4), (0, "columns", []), (0, "first_page", [[1]]), (0, "type", "chart")]
    damages += [
        (1, "hash", "../secret-key"),
        (1, "size", 1),
        (1, "name", None),
        (2, "picture", {"hash": "a"}),
    ]
    for number, key, value in damages:
        (damaged := copy.deepcopy(document))["tool_calls"][0]["outputs"][number][key] = value
        with pytest.raises(Unreadable, match=r"^tool_calls.0.outputs"):
            imported(owner, damaged)
    for line in b"{}", b'"abc"', b"[[1]]", b"[1, 2, 3, 4]", b"\xff", b'["\\ud800"]', b"[" * 100_000:
        (damaged := copy.deepcopy(document))["files"].append(encoded(line))
        damaged["tool_calls"][0]["outputs"][0].update(hash=hashlib.sha256(line).hexdigest(), count=1)
        with pytest.raises(Unreadable, match="doesn't match its content"):
            imported(owner, damaged)


def test_a_table_whose_rows_were_lost_still_shows_its_first_page(document, owner):
    document["files"] = [each for each in document["files"] if b"Northline" not in base64.b64decode(each)]
    url = imported(owner, json.dumps(document)).conversation.get_absolute_url()
    card = soup(owner.get(url).text).select_one("[data-table]")
    assert (len(cells(card)), owner.get(card["data-table"]).status_code) == (3, 404)
    assert "| Northline |" in owner.get(f"{url}export/markdown/").text


def test_markdown_has_the_first_rows_as_text_and_names_each_file(api, tab, owner):
    api.will(reply(call("late_orders", rows=[{"a|b": "<i>x|\ny"}] * 101), call("export_orders")))
    text = owner.get(f"/c/{tab.ask().id}/export/markdown/").text
    assert cells("".join(markdown.render(text))) == [["<i>x| y"]] * 100
    assert all(words in text for words in ("Rows 1–100 of 101", "**late-orders.xlsx**", "Spreadsheet, 47.5"))
