"""Text that is too long to go to Claude whole."""

import re

from chatapp.claude import media
from chatapp.files import documents, uploads
from chatapp.models import Assistant, CatalogTool, ModelCall, stored_files
from tests.support.files import attach, upload
from tests.support.office import docx, paragraph
from tests.support.replies import call, reply

LONG = "".join(f"{number},thé à la menthe\n" for number in range(20_000))


def sent(api):
    return [block["source"]["data"] for block in api.messages[0]["content"] if "source" in block]


def test_only_a_text_past_400_000_characters_is_cut(api, tab, owner):
    tab.ask(attachments=attach(owner, tab, ("é" * 400_000).encode()))
    assert (sent(api), "read_attachment" in api.tools) == (["é" * 400_000], False)
    assert documents.prepare(b"e" * 400_001).details["excerpt"] == 20_000


def test_claude_gets_the_marked_start_and_reads_the_rest(api, tab, owner, monkeypatch):
    contents = f"{LONG}café,old".encode("cp1252"), docx(paragraph(f"{LONG}café,new"))
    chips = [upload(owner, tab.id, data, "menu") for data in contents]
    tab.ask(attachments=[chip["ticket"] for chip in chips])
    assert sent(api)[0].startswith(f"[Only the first 20,000 of this file's {len(LONG) + 8:,} characters")
    assert f"\n{LONG[:20_000]}\n[Cut here." in sent(api)[0]
    for note in [chip["note"] for chip in chips] + [each.text for each in tab.page.select("a.file")]:
        assert "first 20,000 characters" in note
    old, new = (re.search(r'file="(\w+)"', text)[1] for text in sent(api))
    api.will(reply(*(call("read_attachment", id_, file=id_, search="CAFÉ") for id_ in (old, new))))
    tab.ask()
    assert ("café,old" in str(api.results[old]), "café,new" in str(api.results[new])) == (True, True)
    monkeypatch.setattr(documents, "EXCERPT", 5)
    assert ModelCall.objects.earliest("pk").rebuild() == api.requests[0]


def test_only_what_is_sent_counts_against_the_limits(api, tab, owner):
    tab.ask(attachments=attach(owner, tab, b"1,2\n" * 3_750_000, b"3,4\n" * 3_750_000))
    assert [len(text) < 21_000 for text in sent(api)] == [True, True]


def test_the_tool_comes_with_the_branch_whatever_the_assistant_unless_it_is_off(api, tab, owner):
    assistant = Assistant.objects.create(name="Narrow", has_all_tools=False).pk
    assert "read_attachment" not in owner.get("/").text
    first = tab.ask(assistant=assistant).page.select_one("[data-edit=edit]")["data-message"]
    assert "read_attachment" not in api.tools
    api.will(reply(call("read_attachment", "on", file="file")))
    tab.ask(attachments=attach(owner, tab, LONG.encode()), assistant=assistant).has_calls(on="success")
    assert "read_attachment" in api.tools
    CatalogTool.objects.filter(name="read_attachment").update(policy="off")
    api.will(reply(call("read_attachment", "off", file="file")))
    tab.ask(assistant=assistant).has_calls(off="error")
    assert "read_attachment" not in api.tools
    CatalogTool.objects.filter(name="read_attachment").update(policy="")
    tab.do("edit", message=first, text="Another branch").until("idle")
    assert "read_attachment" not in api.tools


def test_a_long_text_that_was_stored_whole_is_still_sent_whole(api, tab, owner):
    upload(owner, tab.id, b"Makes the conversation")
    stored_files.keep(tab.id, old := media.Media(LONG.encode(), media.TEXT, details={"encoding": "utf_8"}))
    tab.ask(attachments=[uploads.ticket(tab.id, old.block("old.csv"))])
    assert (sent(api), "read_attachment" in api.tools) == ([LONG], False)
