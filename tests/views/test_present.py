"""What Present shows and says of each kind of turn."""

from datetime import timedelta

import pytest
from django.db.models import F

from chatapp.folders import ROOT
from chatapp.models import Assistant, CatalogTool, Message, ModelCall, Share, ToolCall
from tests.support.files import attach, imported, picture
from tests.support.present import Presented, presented
from tests.support.replies import Gate, Refusal, call, raw_call, reply, text, thinking, whole
from tests.support.tab import eventually, soup

SECRET = "zzsecret"


def two_reads(api, tab, marks, first, second):
    api.will(reply("Both.", call("read", "a"), call("read", "b")), reply("Done."))
    tab.send("Read two").has_calls(a="running", b="running")
    eventually(lambda: marks.count("a") and marks.count("b"))
    marks.release(first)
    tab.has_calls(**{first: "success"})
    marks.release(second)
    return tab.until("idle")


@pytest.mark.parametrize(("first", "second"), ["ab", "ba"])
def test_parallel_calls_take_five_steps(api, tab, owner, marks, first, second):
    shown = presented(owner, two_reads(api, tab, marks, first, second).id)
    _question, asks, run, results, answer = shown.steps
    assert (shown.titles, shown.all("h1")) == (["In parallel"], ["Read two"])
    assert asks == "Claude asks for 2 calls in one response, each with an id of its own."
    assert run.startswith("Side by side, 2 calls")
    assert ("out of order" in results) == (first == "b")
    assert answer == "Claude answers, and asks for no further call."
    assert shown.all(".line")[2:6] == [
        *("tool_use a read", "tool_use b read"),
        *("tool_result a result of a", "tool_result b result of b"),
    ]
    assert (len(api.requests), marks.count("a")) == (2, 1)


def test_an_id_has_the_colour_that_it_has_in_the_chat(api, tab, owner):
    api.will(reply("Hm", call("echo", "a", value=1)))
    (hue,) = [each for each in tab.ask().row("a")["class"] if each.startswith("hue-")]
    assert [hue in each["class"] for each in presented(owner, tab.id).page.select("[data-call]")] == [
        True
    ] * 3


def test_the_latest_turn_with_calls_is_shown_unless_a_message_is_named(api, tab, owner):
    api.will(reply("One."), reply(call("echo", value=1)))
    shown = presented(owner, tab.ask("First").ask("Second").ask("Third").id)
    assert (shown.all("h1"), shown.all(".earlier")) == (["Second"], ["1 earlier turn"])
    before, after = (Presented(owner, f"/c/{tab.id}/present/{a['href']}") for a in shown.page.select("nav a"))
    assert (before.all("h1"), after.all("h1")) == (["First"], ["Third"])
    assert after.steps[1:] == ["Claude answers without calling a tool."]
    assert presented(owner, tab.id, message=Message.objects.earliest("pk").pk).message == before.message


def test_a_message_that_is_not_this_conversations_is_not_found(tab, open_tab, owner):
    tab.ask()
    open_tab().ask(SECRET)
    foreign = Message.objects.latest("pk").pk
    for message in foreign, "x", -1, "9" * 5000:
        assert owner.get(f"/c/{tab.id}/present/", {"message": message}).status_code == 404
    assert SECRET not in presented(owner, tab.id, beside=foreign).html


def test_a_long_wait_for_a_person_takes_no_room_on_the_axis(api, tab, owner):
    api.will(reply(call("pay", "a"), call("echo", value=1)))
    tab.send().until("waiting")
    assert presented(owner, tab.id).steps[-1] == "The turn is waiting for a person, because of pay."
    hour = timedelta(hours=1)
    ModelCall.objects.update(
        **{name: F(name) - hour for name in ("started_at", "first_token_at", "ended_at")}
    )
    ToolCall.objects.update(created_at=F("created_at") - hour)
    shown = presented(owner, tab.click("Approve").until("idle").id)
    assert shown.steps[2] == "A person approves pay, which has waited until then."
    assert shown.length < hour.total_seconds() / 10
    assert shown.all(".of-cut")[0].startswith("Left out: 60:")


def test_a_denial_and_an_error(api, tab, owner):
    api.will(reply(call("pay", "a"), call("fail", "b", message="No"), call("echo", "c", value=1)))
    shown = presented(owner, tab.send().until("waiting").click("Deny").until("idle").id)
    assert shown.steps[2] == "A person denies pay, so an error takes the place of a result."
    assert shown.steps[4].endswith("2 are errors.")
    assert shown.all(".outcome")[1:3] == ["denied", "error"]


def test_a_question(api, tab, owner):
    api.will(reply(call("ask_user", question="Where?", choices=["Huế"])))
    shown = presented(owner, tab.send().until("waiting").click("Huế").until("idle").id)
    assert shown.steps[2] == "A person answers ask_user, and that answer is the result."
    assert len(shown.steps) == 5


def test_a_retry_belongs_only_to_its_own_version(api, tab, owner):
    api.will(Refusal(529), reply("At last."))
    first = presented(owner, tab.ask().id)
    assert first.steps[1] == "After 1 attempt with no usable response, the request is made again."
    assert len(first.page.select(".span.failed")) == 1
    discarded = Message.objects.get(state="discarded")
    assert presented(owner, tab.id, message=discarded.pk).message == first.message
    tab.do("regenerate", message=first.message).until("idle")
    assert not presented(owner, tab.id, beside=0).page.select(".span.failed")


def test_an_attempt_that_was_logged_late_still_comes_first(api, tab, owner):
    api.will(Refusal(529), reply("At last."))
    before = presented(owner, tab.ask().id).steps
    ModelCall.objects.exclude(failure="").update(id=F("id") + 100)
    assert presented(owner, tab.id).steps == before


def test_a_running_turn_and_a_stopped_one(api, tab, owner):
    api.will(reply(call("fetch", "a")))
    running = presented(owner, tab.send().has_calls(a="running").id)
    assert running.steps[-1] == "There is no result yet from fetch."
    assert running.page.select_one("#versions")["data-run-state"] == "running"
    *_, results, ending = presented(owner, tab.stop().id).steps
    assert (results.endswith("has no answer to it."), ending) == (True, "The run is stopped here.")


def test_a_call_that_was_cut_short_is_not_in_the_history(api, tab, owner):
    api.will(reply("So", raw_call("echo", '{"val', gate := Gate(), id="a")))
    tab.send().has_calls(a="streaming")
    gate.wait_until_reached()
    assert presented(owner, tab.id).steps[-1] == "Claude is still writing."
    shown = presented(owner, tab.stop().id)
    assert shown.steps[1].startswith("The response is cut short")
    assert shown.all(".line") == ["text Hello", "text So"]


def test_results_whose_request_failed_are_not_said_to_have_gone_back(api, tab, owner):
    api.will(reply(call("echo", value=1)), Refusal(402))
    *_, results, ending = presented(owner, tab.ask().id).steps
    assert ("no answer" in results, "out of credit" in ending) == (True, True)


def test_a_background_call_and_its_late_result(api, asleep, owner, marks):
    assert "goes on in the background" in presented(owner, asleep.id).steps[2]
    marks.release("a")
    shown = presented(owner, asleep.until("idle").id)
    assert shown.steps[4].startswith("The final result of build comes late")
    assert (shown.all(".status"), len(shown.page.select("[data-call]"))) == (["running ·", "completed ·"], 4)


def test_a_late_result_may_come_in_a_later_turn(api, asleep, owner, marks):
    api.will(reply("Meanwhile."))
    asleep.send("And this?").shows("Meanwhile.")
    marks.release("a")
    asleep.until("idle")
    shown = presented(owner, asleep.id, message=Message.objects.latest("pk").pk)
    assert (shown.all("h1"), shown.all(".block .id")) == (["And this?"], ["a"])


@pytest.mark.parametrize(
    ("frame", "fields", "said"),
    [
        ("rerun", {}, "Later, a person asks for echo to be run again."),
        ("rerun", {"text": '{"value": 2}'}, "A person edits the input of echo"),
        ("replace", {"text": "Mine"}, "A person writes the result of echo by hand."),
    ],
)
def test_a_changed_call_makes_a_version(api, tab, owner, frame, fields, said):
    api.will(reply(call("echo", value=1)))
    tab.ask().do(frame, call=ToolCall.objects.get().pk, **fields).until("idle")
    shown = presented(owner, tab.id)
    assert shown.steps[2].startswith(said)
    assert shown.steps[-1].startswith("“Version 2” takes")


def test_an_edited_question_is_compared_only_by_choice(tab, owner):
    first = presented(owner, tab.ask(SECRET).id).message
    tab.do("edit", message=Message.objects.earliest("pk").pk, text="Better").until("idle")
    assert presented(owner, tab.id).all("#beside option")[1] == "Version 1 · another wording"
    assert not presented(owner, tab.id).all(".aside")
    assert presented(owner, tab.id, beside=first).all(".aside") == [f"“{SECRET}”"]


def test_a_server_tool_has_a_lane_but_no_bar(api, tab, owner):
    CatalogTool.objects.filter(name="web_search").update(policy="allow")
    use = raw_call("web_search", '{"query": "q"}', id="srvtoolu_1", type="server_tool_use")
    found = whole({"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []})
    api.will(reply(use, found, text("None.")))
    shown = presented(owner, tab.ask().id)
    assert shown.steps[1:] == ["Claude uses web_search, which Anthropic runs on its own servers."]
    assert (shown.all(".remark"), shown.all(".lane[data-call] .span")) == (["run by Anthropic"], [])


def test_an_imported_log_has_steps_but_no_times(owner):
    uses = [{"type": "tool_use", "id": id_, "name": "look", "input": {}} for id_ in "ab"]
    results = [{"type": "tool_result", "tool_use_id": id_, "content": "Seen"} for id_ in "ab"]
    said = zip(["user", "assistant"] * 2, ["Look", uses, results, "Done"], strict=True)
    log = [{"role": role, "content": content} for role, content in said]
    shown = presented(owner, imported(owner, log).conversation.pk)
    assert (shown.titles, shown.length, shown.all(".span")) == (["Asked together"], 0, [])
    assert (len(shown.steps), shown.steps[2]) == (5, "Each of 2 calls ends with a result of its own.")


def test_files_are_named_and_text_stays_text(api, tab, owner):
    api.will(reply(call("draw"), call("echo", value="<img src=x>" * 9_000)))
    tab.ask("<b>Hi</b>", attachments=attach(owner, tab, picture()))
    html = owner.get(f"/c/{tab.id}/present/").text
    assert (soup(html).select("img, h1 b"), len(html) < 50_000) == ([], True)
    assert presented(owner, tab.id).all(".line")[:2] == ["image file", "text <b>Hi</b>"]
    assert '"toolUseId"' in soup(html).select("pre.in-converse")[1].text


def test_a_hidden_trace_shows_only_names_and_states(api, tab, owner, client):
    api.will(reply(thinking(SECRET), call("echo", value=SECRET), call("fail", message=SECRET)))
    tab.ask(assistant=Assistant.objects.create(name="Discreet", shows_details=False).pk)
    owner.post(f"/c/{tab.id}/share/", {"public": "on"})
    for shown in presented(owner, tab.id), Presented(client, f"/s/{Share.objects.get().token}/present/"):
        assert (SECRET in shown.html, shown.length, shown.all(".span, pre")) == (False, 0, [])
        assert (shown.all(".outcome"), len(shown.steps)) == (["", "success", "error"], 5)


def test_a_link_presents_only_the_branch_that_was_shared(api, tab, owner, client):
    api.will(reply(call("echo", value=SECRET)), reply("Old"), reply(*[call("echo", value=n) for n in (1, 2)]))
    abandoned = presented(owner, tab.ask().id).message
    tab.do("regenerate", message=abandoned).until("idle")
    owner.post(f"/c/{tab.id}/share/", {"public": "on"})
    tab.ask(SECRET)
    url = soup(client.get(Share.objects.get().get_absolute_url()).text).select_one("a[href$='present/']")[
        "href"
    ]
    for reader in client, owner:
        shown = Presented(reader, url, beside=abandoned)
        assert [word for word in (SECRET, str(tab.id), "Version", "<form") if word in shown.html] == []
    for message in abandoned, Message.objects.latest("pk").pk:
        assert client.get(url, {"message": message}).status_code == 404


@pytest.mark.parametrize(
    ("replies", "last"),
    [
        ([reply()], "Claude's reply was empty."),
        ([reply("No", stop="refusal")], "Claude declined to answer."),
        ([reply(call("echo", value=1), stop="max_tokens")], "The response was cut off"),
        ([reply(raw_call("echo", "{oops"))], "Claude answers, and asks for no further call."),
        ([Refusal(401)], "The API key was not accepted."),
    ],
)
def test_unusual_responses(api, tab, owner, replies, last):
    api.will(*replies)
    steps = presented(owner, tab.ask().id).steps
    assert steps[-1].startswith(last)


def test_every_message_of_an_export_can_be_presented(owner):
    conversation = imported(owner, (ROOT / "tests/exchange/version-1.json").read_text()).conversation
    for message in conversation.messages.filter(state="done"):
        shown = presented(owner, conversation.pk, message=message.pk)
        ends = [float(end) for end in shown.page.select_one("#versions")["data-step-ends"].split()]
        assert (ends, ends[-1]) == (sorted(ends), shown.length)


def test_a_log_may_begin_with_a_response(owner):
    log = [{"role": "assistant", "content": "Welcome"}]
    shown = presented(owner, imported(owner, log).conversation.pk)
    assert shown.all(".line")[-1] == "text Welcome"
