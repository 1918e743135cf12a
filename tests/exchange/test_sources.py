"""Logs that other programs wrote."""

import io
import json

import pytest

from chatapp.exchange.bundle import Unreadable
from chatapp.exchange.importing import import_file
from chatapp.models import Conversation
from tests.support.files import encoded, imported, picture, zipped


def lines(*records):
    return "\n".join(map(json.dumps, records))


def all_imported(client, text):
    return import_file(io.BytesIO(text.encode()), client.user)


def text(words):
    return {"type": "text", "text": words}


def use(id_, name="look"):
    return {"type": "tool_use", "id": id_, "name": name, "input": {}}


def result(id_, content):
    return {"type": "tool_result", "tool_use_id": id_, "content": content}


def said(role, *content):
    return {"role": role, "content": list(content)}


def outline(bundle):
    """The current branch: for each message, its texts, its calls' names and its results."""
    return [
        [b.get("name") or b.get("content") or b.get("text") or b["type"] for b in message.sent_blocks]
        for message in Conversation.objects.get(pk=bundle.conversation.pk).branch().messages()
    ]


def line(uuid, parent, role, *content, id=None, **more):
    message = {"id": id, **said(role, *content)}
    return {"type": role, "uuid": uuid, "parentUuid": parent, "sessionId": "s", "message": message, **more}


def test_claude_code_joins_a_split_response_and_finds_results_off_the_main_line(api, owner, open_tab):
    bundle = imported(
        owner,
        lines(
            {"type": "summary", "summary": "Birds", "leafUuid": "7"},
            {"type": "summary", "summary": "Of another file", "leafUuid": "x"},
            line("1", None, "user", text("Count")),
            line("2", "1", "assistant", text("Looking"), id="m"),
            line("3", "2", "assistant", use("a", "gulls"), id="m"),
            line("4", "3", "user", result("a", "3")),
            {"type": "progress", "uuid": "p", "parentUuid": "3"},
            line("5", "p", "assistant", use("b", "terns"), id="m"),
            line("6", "5", "user", result("b", "4")),
            line("6", "5", "user", result("b", "4")),
            line("7", "4", "assistant", text("Seven"), id="n"),
        ),
    )
    assert outline(bundle) == [["Count"], ["Looking", "gulls", "terns"], ["3", "4"], ["Seven"]]
    assert bundle.conversation.title == "Birds"
    assert bundle.repairs == ["Records that are not messages were left out: progress (1)."]
    open_tab(bundle.conversation.pk).has_calls(a="success", b="success").ask()


def test_a_rewind_is_a_branch_and_compaction_is_not(owner, open_tab):
    bundle = imported(
        owner,
        lines(
            line("1", None, "user", text("One")),
            line("2", "1", "assistant", text("A")),
            {"type": "system", "subtype": "turn_duration", "uuid": "t", "parentUuid": "2"},
            line("3", "t", "user", text("Regretted")),
            line("4", "3", "assistant", text("B")),
            line("5", "t", "user", text("Two")),
            line("6", "5", "assistant", text("C")),
            {"type": "system", "uuid": "c", "parentUuid": None, "logicalParentUuid": "6", "sessionId": "s"},
            line("7", "c", "user", text("So far"), isCompactSummary=True),
            line("8", "lost", "user", text("Three")),
        ),
    )
    assert outline(bundle) == [["One"], ["A"], ["Two"], ["C"], ["So far"], ["Three"]]
    tab = open_tab(bundle.conversation.pk)
    tab.do("switch", message=tab.page.select_one("[data-action=switch]")["data-message"]).shows("Regretted")


def test_what_claude_code_added_is_shown_and_not_sent(api, owner, open_tab):
    queued = {"type": "queued_command", "prompt": "Hurry"}
    bundle = imported(
        owner,
        lines(
            line("1", None, "user", text("Caveat"), isMeta=True),
            line("2", "1", "user", text("<command-name>/model</command-name>")),
            line("3", "2", "user", text("Count")),
            line("4", "3", "assistant", text("Overloaded"), isApiErrorMessage=True),
            {"type": "attachment", "uuid": "5", "parentUuid": "4", "attachment": queued},
        ),
    )
    assert bundle.conversation.title == "Count"
    assert "Claude Code added itself" in bundle.repairs[0]
    open_tab(bundle.conversation.pk).shows("Caveat").shows("Overloaded").ask("Go")
    assert [message["content"][0]["text"] for message in api.messages][1:] == ["Count", "Hurry", "Go"]


def test_each_subagent_is_a_conversation_of_its_own(owner):
    main, first, second = all_imported(
        owner,
        lines(
            line("1", None, "user", text("Count")),
            line("2", "1", "assistant", use("a", "Task")),
            line("x1", None, "user", text("Gulls"), isSidechain=True),
            line("y1", None, "user", text("Terns"), isSidechain=True),
            line("x2", "x1", "assistant", text("3"), isSidechain=True),
            line("y2", "y1", "assistant", text("4"), isSidechain=True),
            line("3", "2", "user", result("a", "7")),
        ),
    )
    assert outline(main) == [["Count"], ["Task"], ["7"]]
    assert (outline(first), outline(second)) == ([["Gulls"], ["3"]], [["Terns"], ["4"]])
    assert "subagent" in first.repairs[0]


def test_a_web_sessions_lines_need_no_parents(owner):
    records = [{"type": role, "message": said(role, text(role))} for role in ("user", "assistant")]
    assert outline(imported(owner, {"loglines": records})) == [["user"], ["assistant"]]


def test_strands_messages_are_put_in_order_and_redactions_hold(owner):
    records = [{"message": said("user", {"text": str(n)}), "message_id": n} for n in (0, "10", 2)]
    records[2]["redact_message"] = said("user", {"text": "Hidden"})
    bundle = imported(owner, "".join(json.dumps(record, indent=2) for record in records))
    assert outline(bundle) == [["0"], ["Hidden"], ["10"]]
    assert "Message 2 was redacted" in bundle.repairs[0]


def test_a_strands_snapshot_keeps_its_files(owner):
    source = {"bytes": {"__bytes_encoded__": True, "data": encoded(picture())}}
    data = {"messages": [said("user", {"image": {"format": "png", "source": source}})]}
    assert [file.data for file in imported(owner, {"scope": "agent", "data": data}).files] == [picture()]


def chat(sender, *content, **more):
    return {"sender": sender, "text": "A summary of the content", "content": list(content), **more}


def test_claude_ai_calls_without_ids_are_paired_by_name(api, owner, open_tab):
    files = {
        "attachments": [{"file_name": "list.txt", "extracted_content": "✓ tea"}],
        "files": [{"file_name": "list.txt"}, {"file_name": "photo.png"}],
    }
    answer = chat(
        "assistant",
        *(use(None, "search"), use(None, "Mail:read")),
        {**result(None, [text("No mail")]), "name": "Mail:read"},
        {**result(None, [{"type": "knowledge", "title": "Tea"}]), "name": "search"},
        {**text("Done"), "citations": [{"url": "https://example.com", "start_index": 0}]},
    )
    bundle = imported(
        owner, [{"name": "Errands", "chat_messages": [chat("human", text("Go"), **files), answer]}]
    )
    assert outline(bundle) == [
        ["document", "Go"],
        ["search", "Mail_read"],
        ['[{"type": "knowledge", "title": "Tea"}]', "No mail"],
        ["Done"],
    ]
    open_tab(bundle.conversation.pk).shows("photo.png").shows("example.com").ask()
    assert api.messages[0]["content"][0]["source"]["data"] == "✓ tea"
    assert bundle.conversation.title == "Errands"
    assert "(photo.png): This file can't go to Claude" in bundle.repairs[0]


def test_a_claude_ai_export_keeps_branches_and_skips_empty_chats(owner):
    messages = [
        {"uuid": "1", "sender": "human", "text": "Hi"},
        chat("assistant", text("First"), uuid="2", parent_message_uuid="1"),
        chat("assistant", text("Second"), uuid="3", parent_message_uuid="1"),
    ]
    export = [{"chat_messages": each} for each in ([], messages, messages[:1])]
    branched, short = all_imported(owner, json.dumps(export))
    assert (outline(branched), outline(short)) == ([["Hi"], ["Second"]], [["Hi"]])
    assert branched.conversation.messages.count() == 3
    assert branched.repairs == ["Conversations with no messages were left out: 1."]


ASKED = {"messages": [said("user", {**text("Count"), "cache_control": {"type": "ephemeral"}})]}
CALLED = said("assistant", {"type": "thinking", "thinking": "Hm"}, {**use("a"), "caller": None})
ANSWERED = {
    "messages": [
        {"role": "user", "content": "Count"},
        said("assistant", use("a")),
        said("user", result("a", "7")),
    ]
}
EXCHANGES = [(ASKED, CALLED), (ANSWERED, said("assistant", text("Seven")))]
WHOLE = [["Count"], ["look"], ["7"], ["Seven"]]
LOGGERS = {
    "a line each": lambda request, response: [request, response],
    "retried": lambda request, response: [request, {"type": "error", "error": {}}, request, response],
    "pairs": lambda request, response: [{"request": request, "response": response}],
    "beside": lambda request, response: [{**request, "response": response}],
    "http": lambda request, response: [
        {"request": {"body": json.dumps(request)}, "response": {"body": json.dumps(response)}}
    ],
    "bedrock": lambda request, response: [
        {"input": {"inputBodyJson": request}, "output": {"outputBodyJson": {"output": {"message": response}}}}
    ],
}


@pytest.mark.parametrize("write", [lambda records: lines(*records), json.dumps], ids=["lines", "list"])
@pytest.mark.parametrize("logger", LOGGERS)
def test_a_request_log_is_one_conversation(owner, logger, write):
    bundle = imported(owner, write([record for each in EXCHANGES for record in LOGGERS[logger](*each)]))
    assert (outline(bundle), bundle.repairs) == (WHOLE, [])


def test_conversations_that_share_a_log_are_told_apart(owner):
    other = {"messages": [said("user", text("Other"))]}, said("assistant", text("Fine"))
    first, second = all_imported(owner, lines(*EXCHANGES[0], *other, *EXCHANGES[1]))
    assert (outline(first), outline(second)) == (WHOLE, [["Other"], ["Fine"]])


def test_a_response_that_cant_be_read_is_shown_unless_a_later_request_has_it(owner):
    bundle = imported(owner, lines(*({"request": r, "response": "event: ping"} for r in (ASKED, ANSWERED))))
    assert outline(bundle) == [*WHOLE[:3], []]
    assert bundle.repairs == ["line 2: A block of type unread_response is shown, but not sent."]


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (zipped("conversations.json"), "Unpack it"),
        ([{"mapping": {}, "current_node": None}], "ChatGPT"),
        ([{"chat_messages": []}], "holds no messages"),
        ([{"chat_messages": [{"text": "Hi"}]}], r"\[0\], chat_messages\[0\]: A message must have"),
        (lines(line("1", None, "user", "Hi"), line("2", "1", "user", 3)), r"line 2, message.content\[0\]"),
    ],
    ids=["zip", "chatgpt", "empty", "sender", "block"],
)
def test_a_log_that_cant_be_read_names_the_cause(owner, content, error):
    with pytest.raises(Unreadable, match=error):
        imported(owner, content)


def test_a_request_log_with_a_background_call_is_one_conversation_of_ordinary_pairs(api, owner, open_tab):
    messages = [
        said("user", text("Look.")),
        said("assistant", use("a")),
        said("user", {**result("a", "Started"), "status": "running"}),
        said("assistant", text("Soon.")),
        said("user", {**result("a", "Found"), "status": "completed"}),
        said("assistant", text("Here.")),
    ]
    log = [{"request": {"messages": messages[:n]}, "response": messages[n]} for n in (1, 3, 5)]
    [bundle] = all_imported(owner, lines(*log))
    assert outline(bundle) == [["Look."], ["look"], ["Found"], ["Soon."], ["Here."]]
    assert ["a ran in the background" in repair for repair in bundle.repairs] == [True]
    open_tab(bundle.conversation.pk).has_calls(a="success").ask()
    assert api.results["a"]["content"] == "Found"
