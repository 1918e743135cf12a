import copy
import json
from pathlib import Path

import botocore.session
import pytest
from botocore.validate import ParamValidator
from hypothesis import given, settings
from hypothesis import strategies as st

from chatapp.exchange.bundle import Unreadable
from chatapp.exchange.exporting import export
from chatapp.models import Conversation, ToolCall
from chatapp.render import markdown, transcript
from chatapp.render.viewer import ADMIN
from tests.support import rules
from tests.support.files import encoded, imported, pdf, picture
from tests.support.replies import Refusal, call, raw_call, reply, thinking, whole
from tests.support.tab import soup

CONVERSE = botocore.session.get_session().get_service_model("bedrock-runtime").operation_model("Converse")
WORDS = st.text(min_size=1, max_size=8)
VALUES = st.recursive(
    st.none() | st.integers() | WORDS, lambda inner: st.dictionaries(WORDS, inner, max_size=2)
)
STEPS = st.tuples(
    st.sampled_from(["ask", "calls", "fail", "regenerate", "edit", "rerun", "replace", "back"]), VALUES
)


def exported(id_, format="tooltrail"):
    text = export(Conversation.objects.get(pk=id_), format, ADMIN)
    return text if format == "markdown" else json.loads(text)


def words_shown(id_):
    items = transcript.still(Conversation.objects.get(pk=id_).branch(), ADMIN).items
    return soup("".join(part for parts in items.values() for part in parts)).get_text()


@pytest.fixture
def rich(api, owner, open_tab):
    """A conversation with a file of each kind, thinking, a server call, an error, a retry and a branch."""
    sources = {"image": picture(), "document": pdf()}
    files = [
        {"type": kind, "source": {"type": "base64", "data": encoded(data)}} for kind, data in sources.items()
    ]
    tab = open_tab(imported(owner, [{"role": "user", "content": files}]).conversation.pk)
    search = raw_call("web_search", "{}", id="srv", type="server_tool_use")
    found = whole({"type": "web_search_tool_result", "tool_use_id": "srv", "content": []})
    calls = call("echo", "a" * 80, value="```\n# Not a heading"), call("fail", "b", message="Boom")
    api.will(Refusal(529), reply(thinking("Hm"), search, found, *calls))
    return tab.ask("<b>Look</b>").click("Run again").until("idle")


@pytest.mark.slow
def test_export_then_import_is_the_identity(api, owner, open_tab, limit):
    limit(max_sends_per_minute=1000, max_retries=0)

    @settings(max_examples=12)
    @given(st.lists(STEPS, min_size=2, max_size=5))
    def check(steps):
        tab = open_tab()
        for step, value in [("calls", None), *steps]:
            if step == "calls":
                api.will(reply(thinking(repr(value)), call("echo", value=value), call("fail", message="No")))
            elif step == "fail":
                api.will(Refusal(500))
            wanted = {"regenerate": "[data-action=regenerate]", "back": "[data-action=switch]"}
            button = tab.page.select_one(wanted.get(step, f"[data-edit={step}]"))
            if button is None:
                tab.ask(f"Say {value}")
                continue
            data = {key[5:]: each for key, each in button.attrs.items() if key.startswith("data-")}
            tab.do(data.get("edit") or data["action"], text=json.dumps({"value": value}), **data).until(
                "idle"
            )
        tab.close()
        document = exported(tab.id)
        copied = imported(owner, document).conversation
        assert exported(copied.pk) == document
        assert words_shown(copied.pk) == words_shown(tab.id)

    check()


def test_a_copy_keeps_its_files_and_requests_and_can_go_on(api, rich, owner, open_tab):
    copied = imported(owner, exported(rich.id)).conversation
    Conversation.objects.get(pk=rich.id).delete()
    assert [each.rebuild() for each in copied.model_calls.order_by("pk")] == api.requests
    open_tab(copied.pk).ask()
    assert api.messages[2]["content"][0]["type"] == "thinking"


def test_a_version_1_file_still_opens_whole(owner):
    document = json.loads((Path(__file__).parent / "version-1.json").read_text(encoding="utf-8"))
    again = exported(imported(owner, document).conversation.pk)
    assert {each.pop("is_estimated") for each in again["model_calls"]} == {False}
    assert not any(
        each.pop(name) for each in again["messages"] for name in ("notice", "assistant", "new_assistant")
    )
    assert not any(
        each.pop(name)
        for each in again["tool_calls"]
        for name in ("ahead_until", "answers", "background_at", "is_async", "is_question", "outputs")
    )
    assert not any(each.pop("ended_late") or each.pop("is_delegated") for each in again["tool_calls"])
    assert not any(each.pop("sources") for each in again["tool_calls"])
    assert again == document


def test_importing_an_unfinished_run_runs_nothing(api, tab, owner, open_tab, marks):
    api.will(reply(call("write", "a"), call("pay", "b")))
    tab.send().has_calls(a="running").send("Waiting")
    bundle = imported(owner, exported(tab.id))
    assert "unfinished" in bundle.repairs[0]
    open_tab(bundle.conversation.pk).has_calls(a="interrupted", b="denied").ask()
    assert marks.count("a") == 1


def test_a_damaged_export_is_refused_with_its_place(rich, owner):
    whole_document = exported(rich.id)
    damages = {
        "messages.1.parent": lambda d: d["messages"][1].update(parent=5),
        "messages.1.blocks.0": lambda d: d["messages"][1]["blocks"][0].pop("text"),
        "messages.0.blocks.0": lambda d: d["messages"][0]["blocks"][0]["source"].update(
            hash="../../secret-key"
        ),
        r"messages.\d: Its calls and results": lambda d: d["results"].pop(),
        "tool_calls.1": lambda d: d["tool_calls"][1].update(state="queued"),
        "runs.0.options": lambda d: d["runs"][0]["options"].update(extra=1),
    }
    for place, damage in damages.items():
        damage(document := copy.deepcopy(whole_document))
        with pytest.raises(Unreadable, match=f"^{place}"):
            imported(owner, document)
    assert Conversation.objects.count() == 1


def test_messages_is_a_request_that_the_api_accepts(rich):
    body = exported(rich.id, "messages")
    assert [message["role"] for message in body["messages"]] == ["user", "assistant"] * 2
    body["messages"][1]["content"].pop(0)  # Its signature is over the two messages that were joined.
    rules.check({**body, "messages": body["messages"][:-1]}, {})


def test_botocore_accepts_converse_and_it_imports_again(rich, owner):
    body = exported(rich.id, "converse")
    report = ParamValidator().validate(body, CONVERSE.input_shape)
    assert not report.has_errors(), report.generate_report()
    calls = imported(owner, body).conversation.tool_calls.order_by("pk")
    assert [(len(each.tool_use_id), each.state) for each in calls] == [(64, "success"), (1, "error")]


@pytest.mark.parametrize(
    ("model", "model_id"),
    [
        ("claude-sonnet-5-6", "global.anthropic.claude-sonnet-5-6"),
        ("anthropic.claude-opus-5-6", "global.anthropic.claude-opus-5-6"),
        ("claude-haiku-4-5", "global.anthropic.claude-haiku-4-5-20251001-v1:0"),
        ("claude-opus-4-5-20251101", "global.anthropic.claude-opus-4-5-20251101-v1:0"),
        ("claude-sonnet-4-5@20250929", "global.anthropic.claude-sonnet-4-5-20250929-v1:0"),
        ("eu.anthropic.claude-sonnet-4-6", None),
        ("anthropic.claude-opus-4-1-20250805-v1:0", None),
        ("anthropic.claude-opus-4-6-v1", None),
        ("arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc", None),
    ],
)
def test_converse_names_the_model_as_bedrock_does(owner, settings, model, model_id):
    settings.TOOLTRAIL_MODEL = model
    conversation = imported(owner, [{"role": "user", "content": "Hi"}]).conversation
    assert exported(conversation.pk, "converse")["modelId"] == (model_id or model)


def test_markdown_keeps_a_tools_text_as_text(rich):
    page = soup("".join(markdown.render(exported(rich.id, "markdown"))))
    assert "Not a heading" not in [heading.text for heading in page.select("h1")]
    assert "```\n# Not a heading\n" in [code.text for code in page.select("pre")]


def test_the_page_exports_no_traceback(rich, owner):
    assert "Traceback" in ToolCall.objects.filter(state="error").first().traceback
    response = owner.get(f"/c/{rich.id}/export/tooltrail/")
    assert response["Content-Disposition"].startswith("attachment")
    assert "Traceback" not in response.text
