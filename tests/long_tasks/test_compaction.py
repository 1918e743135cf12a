"""A task goes on from a summary when the context is nearly full."""

import io
import json

import pytest
from django.core.management import call_command
from django.urls import reverse

from chatapp.claude import compaction
from chatapp.claude.blocks import HistoryMessage, result_block, text_block, to_json
from chatapp.models import Assistant, Message, ModelCall, Share, ToolCall
from chatapp.runs import background
from tests.support import rules
from tests.support.files import imported
from tests.support.inbox import decide
from tests.support.long_tasks import asks_for_a_summary, bulky, play, summary_requests
from tests.support.replies import Gate, Refusal, call, declining, reply, text, thinking
from tests.support.tab import eventually, soup

MARK = "Claude goes on from a summary"


def compactions():
    return Message.objects.filter(kind="compaction").count()


def opening(api):
    return "\n".join(block.get("text", "") for block in api.messages[0]["content"])


def test_a_task_of_ten_windows_ends_and_recovers_a_detail_of_its_first_result(small, tab, marks):
    first = reply(
        call("echo", "first", value=f"{'Filler. ' * 200}\nThe vault code is 7391."), call("write", "w")
    )
    marks.release("w")
    last = reply(call("read_result", "again", tool_use_id="first", search="vault"))
    play(small, first, *(bulky() for _ in range(55)), last)
    tab.send("Audit them")
    eventually(lambda: tab.state == "idle", 60)

    assert "The vault code is 7391." in small.results["again"]["content"]
    assert (marks.count("w"), compactions() >= 10, tab.text.count(MARK) >= 1) == (1, True, True)
    assert "w: write {} (success)" in opening(small)
    assert small.messages[0]["content"][-1]["text"] == "Audit them"
    assert not ModelCall.objects.exclude(failure="")
    rebuilt = [to_json(each.rebuild()).encode() for each in ModelCall.objects.order_by("pk")]
    assert rebuilt == small.raw


def test_the_request_for_a_summary_extends_the_last_one_and_is_read_from_the_cache(small, tab):
    play(small, *(bulky(f"b{n}") for n in range(5)))
    tab.ask(parallel=False)
    at = next(n for n, body in enumerate(small.requests) if asks_for_a_summary(body))
    before, asking, after = map(rules.unmarked, small.requests[at - 1 : at + 2])
    assert asking["messages"][: len(before["messages"])] == before["messages"]
    assert [asking[key] for key in ("tools", "tool_choice", "system")] == [
        before[key] for key in ("tools", "tool_choice", "system")
    ]
    earlier, summary = ModelCall.objects.order_by("pk")[at - 1 : at + 1]
    assert summary.cached_tokens == earlier.input_tokens
    assert len(after["messages"]) == 1
    assert f'"result_of":"b{at - 1}"' in after["messages"][0]["content"][2]["text"]


@pytest.mark.parametrize(
    "bad",
    [reply("zzbad", call("write", "never")), reply("zzbad", stop="max_tokens"), reply(), Refusal(529)],
    ids=["a call", "cut off", "empty", "overloaded"],
)
def test_a_summary_that_is_not_whole_is_never_used(small, tab, marks, bad):
    play(small, *(bulky() for _ in range(5)), summaries=[bad])
    tab.ask()
    assert (len(summary_requests(small)), compactions(), marks.count("never")) == (2, 1, 0)
    assert "zzbad" not in json.dumps(small.messages) + json.dumps(tab.frames)


def test_with_no_summary_to_be_had_the_run_fails_and_retry_goes_on(small, tab):
    play(small, *(bulky() for _ in range(5)), summaries=[reply("Cut", stop="max_tokens")] * 3)
    tab.ask().shows("wrote no whole summary")
    assert compactions() == 0
    tab.click("Retry").until("idle").shows("OK.")
    assert compactions() == 1


def test_a_result_larger_than_the_window_becomes_a_marked_excerpt(small, tab):
    play(small, bulky("huge", 90_000))
    tab.ask().shows("OK.")
    assert "of 90,000 characters. read_result has the rest.]" in opening(small)
    assert not ModelCall.objects.exclude(failure="")


def test_prompt_is_too_long_compacts_too(api, server, tab):
    api.have_window(12_000, is_listed=False)
    play(api, *(bulky() for _ in range(14)), bulky("huge", 90_000))
    tab.ask().shows("OK.")
    assert compactions() >= 3


def test_a_server_that_names_no_limit_gets_shorter_and_shorter_requests(api, tab):
    full = Refusal(400, message="Input is too long for requested model.")
    play(api, bulky(), full, summaries=[full, full])
    tab.ask().shows("OK.")
    sizes = [len(json.dumps(body["messages"])) for body in summary_requests(api)]
    assert (len(sizes), sizes[-1] < min(sizes[0], 3_000), compactions()) == (3, True, 1)


def test_a_first_message_that_is_too_long_is_not_summarized(small, tab):
    tab.ask("word " * 20_000).shows("too long for the model")
    assert len(small.requests) == 1


def test_a_response_that_fills_the_window_goes_on_from_a_summary(api, tab):
    play(api, bulky(), reply("Half a", stop="model_context_window_exceeded"))
    tab.ask().shows("OK.")
    assert '{"assistant":"Half a"}' in opening(api)


def test_between_turns_the_users_messages_stay_word_for_word_but_for_a_declined_one(small, tab):
    long = reply("Long. " * 3_000, usage={"output_tokens": 4_500})
    play(small, long, declining(), long)
    tab.ask("First  words").ask("zzdeclined").ask("Second").ask("Third")
    assert [block["text"] for block in small.messages[0]["content"][-3:]] == [
        "First  words",
        "Second",
        "Third",
    ]
    assert "zzdeclined" not in opening(small)


def test_an_assistant_has_its_own_threshold_and_gets_the_reader_it_lacks(api, tab):
    api.have_window(1_000_000)
    assistant = Assistant.objects.create(name="Short", compact_at=4_000, has_all_tools=False)
    assistant.tools.set(assistant.tools.model.objects.filter(name="repeat"))
    play(api, bulky("a"), bulky(), reply(call("read_result", "r", tool_use_id="a", offset=-4)))
    tab.ask(assistant=assistant.pk)
    assert [tool["name"] for tool in summary_requests(api)[0]["tools"]] == ["repeat"]
    assert (list(api.tools), "def " in api.results["r"]["content"]) == (["read_result", "repeat"], True)


def test_a_user_asks_for_a_summary_once(api, tab, owner):
    play(api, reply("Huế it is."))
    tab.ask("Where?").do("rate", message=Message.objects.latest("pk").pk, is_good=True)
    tab.do("summarize").shows(MARK).until("idle").shows("So far, so good.")
    assert (len(api.requests), len(tab.page.select("[aria-pressed=true]"))) == (2, 1)
    assert "nothing new to summarize" in tab.act("summarize")["message"]
    tab.ask("Go on")
    assert (len(api.messages), "So far, so good." in opening(api)) == (2, True)
    inspected = owner.get(tab.page.select_one(".compaction a")["href"]).text
    assert "summary_request" in inspected


def test_a_user_asks_for_one_during_a_run(api, tab, marks):
    play(api, reply(call("write", "a")))
    tab.send().has_calls(a="running").do("summarize")
    marks.release("a")
    tab.until("idle").shows("OK.")
    assert compactions() == 1


def test_a_crash_or_stop_in_the_middle_leaves_no_half_summary(small, server, tab):
    first, second = Gate(), Gate()
    halves = [reply(text("zzhalf", gate, ".")) for gate in (first, second)]
    play(small, *(bulky() for _ in range(4)), summaries=halves)
    tab.send()
    first.wait_until_reached()
    eventually(lambda: "Summarizing" in tab.progress)
    server.crash()
    second.wait_until_reached()
    tab.stop().ask("Go on").shows("OK.")
    assert (compactions(), "zzhalf" in json.dumps(small.messages) + tab.html) == (1, False)


def test_an_edit_from_before_it_has_the_whole_history_and_the_other_branch_its_summary(api, tab):
    play(api)
    tab.ask("One").ask("Two").do("summarize").shows(MARK).until("idle")
    tab.do("edit", message=Message.objects.filter(kind="user").latest("pk").pk, text="Other").until("idle")
    assert (len(api.messages), MARK in tab.text) == (3, False)
    tab.click("Previous version").shows(MARK).ask("Three")
    assert "So far, so good." in opening(api)


def test_open_calls_are_listed_and_their_results_come_after_it(small, finance, tab, marks, monkeypatch):
    monkeypatch.setattr(background, "GRACE_SECONDS", 0)
    play(small, reply(thinking("Hm"), call("build", "job"), call("refund", "pay", amount=900)))
    tab.send().has_calls(pay="awaiting_approval")
    play(small, *(bulky() for _ in range(4)))
    tab.send("Go on").shows("OK.")
    assert "job: build {} (still open)" in opening(small)
    assert 'pay: refund {"amount":900} (still open)' in opening(small)
    marks.release("job")
    tab.has_calls(job="success")
    decide(finance, tool_use_id="pay")
    tab.until("idle")
    told = json.dumps(small.messages)
    assert ("result of job" in told, "Refunded 900" in told, marks.count("pay")) == (True, True, 1)


def test_late_results_from_before_and_after_it_stay_in_a_valid_order():
    def late(depth, *ids):
        return HistoryMessage(
            depth, "user", [result_block(each, "Done", False) for each in ids], is_late=True
        )

    branch = [
        HistoryMessage(0, "user", [text_block("Summary")], is_compaction=True),
        HistoryMessage(1, "assistant", [{"type": "tool_use", "id": "new", "name": "a", "input": {}}]),
        late(2, "old", "new"),
    ]
    once = compaction.since(branch)
    assert [block["type"] for block in once[-1].blocks] == ["tool_result", "text"]
    assert compaction.since(once) == once


def test_attachments_stay_if_they_fit_and_are_marked_if_not():
    def said(depth, name, size):
        source = {"type": "stored", "media_type": "text/plain", "size": size, "pages": 0, "name": name}
        return HistoryMessage(depth, "user", [{"type": "document", "source": source}, text_block(name)])

    messages = [said(0, "large.txt", 90_000), said(2, "small.txt", 900)]
    sent = [*messages, HistoryMessage(3, "assistant", [text_block("OK.")])]
    *_, left_out, _words, kept, _more = compaction.restart("Summary", [], messages, sent, 10_000)
    assert ('"large.txt" is left out' in left_out["text"], kept["source"]["name"]) == (True, "small.txt")


def test_exports_imports_present_and_replay_hold(small, tab, owner, open_tab):
    script = [bulky(f"b{n}") for n in range(6)]
    play(small, *script)
    tab.ask("Audit them")
    request = owner.get(f"/c/{tab.id}/export/messages/").json()
    assert "So far, so good." in json.dumps(request["messages"][0])
    assert "So far, so good." in owner.get(f"/c/{tab.id}/export/markdown/").text
    assert "later requests begin with that" in owner.get(f"/c/{tab.id}/present/").text

    play(small, *script)
    output, asked = io.StringIO(), len(summary_requests(small))
    call_command("replay", str(tab.id), stdout=output)
    assert ("1 same" in output.getvalue(), len(summary_requests(small))) == (True, asked)

    copy = imported(owner, owner.get(f"/c/{tab.id}/export/tooltrail/").content).conversation
    assert all(each.rebuild() for each in copy.model_calls.all())
    open_tab(copy.pk).shows(MARK).ask("Go on")
    assert "So far, so good." in opening(small)


def test_a_hidden_trace_hides_the_summary_everywhere(api, tab, owner):
    assistant = Assistant.objects.create(name="Quiet", shows_details=False)
    play(api, reply(call("echo", value="zzsecret")), summaries=[reply("It was zzsecret.")])
    tab.ask(assistant=assistant.pk).do("summarize").shows(MARK).until("idle")
    owner.post(f"/c/{tab.id}/share/", {"is_public": "on"})
    last = Message.objects.get(kind="compaction").pk
    pages = [f"/c/{tab.id}/{rest}" for rest in ("", "export/markdown/", f"present/?message={last}")]
    pages += [Share.objects.get().get_absolute_url(), reverse("tooltrail:answer", args=[tab.id, last])]
    answers = [owner.get(page) for page in pages]
    assert [each.status_code for each in answers] == [200] * 5
    assert "zzsecret" not in json.dumps(tab.frames) + "".join(each.text for each in answers)
    assert not soup(owner.get("/search/?q=zzsecret").text).select("mark")


def test_read_result_reaches_what_a_limit_cut_but_no_other_branch_or_chat(api, open_tab, limit):
    limit(max_result_chars=1_000)
    api.will(reply(call("echo", "theirs", value="zzother")))
    open_tab().ask()
    tab = open_tab()
    api.will(reply(call("echo", "own", value="x" * 5_000 + "\nNeedle")))
    tab.ask().do("replace", call=ToolCall.objects.latest("pk").pk, text="Replaced").until("idle")
    api.will(reply(call("read_result", "a", tool_use_id="own"), call("read_result", "b", search="needle")))
    tab.ask()
    assert ("Replaced" in api.results["a"]["content"], "own" in api.results["b"]["content"]) == (True, False)

    api.will(
        reply(
            call("read_result", "a", tool_use_id="own", offset=5_000),
            call("read_result", "b", search="needle"),
            call("read_result", "c", tool_use_id="theirs"),
        )
    )
    tab.click("Previous version").ask()
    assert api.results["own"]["content"].endswith("read_result has the rest.]")
    assert ("Needle" in api.results["a"]["content"], "own: echo" in api.results["b"]["content"]) == (
        True,
        True,
    )
    assert (api.results["c"]["is_error"], "zzother" in json.dumps(api.messages)) == (True, False)


def test_one_that_is_asked_for_during_the_last_answer_follows_it(api, tab):
    gate = Gate()
    play(api, reply(text("Do", gate, "ne.")))
    tab.send().shows("Do").do("summarize")
    gate.open()
    tab.shows(MARK).until("idle")


def test_a_message_that_is_declined_after_its_compaction_is_left_out(api, tab):
    play(api, reply("Full.", usage={"input_tokens": 900_000, "output_tokens": 1}), declining())
    tab.ask("First").ask("zzdeclined").ask("Next")
    assert ("zzdeclined" in json.dumps(api.messages), "First" in json.dumps(api.messages)) == (False, True)


def test_a_compaction_that_the_api_refuses_keeps_its_words(api, tab):
    play(
        api, reply("Hi."), Refusal(400, message="messages.0.content.3.image.source: Could not process image")
    )
    tab.ask("First").do("summarize").shows(MARK).until("idle").ask("Second").ask("Third")
    assert "So far, so good." in opening(api)


def test_a_task_that_is_too_long_to_keep_whole_keeps_its_start(small, tab):
    play(small, *(bulky() for _ in range(3)))
    tab.ask("审计供应商。" * 700)
    assert "审计供应商。" * 100 in opening(small)
    assert "of 4,200 characters.]" in opening(small)


def test_an_imported_log_of_many_windows_goes_on(small, open_tab, owner):
    log = [
        {"role": role, "content": f"{n} {'word ' * 60}"} for n in range(300) for role in ("user", "assistant")
    ]
    play(small)
    open_tab(imported(owner, log).conversation.pk).ask("Go on").shows(MARK)
    assert "lines are left out here" in json.dumps(summary_requests(small)[-1])


def test_a_flat_history_keeps_the_earlier_summary_whole():
    earlier = HistoryMessage(0, "user", [text_block("A finding. " * 300)], is_compaction=True)
    sent = [earlier, HistoryMessage(1, "assistant", [text_block("Long. " * 9_000)])]
    (flat,) = compaction.summary_request(sent, 4_000, 100, free=None, flat_room=1_500).applied_to(sent)
    assert "A finding. " * 300 in flat.blocks[0]["text"]
    assert compaction.tokens_in(flat.blocks[:1]) < 1_600
