import base64
import io
import json

import pytest
from django.core.management import CommandError, call_command

from chatapp.exchange.bundle import Unreadable
from chatapp.models import Conversation, ToolCall
from tests.support.files import encoded, imported, pdf, picture


def use(id_, **given):
    return {"type": "tool_use", "id": id_, "name": "write", "input": given}


def result(id_, content, **more):
    return {"type": "tool_result", "tool_use_id": id_, "content": content, **more}


def user(*content):
    return {"role": "user", "content": list(content)}


def assistant(*content):
    return {"role": "assistant", "content": list(content)}


MESSAGES = [
    {"role": "user", "content": "Thời tiết?\u2028"},
    assistant(
        {"type": "thinking", "thinking": "Hm", "signature": "theirs"},
        use("a", n=1),
        {**use("b"), "caller": None},
    ),
    user(result("b", "No", is_error=True), result("a", [{"type": "text", "text": '{"c": 18}'}])),
    assistant({"type": "text", "text": "Mild.", "citations": None}),
]
CONVERSE = [
    user({"text": "Thời tiết?\u2028"}, {"cachePoint": {"type": "default"}}),
    assistant(
        {"reasoningContent": {"reasoningText": {"text": "Hm", "signature": "theirs"}}},
        {"toolUse": {"toolUseId": "a", "name": "write", "input": {"n": 1}}},
        {"toolUse": {"toolUseId": "b", "name": "write", "input": {}}},
    ),
    user(
        {"toolResult": {"toolUseId": "b", "content": [{"text": "No"}], "status": "error"}},
        {"toolResult": {"toolUseId": "a", "content": [{"json": {"c": 18}}]}},
    ),
    assistant({"text": "Mild."}),
]
FORMS = {
    "list": json.dumps,
    "body": lambda log: json.dumps({"model": "m", "messages": log}, indent=2),
    "lines": lambda log: "\r\n\r\n".join(json.dumps(message, ensure_ascii=False) for message in log) + "\n",
    "exchange": lambda log: (
        json.dumps({"messages": log[:-1]}) + "\n" + json.dumps({"output": {"message": log[-1]}})
    ),
    "bom": lambda log: json.dumps(log, ensure_ascii=False).encode("utf-8-sig"),
    "utf16": lambda log: json.dumps(log, ensure_ascii=False).encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("log", [MESSAGES, CONVERSE], ids=["messages", "converse"])
def test_a_log_shows_as_a_paired_trace_and_can_be_continued(api, owner, open_tab, marks, log, form):
    bundle = imported(owner, FORMS[form](log))
    assert (bundle.repairs, bundle.conversation.title) == ([], "Thời tiết?")
    tab = open_tab(bundle.conversation.pk).has_calls(a="success", b="error").shows("Hm").ask()
    assert {id_: each["content"] for id_, each in api.results.items()} == {"a": '{"c": 18}', "b": "No"}
    assert set(ToolCall.objects.values_list("created_at", "started_at", "ended_at", "seconds")) == {
        (None,) * 4
    }
    assert not tab.page.select(".call rect")
    assert marks.count("a") == 0


@pytest.mark.parametrize(
    ("log", "results", "repair"),
    [
        (
            [assistant(use("a"))],
            {"a": "Error: The imported log has no result"},
            "[1]: The call a had no result",
        ),
        (
            [assistant(use("a")), user(result("a", "1")), assistant(use("a")), user(result("a", "2"))],
            {"a": "1", "a_2": "2"},
            "[3]: The id “a” was repeated",
        ),
        (
            [assistant(use("a")), assistant(use("a")), user(result("a", "2"))],
            {"a": "Error", "a_2": "2"},
            "no result",
        ),
        ([assistant(use("a.b:c")), user(result("a.b:c", ""))], {"a_b_c": '""'}, "not allowed"),
        ([assistant(use("a")), user("Wait", result("a", "1"))], {"a": "1"}, "was moved"),
        ([user(result("a", "1")), assistant(use("a"))], {"a": "1"}, "was moved"),
        ([assistant(use("a")), user(result("a", "1"), result("a", "2"))], {"a": "1"}, "has no call"),
        (
            [assistant({**use("a"), "input": [1]}), user(result("a", {"x": 1}))],
            {"a": '{"x": 1}'},
            "not an object",
        ),
        (
            [assistant(use("a")), user(result("a", "", status="error"), {"type": "odd"})],
            {"a": "Error"},
            "type odd",
        ),
        (
            [user({"type": "image", "source": {"type": "url", "url": "http://a.example"}})],
            {},
            "can't go to Claude",
        ),
        (
            [assistant(use("a")), user(result("a", [{"type": "image", "source": {"data": "AAAA"}}]))],
            {"a": "[Left out"},
            "can't go",
        ),
        (
            [
                assistant(
                    {**use("m"), "type": "mcp_tool_use"}, {"type": "mcp_tool_result", "tool_use_id": "m"}
                )
            ],
            {},
            "type mcp_tool_use",
        ),
        ([{"role": "system", "content": "Be brief"}], {}, "system prompt"),
        ([user(result("a", "Started", status="running"))], {}, "has no call"),
        (
            [assistant(use("a")), user(result("a", "1")), user(result("a", "Going", status="running"))],
            {"a": "1"},
            "has no call",
        ),
        (
            [
                assistant(use("a"), use("a")),
                user(result("a", "Started", status="running"), result("a", "2")),
                user(result("a", "1")),
            ],
            {"a": "1", "a_2": "2"},
            "in the background",
        ),
    ],
)
def test_what_is_broken_is_repaired_and_reported(api, owner, open_tab, log, results, repair):
    bundle = imported(owner, [user("Hi"), *log])
    assert repair in "\n".join(bundle.repairs)
    open_tab(bundle.conversation.pk).ask()
    assert {id_: each["content"][: len(results[id_])] for id_, each in api.results.items()} == results


def running(id_):
    return result(id_, "Started", status="running")


WAIT = {**use("w"), "name": "wait"}


@pytest.mark.parametrize("form", FORMS)
def test_a_background_call_is_paired_with_its_final_result(api, owner, open_tab, form):
    log = [
        user("Hi"),
        assistant(use("a"), use("b"), use("c")),
        user(running("a"), running("b"), result("c", "3", status="completed")),
        assistant(WAIT),
        user(result("w", "Ready"), result("a", "1", status="completed"), running("b"), "And b?"),
        assistant("Not yet."),
        user(result("b", "No", status="failed")),
        assistant("It failed."),
    ]
    bundle = imported(owner, FORMS[form](log))
    assert [repair.split(": ")[1] for repair in bundle.repairs] == [
        f"The call {id_} ran in the background. Its final result now comes right after it." for id_ in "ab"
    ]
    open_tab(bundle.conversation.pk).has_calls(a="success", b="error", c="success", w="success").ask()
    assert api.messages[2]["content"] == [
        result("a", "1", is_error=False),
        result("b", "No", is_error=True),
        result("c", "3", is_error=False),
    ]
    texts = [block.get("text") for message in api.messages[4:-1] for block in message["content"]]
    assert texts == [None, "And b?", "Not yet.", "It failed."]
    assert all(message.blocks for message in bundle.messages)


@pytest.mark.parametrize(
    "log",
    [
        [assistant(use("a")), user(running("a"))],
        [assistant(use("a")), user(running("a")), assistant("Soon."), user(running("a"))],
        [user(running("a")), assistant(use("a"))],
    ],
)
def test_a_call_that_never_stopped_running_is_interrupted(api, owner, open_tab, log):
    bundle = imported(owner, [user("Hi"), *log])
    assert ["a was still running" in repair for repair in bundle.repairs] == [True]
    open_tab(bundle.conversation.pk).has_calls(a="interrupted").ask()
    assert api.results["a"]["is_error"]
    assert "Started" not in json.dumps(api.messages)


def test_files_in_a_log_are_stored_apart_and_made_to_fit(api, owner, open_tab):
    image = {"image": {"format": "png", "source": {"bytes": encoded(picture((9000, 90)))}}}
    document = {"document": {"format": "pdf", "name": "Report", "source": {"bytes": encoded(pdf())}}}
    bundle = imported(owner, [user(document), assistant(use("a")), user(result("a", [image]))])
    tab = open_tab(bundle.conversation.pk).ask()
    assert api.messages[0]["content"][0]["source"]["data"] == encoded(pdf())
    assert owner.get(tab.row("a").img["src"]).content == base64.b64decode(
        api.results["a"]["content"][0]["source"]["data"]
    )
    assert all(len(json.dumps(message.blocks)) < 500 for message in bundle.conversation.messages.all())


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ("", "The file is empty"),
        ("[]", "holds no messages"),
        (
            '{"role": "user", "content": "Hi"}\n{"role": "user",, }',
            "line 2, column 17: This is not valid JSON",
        ),
        (b'[\n"caf\xe9"]', "line 2: This is not UTF-8"),
        ('{"hello": 1}', "Expected a message"),
        ("[" * 101 + "]" * 101, "nested over 100 deep"),
        ("[" * 100_000, "nested over 100 deep"),
        ([user("Hi"), {"role": "robot", "content": ""}], r"\[1\].role: It must be"),
        ([user("Hi"), {"role": "tool", "content": ""}], "OpenAI"),
        (
            {"messages": [user({"type": "text", "text": 3})]},
            r"messages\[0\].content\[0\].text: It must be text",
        ),
        (json.dumps([user("Fine")]) + "\n" + json.dumps([user(3)]), r"line 2, \[0\].content\[0\]: A block"),
        ({"format": "tooltrail", "version": 2}, "format version 2"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_an_unreadable_file_names_the_place_and_stores_nothing(owner, content, error):
    with pytest.raises(Unreadable, match=error):
        imported(owner, content)
    assert not Conversation.objects.exists()


def test_the_commands_print_ids_repairs_and_errors(owner, tmp_path, capsys, limit):
    file = tmp_path / "log.jsonl"
    file.write_text("\n".join(json.dumps({"messages": [user(n), assistant(use("a"))]}) for n in "12"))
    call_command("import", file, user="owner")
    printed = capsys.readouterr()
    assert [Conversation.objects.get(pk=id_).title for id_ in printed.out.split()] == ["1", "2"]
    assert "line 2, messages[1]: The call a had no result" in printed.err
    call_command("export", printed.out.split()[0], "--format=messages", stdout=(output := io.StringIO()))
    assert len(json.loads(output.getvalue())["messages"]) == 3
    limit(max_import_bytes=10)
    with pytest.raises(CommandError, match="TOOLTRAIL_MAX_IMPORT_BYTES"):
        call_command("import", file, user="owner")
