"""The calls that Anthropic runs inside a response: their rows, their files, and what they add to it."""

import asyncio
import json
import random

import pytest

from chatapp.claude import usage
from chatapp.claude.blocks import text_block, with_blanks_joined
from chatapp.claude.files_api import FilesApi
from chatapp.claude.stream import Response
from chatapp.db import indexing
from chatapp.models import Message, ModelCall, SearchEntry, Share, ToolCall
from chatapp.runs import model_step
from tests.support.files import encoded, imported, pdf
from tests.support.replies import DROP, Gate, call, raw_call, reply, text, whole
from tests.support.tab import eventually


def code(id_, *parts):
    return raw_call("bash_code_execution", *parts or ['{"command": "make"}'], id=id_, type="server_tool_use")


def ended(id_, *file_ids, **fields):
    made = [{"type": "bash_code_execution_output", "file_id": each} for each in file_ids]
    result = {"type": "bash_code_execution_result", "stdout": "", "stderr": "", "return_code": 0}
    content = {**result, "content": made, **fields}
    return whole({"type": "bash_code_execution_tool_result", "tool_use_id": id_, "content": content})


def fetched(id_, url, data):
    source = {"type": "base64", "media_type": "application/pdf", "data": data}
    content = {"type": "web_fetch_result", "url": url, "content": {"type": "document", "source": source}}
    return (
        raw_call("web_fetch", json.dumps({"url": url}), id=id_, type="server_tool_use"),
        whole({"type": "web_fetch_tool_result", "tool_use_id": id_, "content": content}),
    )


def download(owner, tab):
    return b"".join(owner.get(tab.page.select_one(".output a[href]")["href"]))


def test_code_that_fails_is_an_error(api, tab):
    api.will(reply(code("a"), ended("a", return_code=2, stderr="No rule"), code("b"), ended("b"), "Done."))
    tab.ask().has_calls(a="error", b="success").shows("No rule")
    assert tab.row("a").select_one(".error-line").text == "The code ended with return code 2."


def test_each_call_shows_as_it_runs_and_as_it_ends(api, tab, open_tab):
    running, writing = Gate(), Gate()
    first = code("a"), running, ended("a", stdout="built")
    api.will(
        reply(*first, code("b", '{"comm', writing, 'and": "ls"}'), ended("b"), call("echo", "c", value=1))
    )
    tab.send().has_calls(a="running")
    running.open()
    for each in tab, open_tab(tab.id):
        each.has_calls(a="success", b="streaming").shows("built")
    writing.open()
    tab.until("idle").has_calls(a="success", b="success", c="success")
    indexing.catch_up()
    assert (ToolCall.objects.count(), SearchEntry.objects.exclude(call=None).count()) == (3, 3)
    assert (list(api.results), open_tab(tab.id).shown) == (["c"], tab.shown)


def test_the_result_of_a_paused_call_shows_as_it_comes(api, tab):
    api.will(reply(code("a"), stop="pause_turn"), reply(ended("a"), text("So", Gate())))
    tab.send().has_calls(a="success").stop()


def test_stop_keeps_finished_results_and_fetches_their_files(api, tab, owner):
    file_id = api.workspace.add("deck.pptx", "", b"slides")
    api.will(reply(code("a"), ended("a", file_id), code("b"), Gate()))
    tab.send().has_calls(a="success", b="running").stop().has_calls(a="success", b="cancelled")
    assert download(owner, tab) == b"slides"
    tab.ask()
    assert [block.get("id") for block in api.messages[1]["content"]] == ["a", None]
    assert "did not get" not in str(api.messages)


def test_a_stream_that_breaks_off_for_good_loses_no_file(api, tab, owner, limit):
    limit(max_retries=0)
    file_id, breaking = api.workspace.add("deck.pptx", "", b"slides"), Gate()
    api.will(reply(code("a"), ended("a", file_id), breaking, DROP))
    tab.send().has_calls(a="success")
    breaking.open()
    tab.until("idle").has_calls(a="success")
    assert download(owner, tab) == b"slides"


def test_stop_doesnt_wait_long_for_a_file(api, tab, monkeypatch):
    monkeypatch.setattr(model_step, "FETCH_AFTER_STOP_SECONDS", 0.05)
    monkeypatch.setattr(FilesApi, "download", lambda *_: asyncio.Event().wait())
    api.will(reply(code("a"), ended("a", "file_slow"), Gate()))
    tab.send().has_calls(a="success").stop().has_calls(a="error").shows("before its files were fetched")


def test_a_crash_leaves_no_server_call_running(api, tab, server):
    api.will(reply(code("a"), ended("a"), code("b"), Gate()))
    tab.send().has_calls(a="success", b="running")
    server.crash()
    tab.connect()
    assert tab.shows("OK.").until("idle").calls == {}
    assert dict(ToolCall.objects.values_list("tool_use_id", "state")) == {"a": "success", "b": "cancelled"}


@pytest.mark.parametrize("stop", ["max_tokens", "refusal"])
def test_a_cut_response_doesnt_deny_that_a_server_call_ran(api, tab, stop):
    api.will(reply(code("a"), ended("a"), code("b"), stop=stop))
    tab.ask().has_calls(a="success", b="cancelled")
    assert ("was run" in tab.text, "not run" in tab.text) == (False, False)


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://example.com/b%C3%A1o%20c%C3%A1o.PDF?page=a/b#c", "báo cáo.PDF"),
        ("https://example.com/pdf/2401.00001/", "2401.00001.pdf"),
    ],
)
def test_a_fetched_pdf_is_a_file_and_goes_back_to_claude_whole(api, tab, owner, url, name):
    data = pdf(padding=50_000)
    api.will(reply(*fetched("a", url, encoded(data)), "Read."))
    tab.ask().has_calls(a="success").shows(name).ask()
    assert (download(owner, tab), ToolCall.objects.get().result_size < 500) == (data, True)
    assert api.messages[1]["content"][1]["content"]["content"]["source"]["data"] == encoded(data)


def test_a_fetched_pdfs_base64_is_in_no_frame_page_or_index(api, tab, owner):
    data = encoded(pdf() + random.Random(1).randbytes(300_000))
    api.will(reply(*fetched("a", "https://example.com/a.pdf", data), "Read."))
    tab.ask().ask()
    owner.post(f"/c/{tab.id}/share/")
    fetch = ToolCall.objects.get()
    addresses = [f"/c/{tab.id}/{page}" for page in ("", "inspect/", "present/", "export/markdown/")]
    addresses += [Share.objects.get().get_absolute_url(), f"/messages/{fetch.message_id}/json/"]
    addresses += [
        f"/calls/{fetch.pk}/json/",
        *(f"/model-calls/{each.pk}/" for each in ModelCall.objects.all()),
    ]
    pages = [owner.get(address) for address in addresses]
    assert {page.status_code for page in pages} == {200}
    sizes = [tab.bytes, *(len(page.getvalue()) for page in pages)]
    indexing.catch_up()
    sizes += [len(entry.words) for entry in SearchEntry.objects.all()]
    assert max(sizes) < len(data) / 4


def test_a_damaged_pdf_is_an_error_of_its_call(api, tab):
    api.will(reply(*fetched("a", "https://example.com/a.pdf", "abcde"), "Read."))
    tab.ask().has_calls(a="error").shows("can't be fetched").shows("Read.")


def summing(events, first, **last):
    """The API's usage is the first prompt at the start, and the sum of all prompts at the end."""
    events[0]["message"]["usage"] = {"input_tokens": 0, "cache_read_input_tokens": first, "output_tokens": 1}
    events[-2]["usage"] = {"output_tokens": 1_000, **last}
    return events


def test_the_context_is_the_last_prompt_and_the_bill_their_sum(api, tab):
    blocks = [block for id_ in "abcdefgh" for block in (code(id_), ended(id_, stdout="x" * 3_000))]
    api.will(summing(reply(*blocks, "Done."), 25_000, input_tokens=250_000))
    tab.ask()
    eventually(lambda: [each["context"] for each in tab.frames if each.get("context")][-1:] == ["Context 3%"])
    assert ModelCall.objects.get().input_tokens == 275_000


_PDF = fetched("a", "https://example.com/a.pdf", "A" * 3_000_000)


@pytest.mark.parametrize(
    ("events", "about"),
    [
        (summing(reply(*_PDF, "Read."), 2_000, input_tokens=40_000), 41_000),
        (summing(reply(*_PDF, "Read."), 2_000)[:-2], 2_000),
        (summing(reply("Hi"), 90_000, iterations=[{"input_tokens": 90_000}, {"input_tokens": 700}]), 700),
    ],
    ids=["pdf", "pdf and stop", "compaction"],
)
def test_the_context_after_unusual_responses(events, about):
    response = Response()
    for event in events:
        response.add(event)
    assert usage.context_after(response) == pytest.approx(about, abs=200)


def test_claude_rereads_its_cited_answer_with_the_blank_lines(api, tab, open_tab):
    citation = {"type": "web_search_result_location", "url": "https://example.com/", "cited_text": "Nine"}
    cited = whole(
        {"type": "text", "text": "Shut at nine."}, {"type": "citations_delta", "citation": citation}
    )
    api.will(reply(" ", cited, "\n\n", "Open on Sunday.", "\n"))
    tab.ask().ask()
    assert api.messages[1]["content"] == [
        {**text_block("Shut at nine.\n\n"), "citations": [citation]},
        text_block("Open on Sunday."),
    ]
    assert open_tab(tab.id).shown == tab.shown


def test_an_answer_stored_with_its_blanks_apart_is_sent_as_before(api, tab):
    tab.ask()
    blocks = [text_block("One."), text_block(" "), text_block("Two.")]
    Message.objects.filter(kind="assistant").update(blocks=blocks, withheld=[1])
    tab.ask()
    assert api.messages[1]["content"] == blocks[::2]


def test_an_imported_answer_keeps_its_blank_lines(api, server, owner, open_tab):
    answer = {"role": "assistant", "content": [text_block(each) for each in ("One.", "\n\n", "Two.")]}
    file = {"messages": [{"role": "user", "content": "Count"}, answer]}
    open_tab(imported(owner, file).conversation.pk).ask()
    assert [block["text"] for block in api.messages[1]["content"]] == ["One.\n\n", "Two."]


def test_only_blanks_between_two_texts_are_joined():
    blocks = [
        {"type": "novel"} if each is None else text_block(each)
        for each in ("a", " ", "\n", "b", " ", None, "c")
    ]
    assert [each.get("text") for each in with_blanks_joined(blocks)] == ["a \n", "", "", "b", " ", None, "c"]
