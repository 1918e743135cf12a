import hashlib
import json

import pytest
from django.db import OperationalError

from chatapp.claude.blocks import to_json
from chatapp.claude.failures import Cause, from_error
from chatapp.claude.history import LEFT_OUT
from chatapp.models import CatalogTool, Conversation, Ending, Message, ModelCall, Reason
from chatapp.render.transcript import notices
from chatapp.runs import lease, results
from tests.support.files import imported
from tests.support.replies import DROP, Gate, Refusal, call, error_event, reply, text, thinking, whole

FAULTS = {
    "rate_limit": Refusal(429),
    "overloaded": reply("Once", call("write", "x"), error_event(), ends=False),
    "server": Refusal(502),
    "connection": reply(text("Once", 0.01, DROP)),
    "cut_off": reply("Once", call("write", "x"), ends=False),
    "silence": reply(text("Once", Gate())),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_passing_fault_is_retried_with_nothing_doubled(api, tab, open_tab, marks, limit, cause):
    limit(stream_timeout=1)
    api.will(reply(call("echo", "a", value=1)), FAULTS[cause], reply("Once and for all."))
    tab.ask()
    assert tab.text.count("Once") == 1
    assert api.raw[1] == api.raw[2]
    assert list(ModelCall.objects.order_by("pk").values_list("failure", flat=True)) == ["", cause, ""]
    assert (tab.calls, marks.count("x")) == ({"a": "success"}, 0)
    assert open_tab(tab.id).shown == tab.shown


def test_retries_are_bounded_and_then_left_to_the_user(api, tab):
    api.will(*[reply("Half", error_event(), ends=False)] * 5)
    tab.ask().shows("The API is overloaded.")
    assert (len(api.requests), tab.text.count("Half")) == (5, 1)
    assert tab.click("Retry").until("idle").text == "HelloOK."
    assert api.raw[-1] == api.raw[0]


def test_retry_after_is_obeyed_and_counted_down(api, tab):
    api.will(Refusal(529, "overloaded_error", headers={"retry-after": "1"}))
    tab.send().shows("(1 of 4)")
    until = int(tab.page.select_one("[data-until]")["data-until"]) / 1000
    tab.until("idle")
    first, second = ModelCall.objects.order_by("pk")
    assert first.ended_at.timestamp() + 0.99 <= until <= second.started_at.timestamp() + 0.01


@pytest.mark.parametrize(
    ("refusal", "words"),
    [
        (Refusal(401, "authentication_error"), "Correct ANTHROPIC_API_KEY"),
        (Refusal(402, "billing_error"), "Add credit"),
        (Refusal(400, "invalid_request_error", "Your credit balance is too low"), "Add credit"),
        (Refusal(403, "permission_error"), "permissions"),
        (Refusal(400, "invalid_request_error", "This organization has been disabled."), "permissions"),
        (Refusal(405), "An admin can fix that"),
        (Refusal(404, "not_found_error"), "doesn't know the model claude-sonnet-5-6"),
        (Refusal(429, details={"error_code": "enforced_spend_limit_reached"}), "Add credit"),
        (Refusal(400, message="adaptive thinking is not supported on this model"), "not your message"),
        (Refusal(400, message="This model does not support the effort parameter."), "not your message"),
        (Refusal(400, message="'claude-x' does not support tool types: web_fetch_1."), "not your message"),
        (Refusal(400, message="Invalid API version: 2026-10-21"), "not your message"),
        (
            Refusal(400, message="messages.0.content.0.cache_control: Extra inputs are not"),
            "not your message",
        ),
        (Refusal(400, message="Words that nobody has seen yet"), "refused this request"),
        (Refusal(400, message="prompt is too long: 300000 tokens > 200000 maximum"), "too long"),
        (Refusal(400, message="tools.999.custom: Extra inputs are not permitted"), "a tool's definition"),
        (Refusal(429, "rate_limit_error", headers={"retry-after": "3600"}), "3600 s"),
    ],
)
def test_a_lasting_fault_says_what_to_do_and_loses_no_message(api, tab, refusal, words):
    api.will(refusal)
    tab.ask("First").shows(words).shows("Retry")
    assert len(api.requests) == 1
    tab.ask("Second")
    assert [message["content"][0]["text"] for message in api.messages] == ["First", "Second"]


def test_retry_uses_the_model_that_is_set_now(api, tab, settings):
    api.will(Refusal(404, "not_found_error"))
    tab.ask()
    settings.TOOLTRAIL_MODEL = "claude-opus-5-6"
    tab.click("Retry").until("idle")
    assert api.requests[-1]["model"] == "claude-opus-5-6"


def test_a_refused_signature_heals_itself_for_good(api, tab):
    api.default = lambda body: reply(thinking("Hm"), "Yes.")
    tab.ask().ask().ask()
    del api.signed[list(api.signed)[1]]
    tab.ask().ask()
    assert "messages.3.content.0" in api.invalid.pop()
    assert [len(message["content"]) for message in api.messages[1::2]] == [2, 1, 1, 2]
    assert not tab.page.select(".notice")


def refusing(word, message="Could not process it"):
    return lambda body: Refusal(400, "invalid_request_error", message) if word in str(body) else reply("OK.")


def test_a_named_message_never_blocks_the_next(api, tab, open_tab):
    api.default = refusing("poison", "messages.2.content.0: Could not process it")
    tab.ask("Fine").ask("poison").shows("Could not process it")
    assert tab.click("Retry").until("idle").ask("Next").ask("More").text.endswith("NextOK.MoreOK.")
    assert api.messages[1]["content"][0]["text"] == "OK."
    assert "poisonClaude no longer sees this message" in tab.text
    assert open_tab(tab.id).shown == tab.shown
    assert [to_json(each.rebuild()).encode() for each in ModelCall.objects.order_by("pk")] == api.raw


def said(api):
    return [message["content"][0]["text"] for message in api.messages]


def test_an_unexplained_refusal_leaves_nothing_out_and_is_not_asked_again(api, tab):
    tab.ask("One")
    api.default = lambda body: Refusal(400, message="Words that nobody has seen yet")
    tab.ask("Two").ask("Three").ask("Four")
    assert len(api.raw) == 4
    api.default = lambda body: reply("OK.")
    tab.click("Retry").until("idle").ask("Five")
    assert said(api) == ["One", "OK.", "Two", "Three", "Four", "OK.", "Five"]
    assert "no longer sees" not in tab.text


def test_a_message_named_only_in_the_details_is_left_out_at_once(api, tab):
    api.will(
        Refusal(400, details={"error_code": "media_processing_failed", "paths": ["messages.0.content.0"]})
    )
    tab.ask("poison").ask("Next")
    assert (said(api), len(api.raw)) == ([LEFT_OUT, "Next"], 2)


@pytest.mark.parametrize(
    "words", ["Your account's credit balance", "prompt is too long", "tools.0: thinking"]
)
@pytest.mark.parametrize(("status", "cause"), [(429, "rate_limit"), (500, "server"), (529, "overloaded")])
def test_no_retry_hangs_on_wording(status, cause, words):
    assert from_error(status, Refusal(status, message=words).body, {}).cause == cause
    assert from_error(200, Refusal(status, message=words).body, {}).cause == cause


def refusing_tools(*names, model="claude-sonnet-5-6"):
    def answer(body):
        for index, tool in enumerate(body["tools"]):
            if tool["name"] in names and body["model"] == model:
                path = f"The model returned the following errors: tools.{index}.custom.input_schema"
                return Refusal(400, message=f"{path}: JSON schema is invalid.")
        return reply("OK.")

    return answer


def test_a_tool_that_the_api_refuses_is_withheld_and_the_request_made_again(api, tab, boss, settings, server):
    api.default = refusing_tools("echo", "write")
    assert tab.ask().text == "HelloOK."
    assert [len(body["tools"]) - len(api.tools) for body in api.requests] == [2, 1, 0]
    assert "withheld from claude-sonnet-5-6" in boss.get("/admin/chatapp/catalogtool/?q=echo").text
    server.crash()
    tab.ask()
    assert (len(api.raw), "echo" in api.tools) == (4, False)
    settings.TOOLTRAIL_MODEL = "claude-opus-5-6"
    tab.ask()
    assert "echo" in api.tools


def test_an_error_that_every_tool_gets_withholds_none(api, tab, server):
    CatalogTool.objects.exclude(name__in=["echo", "fail", "get_weather"]).update(policy="off")
    api.default = lambda body: Refusal(400, message="tools.0.type: Field required")
    tab.ask().shows("a tool's definition")
    assert (len(api.raw), CatalogTool.objects.exclude(refusals={}).count()) == (3, 0)


def test_an_error_after_the_response_began_blames_no_message(api, tab):
    error = {"type": "invalid_request_error", "message": "Output blocked by content filtering policy"}
    api.will(Refusal(401), reply({"type": "error", "error": error}, ends=False))
    tab.ask("Innocent").ask("A poem").ask("Next")
    assert (said(api), len(api.raw)) == (["Innocent", "A poem", "Next"], 3)


def test_every_cause_is_a_reason_with_words():
    assert {Reason(cause) for cause in Cause} <= set(Reason)
    assert [reason for reason in Reason if notices.explain(Ending("failed", reason)) == reason] == []


def test_a_withheld_tool_returns_when_it_changes_or_an_admin_says_so(api, tab, boss, server):
    api.will(*[refusing_tools("echo", "write")] * 3)
    tab.ask()
    CatalogTool.objects.filter(name="echo").update(definition={"as": "it was before an edit"})
    server.crash()
    chosen = {"action": "offer_again", "_selected_action": CatalogTool.objects.get(name="write").pk}
    boss.post("/admin/chatapp/catalogtool/", chosen)
    tab.ask()
    assert {"echo", "write"} <= set(api.tools)


def test_a_refused_result_never_blocks_the_next_message(api, tab):
    api.will(reply(thinking("Hm"), call("repeat", "a", text="ab", times=3)))
    api.default = refusing("ababab", "messages.2.content.0: Could not process it")
    assert tab.ask().ask("Next").text.endswith("NextOK.")
    assert "Left out" in api.results["a"]["content"]
    assert "Claude doesn't see these results" in tab.text


def test_a_named_response_is_left_out(api, tab):
    api.will(reply(whole({"type": "poison"})))
    api.default = refusing("poison", "messages.1.content.0: unknown type")
    assert tab.ask().ask().ask().text.endswith("OK.")


@pytest.mark.parametrize("words", ["Could not process it", "prompt is too long"])
def test_editing_the_unanswered_message_gets_past_an_unexplained_refusal(api, tab, words):
    api.default = refusing("poison", words)
    tab.ask("Fine").ask("poison").shows("the message that went unanswered")
    unanswered = Message.objects.filter(kind="user").latest("pk")
    tab.act("edit", message=unanswered.pk, text="Better")
    tab.shows("BetterOK.")
    assert said(api) == ["Fine", "OK.", "Better"]


def test_a_summary_gets_past_an_earlier_response_that_is_refused_unexplained(api, tab):
    api.will(reply(whole({"type": "poison"})))
    api.default = refusing("poison")
    tab.ask().ask("Go on").click("Go on from a summary").shows("OK.").until("idle")
    assert api.messages[0]["content"][-1]["text"] == "Go on"


def test_a_request_stored_with_suspects_rebuilds_and_imports_and_passes_none_on(api, tab, owner, open_tab):
    api.default = lambda body: reply(thinking("Hm"), "OK.")
    tab.ask("One").ask("Two")
    api.will(Refusal(400))
    tab.ask("Three")
    probe = json.loads(api.raw[-1])  # As earlier versions sent it, to find the cause of a refusal.
    probe["messages"][2]["content"][0]["text"] = LEFT_OUT
    del probe["messages"][3]["content"][0]
    sent = to_json(probe).encode()
    stored = ModelCall.objects.latest("pk")
    stored.omissions |= {"suspects": [2], "async_refused_by": stored.model}
    stored.details = {"async_tools_suspected": True}
    stored.body_hash = hashlib.sha256(sent).hexdigest()
    stored.save()
    copy = imported(owner, owner.get(f"/c/{tab.id}/export/tooltrail/").content).conversation
    for each in stored, copy.model_calls.latest("pk"):
        assert owner.get(f"/model-calls/{each.pk}/request.json").content == sent
        open_tab(each.conversation_id).ask("Four")
        assert LEFT_OUT not in str(api.messages)


def test_a_failed_write_is_shown_and_the_result_survives_it(api, tab, monkeypatch, caplog):
    end, failures = results.end, [OperationalError("disk is full")]

    def flaky(*args):
        if failures:
            raise failures.pop()
        return end(*args)

    monkeypatch.setattr(results, "end", flaky)
    api.will(reply(call("echo", "a", value=1)))
    tab.ask().has_calls(a="success")
    assert any("can't be written" in frame.get("message", "") for frame in tab.frames)
    assert "disk is full" in caplog.text
    caplog.clear()


def test_a_write_that_keeps_failing_ends_the_run_with_retry(api, tab, monkeypatch, caplog):
    def refuse(*args, **options):
        raise OperationalError("disk is full")

    monkeypatch.setattr(lease, "RETRY_SECONDS", [0])
    with monkeypatch.context() as patch:
        patch.setattr(ModelCall, "save", refuse)
        tab.ask().shows("The database refused a write")
        patch.setattr(Conversation, "save", refuse)
        assert "wasn't saved" in tab.act("send", text="Unsaved")["message"]
    assert tab.click("Retry").until("idle").text == "HelloOK."
    caplog.clear()
