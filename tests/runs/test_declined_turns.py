"""Claude goes on declining a history that holds a turn which it declined, so a new message goes without."""

import pytest

from chatapp.claude import history
from chatapp.claude.blocks import HistoryMessage, result_block, text_block
from chatapp.models import Message, ModelCall, Run
from tests.support.files import imported
from tests.support.replies import DECLINED, Refusal, call, declining, reply, thinking

MARK = "because it declined to answer"


def test_a_new_message_goes_without_the_declined_one_which_is_marked(api, tab, open_tab, owner):
    api.default = lambda body: reply(thinking("Hm"), "OK.")
    tab.ask("Fine").ask(DECLINED)
    assert MARK not in tab.text
    tab.ask("What is 2+2?").ask("And 3+3?")
    assert list(Run.objects.order_by("pk").values_list("reason", flat=True)) == ["", "refusal", "", ""]
    assert (DECLINED in str(api.messages), api.messages[1]["content"][0]["type"]) == (False, "thinking")
    assert [DECLINED in "".join(parts) for _id, parts in tab.shown if MARK in "".join(parts)] == [True]
    assert open_tab(tab.id).shown == tab.shown
    calls = ModelCall.objects.order_by("pk")
    assert [owner.get(f"/model-calls/{each.pk}/request.json").content for each in calls] == api.raw


@pytest.mark.parametrize(
    ("details", "said"),
    [
        ({"explanation": "It could do harm.", "recommended_model": "claude-x"}, " It could do harm."),
        ({"explanation": None, "category": "general_harms"}, ""),
    ],
)
def test_the_notice_has_words_and_no_codes(api, tab, details, said):
    api.will(declining(**details))
    assert tab.ask().page.select_one(".notice").text == f"Claude declined to answer.{said}"


@pytest.mark.parametrize(("category", "is_billed"), [("cyber", False), (None, False), ("bio", True)])
def test_a_refusal_before_any_output_costs_what_the_api_bills(api, tab, category, is_billed):
    api.will(declining(category=category))
    tab.ask()
    assert (ModelCall.objects.get().cost > 0) == is_billed


def test_a_retry_that_fails_doesnt_bring_the_declined_turn_back(api, tab):
    api.will(declining(), Refusal(402))
    tab.ask("Something harmful").click("Retry").until("idle").ask("What is 2+2?").shows("OK.")
    assert "harmful" not in str(api.messages)


def test_edit_is_offered_and_retry_sends_the_same(api, tab):
    tab.ask("Fine").ask(DECLINED).click("Retry").until("idle")
    assert api.requests[1]["messages"] == api.requests[2]["messages"]
    (button,) = (each for each in tab.page.select("[data-edit]") if "Edit your message" in each.text)
    assert Message.objects.get(pk=button["data-message"]).text == DECLINED
    tab.do("edit", message=button["data-message"], text="Reworded").until("idle")
    assert [each["content"][0]["text"] for each in api.messages] == ["Fine", "OK.", "Reworded"]


def test_claude_still_knows_which_tools_ran_in_the_declined_turn(api, tab):
    api.will(reply(thinking("Hm"), "Looking.", call("echo", "a", value=DECLINED), call("missing", "b")))
    tab.ask("Look it up").ask("What is 2+2?").shows("only which tools it called")
    assert tab.text.endswith("OK.")
    assert [(each["name"], each["input"]) for each in api.messages[1]["content"]] == [
        ("echo", {}),
        ("missing", {}),
    ]
    assert [each["is_error"] for each in api.results.values()] == [False, True]
    assert "Look it up" not in str(api.messages)


def test_a_background_call_of_the_declined_turn_still_ends(async_api, tab, marks):
    async_api.will(reply(thinking("Hm"), call("build", "a")), declining())
    tab.send("Build it").shows("declined").send("What is 2+2?").shows("OK.")
    marks.release("a")
    tab.until("idle")
    assert async_api.statuses == [("a", "running"), ("a", "completed")]
    assert "Build it" not in str(async_api.messages)


def test_a_message_that_went_unanswered_before_it_goes_too(api, tab):
    api.workspace_id = "wrkspc_01Ours"
    tab.ask(DECLINED)
    api.workspace_id = None
    tab.ask("Hello?").ask("What is 2+2?")
    assert (tab.text.count(MARK), tab.text.endswith("OK.")) == (2, True)


def test_it_stays_out_after_a_failure_an_import_and_in_a_summary(api, tab, owner, open_tab):
    tab.ask(DECLINED)
    api.will(Refusal(402))
    tab.ask("One").ask("Two")
    file = owner.get(f"/c/{tab.id}/export/tooltrail/").json()
    copy = open_tab(imported(owner, file).conversation.pk).ask("Three")
    assert (copy.text.count("OK."), MARK in copy.text) == (2, True)
    assert copy.do("summarize").shows("from a summary").until("idle").ask("Four").text.endswith("FourOK.")


_SAID, _CALL = [text_block("Hi")], [{"type": "tool_use", "id": "a", "name": "echo", "input": {}}]
_RESULT = [result_block("a", "1", is_error=False)]
_MESSAGES = {
    "user": ("user", _SAID),
    "summary": ("user", _SAID),
    "answer": ("assistant", _SAID),
    "refusal": ("assistant", []),
    "call": ("assistant", _CALL),
    "result": ("user", _RESULT),
    "paused": ("assistant", [{**_CALL[0], "type": "server_tool_use"}]),
}


@pytest.mark.parametrize(
    ("branch", "declined"),
    [
        ("user answer user call result call result", [2, 3, 4, 5, 6]),
        ("user answer user paused paused", [2, 3, 4]),
        ("user refusal user refusal user", [0, 2, 4]),
        ("user call result user", [2, 3]),
        ("user call result answer result", [4]),  # A late result woke Claude.
        ("summary user", [1]),
    ],
)
def test_the_declined_turn_reaches_back_to_what_claude_last_answered(branch, declined):
    asked = [
        HistoryMessage(depth, *_MESSAGES[kind], is_summary=kind == "summary")
        for depth, kind in enumerate(branch.split())
    ]
    assert history.Omissions().without_declined_turn(asked, len(asked)).declined == declined
