"""`tooltrail replay` puts recorded turns to today's prompt, and answers calls from the recording."""

import json
import shutil
import uuid
from pathlib import Path

import pytest

from chatapp.claude import demo
from chatapp.models import Assistant, CatalogTool, Profile, Spending, ToolCall, stored_files
from tests.support.files import encoded, imported, picture, upload
from tests.support.replies import DROP, Gate, Refusal, call, raw_call, reply, text, thinking, whole
from tests.support.sub_agents import delegating

VERSION_1 = Path(__file__).parents[1] / "exchange" / "version-1.json"


@pytest.fixture
def recorded(api, tab):
    api.will(reply(thinking("Hm"), call("echo", value=1), call("echo", value=2)), reply("Old answer."))
    return tab.ask("Count")


def results(api):
    return [block["content"] for block in api.messages[-1]["content"]]


def test_calls_in_another_order_get_their_own_results(api, recorded, replay, change_tool):
    change_tool("echo", function=lambda *_: pytest.fail("It ran"))
    spent = list(Spending.objects.values())
    api.will(reply(thinking("So"), call("echo", value=2.0), call("echo", value=1)), reply("New answer."))
    done = replay(recorded.id)
    assert (done.status, results(api)) == (0, ["2", "1"])
    assert api.messages[1]["content"][0]["thinking"] == "So"
    for words in "[1/1]", "Old answer.", "New answer.", "This replay used 20 tokens in, 10 out, $0.0":
        assert words in done.text
    assert list(Spending.objects.values()) == spent


@pytest.mark.parametrize(
    ("replies", "words"),
    [
        ([reply(call("echo", value=1), call("echo", value=3))], '+ echo {"value":3}'),
        ([reply(call("echo", value=True))], '+ echo {"value":true}'),
        ([reply(call("echo", value=1)), reply(call("echo", value=1))], '+ echo {"value":1}'),
        ([reply(call("echo", value=1)), reply("Enough.")], '- echo {"value":2}'),
        ([reply(raw_call("echo", '{"value":'))], '+ echo {"value":'),
        ([reply(call("write"))], "+ write {}"),
        ([reply(stop="refusal")], "declined"),
        ([reply()], "was empty"),
    ],
)
def test_what_differs(api, recorded, replay, replies, words):
    api.will(*replies)
    done = replay(recorded.id)
    assert (done.status, words in done.text, len(api.raw)) == (1, True, 2 + len(replies))


def test_a_repeated_call_gets_each_result_in_turn_and_skip_ignores_input(api, tab, replay, marks):
    marks.release("a", "b")
    api.will(reply(call("read", "a")), reply(call("read", "b")))
    tab.ask()
    api.will(reply(call("read"), call("read")))
    assert (replay(tab.id).status, results(api)) == (0, ["result of a", "result of b"])
    api.will(reply(call("read", key="other")))
    assert (replay(tab.id, "--skip", "read").status, results(api)) == (0, ["result of a"])


@pytest.mark.parametrize(
    "replies",
    [[Refusal(401)], [Refusal(404)], [Refusal(529)] * 5, [reply("Cut", stop="max_tokens")]],
    ids=["key", "model", "overloaded", "max_tokens"],
)
def test_a_failed_model_call_is_an_error(api, tab, replay, replies):
    tab.ask().ask()
    api.will(*replies)
    done = replay(tab.id)
    assert (done.status, "1 same, 0 different, 1 error" in done.text) == (2, True)


def test_passing_trouble_is_waited_out_and_its_cost_counted(api, tab, replay):
    tab.ask()
    api.will(Refusal(429), reply(text("Hal"), 0.05, DROP))
    done = replay(tab.id)
    assert (done.status, "rate_limit" in done.text, "used 20 tokens in" in done.text) == (0, True, True)


def test_todays_prompt_gets_the_recorded_history_and_instructions(api, tab, owner, replay, export):
    assistant = Assistant.objects.create(name="Support", system="Be brief.")
    Profile.objects.update_or_create(user=owner.user, defaults={"instructions": "Say arr."})
    api.will(reply(thinking("Hm"), "First."))
    tab.ask(assistant=assistant.pk, tools_off=["echo"]).ask(
        "More", assistant=assistant.pk, tools_off=["echo"]
    )
    assistant.earlier_prompts.create(system=assistant.system)
    Assistant.objects.update(system="Be kind.", model="claude-opus-5-6")
    for source in tab.id, export(tab):
        assert replay(source).status == 0
        assert (api.system[:8], "Say arr." in api.system, "echo" in api.tools) == ("Be kind.", True, False)
        assert api.messages[1]["content"] == [{"type": "text", "text": "First."}]
        assert api.requests[-1]["model"] == "claude-opus-5-6"
    replay(tab.id, "--assistant", "Default", "--model", "claude-haiku-5-5")
    assert (api.system[:14], api.requests[-1]["model"]) == ("You are Claude", "claude-haiku-5-5")
    assistant.earlier_prompts.all().delete()  # Now it is only some assistant with the same id.
    assert ("the recorded prompt" in replay(export(tab)).text, api.system[:9]) == (True, "Be brief.")


def test_files_come_from_the_export_and_a_missing_one_is_an_error(api, tab, owner, replay, export, settings):
    tab.ask(attachments=[upload(owner, tab.id, picture(), "a.png")["ticket"]])
    sent, file = api.messages, export(tab)
    shutil.rmtree(settings.MEDIA_ROOT / str(tab.id))
    assert (replay(file).status, api.messages, encoded(picture()) in json.dumps(sent)) == (0, sent, True)
    assert (replay(tab.id).status, stored_files.may_have_any(tab.id)) == (2, False)


def test_answers_and_denials_come_as_recorded(api, tab, replay, marks):
    asking = [call("ask_user", "q", question="Which?", choices=["Red"]), call("pay", "p")]
    api.will(reply(*asking))
    tab.send().until("waiting").click("Red").do("deny", call=ToolCall.objects.get(name="pay").pk).until(
        "idle"
    )
    given = results(api)
    api.will(reply(*asking))
    assert (replay(tab.id).status, results(api), marks.count("p")) == (0, given, 0)


def test_a_background_call_gets_the_result_that_its_turn_got(api, asleep, replay, marks):
    asleep.send("And?").shows("OK.")
    marks.release("a")
    asleep.has_calls(a="success").until("idle")
    api.will(reply(call("build", progress="3 of 9")))
    assert (replay(asleep.id).status, "wait" in api.tools, marks.count("a")) == (0, False, 1)
    assert ("Still running" in json.dumps(api.requests[-2]), api.results["a"]["content"]) == (
        True,
        "result of a",
    )


def test_a_wait_is_no_call_to_compare(async_api, tab, replay, marks):
    async_api.will(reply(call("build", "a")), reply(call("wait", "w")))
    tab.send().has_calls(w="running")
    marks.release("a")
    tab.until("idle")
    async_api.will(reply(call("build")))
    assert (replay(tab.id).status, results(async_api)) == (0, ["result of a"])


def test_anthropics_tools_never_run(api, tab, replay):
    CatalogTool.objects.filter(name="web_search").update(policy="allow")
    found = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
    api.will(
        reply(raw_call("web_search", "{}", id="srvtoolu_1", type="server_tool_use"), whole(found), "None.")
    )
    done = replay(tab.ask().ask().id)
    assert ("1 same, 0 different, 0 error, 1 skipped" in done.text, "web_search" in api.tools) == (
        True,
        False,
    )


def test_an_unfinished_turn_is_compared_as_far_as_it_goes(api, tab, replay):
    api.will(reply(text("Hal", Gate())))
    done = replay(tab.send().shows("Hal").stop().id)
    assert (done.status, "nothing to compare" in done.text) == (2, True)
    api.will(reply(call("pay")), reply(call("pay")))
    tab.send().until("waiting")
    assert (replay(tab.id).status, len(api.raw)) == (0, 3)


def test_a_released_export_is_replayed_on_its_shown_branch(api, replay):
    blocks = json.loads(VERSION_1.read_text("utf-8"))["messages"][2]["blocks"][2:]
    api.will(reply(*(call(block["name"], **block["input"]) for block in blocks)))
    assert (replay(VERSION_1).status, results(api)[0][0]["text"]) == (0, "2048")
    assert "1 same, 0 different, 0 error, 2 skipped" in replay(VERSION_1, "--tools-only").text


def test_an_imported_log(api, owner, replay):
    used = {"type": "tool_use", "id": "a", "name": "echo", "input": {"value": 1}}
    contents = ["Hi", [used], [{"type": "tool_result", "tool_use_id": "a", "content": "logged"}], "Done"]
    log = [{"role": ("user", "assistant")[n % 2], "content": each} for n, each in enumerate(contents)]
    conversation = imported(owner, log).conversation
    api.will(reply(call("echo", value=1)))
    assert (replay(conversation.pk).status, results(api)) == (0, ["logged"])
    assert replay(conversation.pk, "--tools-only").status == 2


def test_a_demo_is_replayed_by_the_script(api, tab, replay, monkeypatch):
    monkeypatch.setattr(demo, "SECONDS_PER_DELTA", 0)
    done = replay(tab.ask(demo=True).id)
    assert (done.status, "Replayed (the scripted demo model" in done.text, api.raw) == (0, True, [])


def test_recorded_text_cannot_steer_a_terminal(api, tab, replay):
    api.will(reply(call("echo", value="\x9b2J")), reply("\x1b]0;title\x07\u202e"))
    done = replay(tab.ask("\x1b[2J").id)
    assert all(line.isprintable() for line in done.text.split("\n"))
    assert r"\x1b]0;title\x07" in done.text


def test_bad_input_is_refused_before_anything_is_paid(api, recorded, replay, tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_text('{"format": "tooltrail"')
    for arguments, words in [
        ([uuid.uuid4()], "no conversation"),
        ([tmp_path / "absent"], "can't be read"),
        ([tmp_path], "can't be read"),
        ([tmp_path / "empty"], "is empty"),
        ([tmp_path / "cut"], "not valid JSON"),
        (["--assistant", "Nobody"], "only: Default"),
        (["--tools-only", "--model", "x"], "takes neither"),
    ]:
        done = replay(recorded.id, *arguments)
        assert (done.status, words in done.text, len(api.raw)) == (2, True, 2), done.text


def test_as_a_process_with_an_empty_data_folder(api, process):
    process.environment["DATABASE_URL"] = ""
    assert process.run("replay", VERSION_1).returncode == 1
    del process.environment["ANTHROPIC_API_KEY"]
    assert process.run("replay", VERSION_1, "--tools-only").returncode == 0
    done = process.run("replay", VERSION_1)
    assert (done.returncode, "no API key" in done.stderr) == (2, True)
    process.environment["TOOLTRAIL_MAX_STEPS"] = "many"
    done = process.run("replay", VERSION_1)
    assert (done.returncode, "TOOLTRAIL_MAX_STEPS" in done.stderr) == (2, True)


@pytest.mark.parametrize("is_a_file", [False, True])
def test_a_sub_agent_is_replayed_after_its_turn(api, tab, replay, export, is_a_file):
    assistant = Assistant.objects.create(name="Audit", sub_agent_model="claude-haiku-4-5")
    api.will(delegating(api, a=[reply(call("echo", value=1)), reply("Report.")]))
    tab.ask(assistant=assistant.pk)
    source = export(tab) if is_a_file else tab.id
    api.will(reply(call("delegate", "again", task="In other words")))
    api.will_answer("a", reply(call("echo", value=2)))
    done = replay(source)
    assert api.result("again")["content"] == "Report."
    assert (api.requests[-1]["model"], "delegate" in api.tools) == ("claude-haiku-4-5", False)
    assert done.status == 1
    for words in "turn 1, sub-agent 1", '+ echo {"value":2}', "1 same, 1 different":
        assert words in done.text
    assert "1 same, 0 different, 0 error, 1 skipped" in replay(source, "--tools-only").text


def test_todays_effort_is_tried_even_where_the_user_chose_one(api, tab, replay):
    assistant = Assistant.objects.create(name="A", effort="low")
    replay(tab.ask(assistant=assistant.pk, effort="max").id)
    assert [each["output_config"]["effort"] for each in api.requests] == ["max", "low"]
