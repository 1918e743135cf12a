from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from chatapp.models import Message
from chatapp.render.transcript.turns import Turn
from chatapp.render.viewer import Viewer
from tests.support.replies import Refusal, call, error_event, reply, text, thinking
from tests.support.tab import soup


def at(seconds):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)


def request(start, end, run_start=0, failure=""):
    return SimpleNamespace(
        run_started_at=at(run_start), started_at=at(start), ended_at=end and at(end), failure=failure
    )


@pytest.mark.parametrize(
    ("calls", "elapsed"),
    [
        ([request(0, 1), request(5, 7)], "7.0 s"),
        ([request(0, 1, failure="overloaded"), request(3, 4)], "4.0 s"),
        ([request(0, 1, failure="billing"), request(3600, 3602)], "3.0 s"),
        ([request(0, 1), request(3603, 3604, run_start=3600)], "5.0 s"),
        ([request(0, None), request(50, 52)], "2.0 s"),
        ([], ""),
    ],
    ids=["tools", "a retry", "Retry an hour later", "Run again", "a crash", "an import"],
)
def test_elapsed_time(calls, elapsed):
    assert Turn([], calls).elapsed == elapsed


def folded(tab):
    return [each["data-tool-use-id"] for each in tab.page.select("[hidden] [data-tool-use-id]")]


def test_earlier_steps_fold_while_the_run_goes_on_and_still_count_errors(tab, api, marks, open_tab):
    report = "A finding. " * 40
    api.will(
        reply(thinking("Hm"), "Let me look.", call("fail", "a", message="No")),
        reply(report, call("echo", "b", value=1)),
        reply(call("read", "c")),
    )
    tab.send().has_calls(c="running")
    assert folded(tab) == ["a", "b"]
    marks.release("c")
    tab.until("idle")
    assert folded(tab) == ["a", "b"]
    line = [each.text.strip() for each in tab.page.select(".steps :is(b, .names, .errors)")]
    assert line == ["2 earlier steps", "fail, echo", "1 error"]
    assert [each.text for each in tab.page.select("p[hidden]")] == ["Let me look."]
    assert report.strip() in [each.text for each in tab.page.select("p:not([hidden])")]
    assert open_tab(tab.id).shown == tab.shown


def test_a_turn_that_failed_keeps_its_last_step_in_view(tab, api, open_tab):
    api.will(reply(call("echo", "a", value=1)), reply(call("echo", "b", value=2)), Refusal(401))
    assert folded(tab.ask()) == ["a"]
    assert folded(tab.click("Retry").until("idle")) == ["a"]
    assert open_tab(tab.id).shown == tab.shown


def test_a_question_and_a_picture_stay_in_view(tab, api):
    asks = call("ask_user", "q", question="Which?", choices=["This"])
    api.will(reply(asks), reply(call("draw", "d")), reply(call("echo", "e", value=1)))
    tab.send().until("waiting").click("This").until("idle")
    assert folded(tab) == ["d"]
    assert len(tab.page.select(".output:not([hidden]) img")) == 1


def test_the_admin_reads_every_step(tab, api, boss):
    api.will(reply(call("echo", "a", value=1)), reply(call("echo", "b", value=2)))
    page = soup(boss.get(f"/admin/chatapp/conversation/{tab.ask().id}/change/").text)
    assert (len(page.select("[data-tool-use-id]")), page.select("[data-step-of]")) == (2, [])


def test_a_lone_call_has_no_bar_and_a_closed_row_has_a_line_of_its_result(tab, api):
    pair = call("echo", "b", value="One\nTwo"), call("draw", "c", count=2)
    api.will(reply(call("echo", "a", value={"on_time": 0.71})), reply(*pair))
    tab.ask()
    rows = [tab.row(each) for each in "abc"]
    assert [len(each.select("rect")) for each in rows] == [0, 1, 1]
    assert [each.select_one("summary .outcome").text for each in rows] == [
        "on_time: 0.71",
        "One Two",
        "2 images",
    ]
    assert rows[0].select_one(".state").text == "success"


def test_folded_thinking_shows_its_last_line_and_streams_only_its_end(tab, api):
    steps = [step for n in range(40) for step in (f"{'Thought. ' * 200}\nLine {n}", 0.02)]
    api.will(reply(thinking(*steps), text("Done.")))
    assert tab.ask().page.select_one(".thinking > .last-line").text == "Line 39"
    assert tab.bytes < 3 * 40 * 1800


def test_the_header_says_how_full_the_shown_branch_is(tab, api, owner):
    def context():
        live = [frame["context"] for frame in tab.frames if frame.get("context") is not None][-1]
        assert soup(owner.get(f"/c/{tab.id}/").text).select_one("#context").text == live
        return live

    cached = {"input_tokens": 1_000, "cache_read_input_tokens": 55_000, "output_tokens": 4_000}
    api.will(reply("A", usage=cached), Refusal(401), reply("B"))
    tab.ask()
    assert context() == "Context 6%"
    tab.ask()
    assert context() == "Context 6%"
    tab.do("regenerate", message=tab.page.select_one("[data-action=regenerate]")["data-message"]).until(
        "idle"
    )
    assert context() == "Context <1%"
    tab.click("Previous version")
    assert context() == "Context 6%"


def test_each_version_is_charged_for_its_own_attempts(tab, api):
    costly = {"input_tokens": 1_000_000, "output_tokens": 1}
    api.will(reply("First"), reply("Cut", error_event(), usage=costly), reply("Second"))
    before = tab.ask().page.select_one(".turn summary").text
    tab.click("Regenerate").shows("Second").until("idle")
    assert "2 model calls · $2.00" in " ".join(tab.page.text.split())
    assert tab.click("Previous version").page.select_one(".turn summary").text == before


def test_the_copied_answer_leaves_out_only_narration():
    def response(*blocks):
        blocks = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
        return Message(kind="assistant", blocks=blocks)

    ours, search, found = (
        {"type": "tool_use"},
        {"type": "server_tool_use"},
        {"type": "web_search_tool_result"},
    )
    long = "A finding. " * 40 + "End."
    turn = Turn([response(long, ours), response("I'll search.", search, found, "# Title\n\nIt is ", "42.")])
    assert turn.answer(Viewer()) == f"{long}\n\n# Title\n\nIt is 42."
    assert Turn([response("I'll pay.", ours)]).answer(Viewer()) == "I'll pay."


def test_the_context_figure_survives_a_reload_in_a_long_turn(tab, api, owner):
    api.will(*(reply(call("echo", value=n)) for n in range(11)))
    api.will(reply(call("pay"), usage={"input_tokens": 600_000, "output_tokens": 1}))
    tab.send().until("waiting")
    assert soup(owner.get(f"/c/{tab.id}/").text).select_one("#context").text == "Context 60%"


def test_no_template_adds_white_space_where_the_page_would_show_it(tab, api):
    api.will(reply(thinking(" One\n  two "), call("pay", "a", to=" Me\n")))
    tab.send("First\n  second").until("waiting")
    shown = [each.text for each in tab.page.select(".said, .thinking details > div, dd:not(.corrected)")]
    assert shown == ["First\n  second", " One\n  two ", " Me\n"]
