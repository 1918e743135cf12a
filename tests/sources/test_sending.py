"""What Claude gets of sources and documents, and of its own earlier citations."""

import io
import json

import pytest
import xlsxwriter

from chatapp.models import CatalogTool, Conversation, ModelCall, ToolCall
from tests.support.files import attach, encoded, imported, pdf
from tests.support.long_tasks import asks_for_a_summary
from tests.support.replies import Gate, Refusal, call, cited, on_page, reply, thinking
from tests.support.sources import LIMITS, RETURNS, cards, citing, finding
from tests.support.sub_agents import delegating
from tests.support.tab import eventually

ENABLED = {"enabled": True}


def kinds(blocks):
    return [block["type"] for block in blocks]


def test_sources_go_as_search_results_and_citations_go_back(api, tab):
    api.will(finding(), citing())
    tab.ask().ask("More")
    paragraphs = ["Damaged goods are refunded.\n\n", "Unwanted ones are not."]
    assert api.results["f"]["content"][0] == {
        "type": "search_result",
        "source": RETURNS[2],
        "title": "Returns",
        "content": [{"type": "text", "text": each} for each in paragraphs],
        "citations": ENABLED,
    }
    assert api.messages[3]["content"][0]["citations"][0]["search_result_index"] == 0
    assert "2 sources: Returns, Limits <i>" in tab.row("f").text
    assert [each.rebuild() for each in ModelCall.objects.order_by("pk")] == api.requests


def test_whatever_stands_beside_a_source_reaches_claude(api, tab):
    api.will(finding("a", remark="Two hits"), finding("b", name="a.pdf", data=encoded(pdf())))
    tab.ask()
    assert kinds(api.results["a"]["content"]) == ["search_result"] * 3
    assert "Two hits" in str(api.results["a"])
    assert kinds(api.results["b"]["content"]) == ["text", "document", "document", "document"]


def test_an_office_file_and_a_text_are_read_and_anything_else_is_explained(api, tab):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        book.add_worksheet().write(0, 0, "zzcell")
    files = {"a.xlsx": file.getvalue(), "b.txt": "Prix: 5 €".encode("utf-16"), "c.bin": bytes(range(256))}
    api.will(
        reply(
            *(
                call("find", name[0], sources=[], name=name, data=encoded(data))
                for name, data in files.items()
            )
        )
    )
    tab.ask()
    assert "zzcell" in str(api.results["a"])
    assert "Prix: 5 €" in str(api.results["b"])
    assert "You don't get the content" in api.results["c"]["content"]


def test_the_limit_on_a_result_holds_and_the_rest_can_be_read(api, tab, limit):
    limit(max_result_chars=1_000)
    long = [["word " * 400, "First"], ["zzlast", "Second"], [" ", "Blank"]]
    api.will(finding(sources=long), reply(call("read_result", "r", tool_use_id="f", search="zzlast")))
    tab.ask()
    sent = json.dumps(api.results["f"])
    assert ("zzlast" in sent, "Truncated" in sent) == (False, True)
    assert "zzlast" in api.results["r"]["content"]


def test_a_secret_is_masked(api, tab, owner):
    owner.post("/account/secrets/", {"secret-CRM_TOKEN": "zzsecret"})
    api.will(reply(call("find_carelessly", "f")))
    tab.ask()
    stored = ToolCall.objects.get()
    assert "Key [masked]" in stored.result
    assert "zzsecret" not in f"{api.results} {stored.sources} {stored.result}"


def test_without_citations_they_go_as_text_and_the_switch_breaks_no_history(api, tab, owner, limit):
    CatalogTool.objects.filter(name="web_fetch").update(policy="allow")
    api.default = lambda body: reply(thinking("Hm"), "OK.")
    api.will(finding(), citing(cited("See it", on_page(0, "file", "Words"))))
    tab.ask(attachments=attach(owner, tab, pdf())).ask()
    assert (api.messages[0]["content"][0]["citations"], api.tools["web_fetch"]["citations"]) == (
        ENABLED,
        ENABLED,
    )
    limit(citations=False)
    tab.ask()
    assert "citations" not in api.raw[-1].decode()
    assert f"[Source: Returns <{RETURNS[2]}>]" in api.results["f"]["content"][0]["text"]


def test_turning_citations_on_voids_only_the_thinking_after_a_document(api, tab, owner, limit):
    limit(citations=False)
    api.default = lambda body: reply(thinking("Hm"), "OK.")
    tab.ask().ask(attachments=attach(owner, tab, pdf()))
    limit(citations=True)
    tab.ask()
    assert [kinds(each["content"]) for each in api.messages[1::2]] == [["thinking", "text"], ["text"]]


def test_a_model_that_is_not_known_to_cite_gets_text(api, tab, limit):
    limit(model="llama")
    api.will(finding())
    tab.ask()
    assert kinds(api.results["f"]["content"]) == ["text", "text"]


def test_too_much_to_cite_is_sent_without_citations(api, tab, owner):
    api.will(Refusal(400, message="Send less text.", details={"error_code": "document_text_limit_exceeded"}))
    tab.ask(attachments=attach(owner, tab, b"One. Two.")).shows("OK.").ask()
    assert ["citations" in body.decode() for body in api.raw] == [True, False, False]


def test_a_citation_of_a_file_that_is_gone_is_not_sent(api, tab, owner, settings):
    api.will(reply(cited("See it", on_page(0, "file", "Words"))))
    tab.ask(attachments=attach(owner, tab, pdf()))
    for file in (settings.MEDIA_ROOT / str(tab.id)).iterdir():
        file.unlink()
    tab.ask()
    assert api.messages[1]["content"] == [{"type": "text", "text": "See it"}]


def test_a_summary_follows_a_cited_answer(api, tab):
    api.will(finding(), citing(), reply("So far."))
    tab.ask().do("summarize").until("idle")
    assert asks_for_a_summary(api.requests[-1])
    tab.ask().shows("OK.")


def test_claude_can_cite_what_a_sub_agent_cited(api, tab):
    api.will(delegating(api, a=[finding(), citing()]))
    tab.ask()
    titles = [each["title"] for each in api.result("a")["content"]]
    assert titles == ["The tool's result", "Returns", LIMITS[1]]


@pytest.mark.parametrize("format", ["tooltrail", "messages", "converse"])
def test_an_export_can_be_imported_and_gone_on_with(api, tab, open_tab, owner, format):
    api.will(finding(), citing())
    tab.ask()
    copy = imported(owner, owner.get(f"/c/{tab.id}/export/{format}/").content).conversation
    other = open_tab(copy.pk).ask()
    assert "[Source: Returns" in Conversation.objects.get(pk=copy.pk).tool_calls.get().result
    assert (cards(other.page) == cards(tab.page)) == (format == "tooltrail")


@pytest.mark.parametrize("format", ["tooltrail", "messages", "converse"])
def test_what_was_found_just_before_a_summary_can_be_cited(api, tab, open_tab, owner, format):
    gate = Gate()
    first = finding()
    api.will([*first[:-1], gate, first[-1]], reply("So far."), citing())
    tab.send()
    eventually(lambda: api.requests)
    tab.do("summarize")
    gate.open()
    assert len(cards(tab.until("idle").page)) == 2
    assert kinds(api.messages[0]["content"]).count("search_result") == 2
    copy = imported(owner, owner.get(f"/c/{tab.id}/export/{format}/").content).conversation
    open_tab(copy.pk).ask().shows("OK.")


def test_a_path_on_the_site_becomes_an_address(api, tab, limit):
    limit(url="https://example.com/claude")
    api.will(finding(sources=[["Words", "Order", "/orders/7/"]]))
    tab.ask()
    assert api.results["f"]["content"][0]["source"] == "https://example.com/orders/7/"
