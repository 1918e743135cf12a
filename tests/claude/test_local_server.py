"""The other tests are only as good as the local server is strict."""

import base64
import io
import sys

import anthropic
import pytest
from PIL import Image
from pypdf import PdfWriter

from tests.support import rules
from tests.support.replies import reply, thinking

TEXT = {"type": "text", "text": "Hi"}
CALL = {"type": "tool_use", "id": "a", "name": "echo", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "1"}
TOOL = {"name": "echo", "input_schema": {"type": "object"}}
WAIT = {"type": "wait_20261101", "name": "wait", "max_wait_seconds": 600}
WAIT_CALL = {**CALL, "id": "w", "name": "wait"}
WAITED = {**RESULT, "tool_use_id": "w"}
RUNNING = {**RESULT, "status": "running"}
LATE = {**RESULT, "content": "Done", "status": "completed"}
OPENED = ["Hi", [CALL], [RUNNING]]
ENDED = [*OPENED, "Started.", [LATE]]


def history(*contents):
    return [{"role": ("user", "assistant")[n % 2], "content": content} for n, content in enumerate(contents)]


def file_block(kind, media_type, write):
    data = io.BytesIO()
    write(data)
    source = {"type": "base64", "media_type": media_type, "data": base64.b64encode(data.getvalue()).decode()}
    return {"type": kind, "source": source}


def image(width, kind="png"):
    return file_block("image", f"image/{kind}", lambda file: Image.new("L", (width, 1)).save(file, kind))


def pdf(pages):
    writer = PdfWriter()
    for _ in range(pages):
        writer.add_blank_page(9, 9)
    return file_block("document", "application/pdf", writer.write)


def test_a_valid_history_is_accepted():
    assert (
        rules.check({"messages": history([image(8000), pdf(1)], [CALL], [RESULT, TEXT]), "tools": [TOOL]}, {})
        is None
    )


@pytest.mark.parametrize(
    ("contents", "why"),
    [
        (["Hi", [CALL], "Hi"], "exactly one"),
        (["Hi", [CALL], [RESULT, RESULT]], "exactly one"),
        ([[RESULT]], "exactly one"),
        (["Hi", [CALL], [TEXT, RESULT]], "must come first"),
        (["Hi", [CALL], [RESULT], [CALL], [RESULT]], "unique"),
        (["Hi", [{**CALL, "id": "a.b"}], [{**RESULT, "tool_use_id": "a.b"}]], "bad pattern"),
        (["Hi", [{**CALL, "input": []}], [RESULT]], "must be an object"),
        (["Hi", [CALL], [{**RESULT, "content": "", "is_error": True}]], "only text"),
        (["Hi", [CALL], [{**RESULT, "content": [image(1)], "is_error": True}]], "only text"),
        (["Hi", [CALL], [{**RESULT, "name": "echo"}]], "Extra inputs"),
        (["\n"], "blank"),
        (["Hi", [], "Hi"], "non-empty"),
        (["Hi", [{**CALL, "type": "server_tool_use"}], "Hi"], "has no result"),
        (["Hi", [TEXT, {"type": "thinking", "thinking": "", "signature": "s"}], "Hi"], "end in thinking"),
        (["Hi", [{"type": "thinking", "thinking": "Hm", "signature": ""}, TEXT], "Hi"], "signature"),
        (["Hi", "Prefill"], "prefill"),
        (["\ud83d"], "surrogate"),
        ([[image(1, "bmp")]], "Could not process"),
        ([[image(8001)]], "dimensions"),
        ([[image(2001)] * 21], "dimensions"),
        ([[pdf(601)]], "600 PDF pages"),
    ],
)
def test_each_kind_of_bad_history_is_refused(contents, why):
    with pytest.raises(rules.Invalid, match=why):
        rules.check({"messages": history(*contents)}, {})


@pytest.mark.parametrize(
    "fields",
    [
        {"tools": [TOOL, TOOL]},
        {"tools": [{**TOOL, "name": "a.b"}]},
        {"tools": [{**TOOL, "input_schema": {"type": "array"}}]},
        {"tools": [{**TOOL, "input_schema": {"type": "object", "anyOf": []}}]},
        {"tools": [{**TOOL, "input_schema": {"type": "object", "properties": {"$top": {}}}}]},
        {"tools": [{**TOOL, "input_schema": {"type": "object", "properties": {"a": {"items": [{}]}}}}]},
        {"system": [{**TEXT, "cache_control": {"type": "ephemeral"}}] * 5},
        {"model": "claude-haiku-4-5", "thinking": {"type": "adaptive"}},
        {"temperature": 1},
        {"thinking": {"type": "disabled"}},
        {"tool_choice": {"type": "any"}},
    ],
)
def test_bad_tools_and_parameters_are_refused(fields):
    with pytest.raises(rules.Invalid):
        rules.check({"messages": history("Hi"), **fields}, {})


def check_async(contents, then=(), tools=(TOOL, WAIT), is_supported=True):
    """`then` is user messages that follow the last of `contents` directly."""
    messages = [*history(*contents), *({"role": "user", "content": content} for content in then)]
    rules.check({"messages": messages, "tools": list(tools)}, {}, is_supported)


@pytest.mark.parametrize(
    ("contents", "then"),
    [
        (OPENED, []),
        (OPENED, ["Hi"]),
        (OPENED, [[LATE], "Hi"]),
        (ENDED, []),
        ([*OPENED, "Started.", "Hi", "Hello.", [LATE, TEXT]], []),
        ([*OPENED, [WAIT_CALL], [WAITED, LATE]], ["Hi"]),
        ([*OPENED, [WAIT_CALL], [WAITED]], [[LATE]]),
        ([*OPENED, "Started.", [RUNNING], "Still going.", [{**LATE, "status": "failed"}]], []),
        ([*OPENED, "Started.", [{**RESULT, "is_error": True}]], []),
        (["Hi", [WAIT_CALL], [WAITED]], []),
        (["Hi", [{**CALL, "caller": {"type": "direct"}}], [{**RUNNING, "content": []}]], []),
    ],
)
def test_a_valid_async_history_is_accepted(contents, then):
    check_async(contents, then)


@pytest.mark.parametrize(
    ("contents", "then", "why"),
    [
        (["Hi", [CALL], [{**RESULT, "status": "success"}]], [], "status: Input should be"),
        (["Hi", [CALL], [{**RUNNING, "is_error": False}]], [], "cannot be sent together"),
        (["Hi", [CALL], "Hi"], [[RUNNING]], "exactly one"),
        ([*OPENED, [WAIT_CALL], [LATE]], [], "exactly one"),
        (["Hi", [CALL], [RUNNING, LATE]], [], "exactly one"),
        (["Hi", [CALL], [RESULT], "Done.", [LATE]], [], "only while it is running"),
        ([*ENDED, "Done.", [LATE]], [], "only while it is running"),
        ([*ENDED, "Done.", [RUNNING]], [], "only while it is running"),
        ([*OPENED, "Started.", [RESULT], "Done.", [LATE]], [], "only while it is running"),
        ([*OPENED, "Started.", [LATE, LATE]], [], "exactly one"),
        ([*OPENED, [LATE], "Hi"], [], "only a user message"),
        ([*OPENED, [WAIT_CALL], [LATE, WAITED]], [], "late ones last"),
        ([*OPENED, "Started.", [TEXT, LATE]], [], "must come first"),
        ([*OPENED, "Started.", "Hi"], [[LATE]], "must come first"),
        (OPENED, ["Hi", [LATE]], "must come first"),
        ([*OPENED, "Started.", [{**LATE, "content": ""}]], [], "must have content"),
        ([*OPENED, "Started.", [{**RESULT, "content": []}]], [], "must have content"),
        ([*OPENED, "Started.", [{**LATE, "status": "failed", "content": [image(1)]}]], [], "only text"),
        (["Hi", [WAIT_CALL], [{**WAITED, "status": "running"}]], [], "custom tool"),
        (["Hi", [{**CALL, "caller": {"type": "code_execution_20260120"}}], [RUNNING]], [], "direct call"),
    ],
)
def test_each_kind_of_bad_async_history_is_refused(contents, then, why):
    with pytest.raises(rules.Invalid, match=why):
        check_async(contents, then)


@pytest.mark.parametrize("contents", [OPENED, [*ENDED, "Done.", "Thanks."]], ids=["open", "ended"])
@pytest.mark.parametrize(("tools", "why"), [([TOOL], "wait_20261101"), ([WAIT], "custom tool")])
def test_an_async_history_needs_the_wait_tool_and_its_own_for_good(contents, tools, why):
    with pytest.raises(rules.Invalid, match=why):
        check_async(contents, tools=tools)


@pytest.mark.parametrize(
    ("tools", "why"),
    [
        ([{**WAIT, "type": "wait"}], "type"),
        ([{**WAIT, "name": "pause"}], "name"),
        ([{**WAIT, "description": "Wait."}], "Extra inputs"),
        ([{**WAIT, "max_wait_seconds": 0}], "positive integer"),
        ([{**WAIT, "max_wait_seconds": 1.5}], "positive integer"),
        ([WAIT, {**TOOL, "name": "wait"}], "unique"),
    ],
)
def test_a_bad_wait_tool_is_refused(tools, why):
    with pytest.raises(rules.Invalid, match=why):
        check_async(["Hi"], tools=tools)


@pytest.mark.parametrize(
    ("contents", "tools"), [(["Hi"], [WAIT]), (OPENED, [TOOL]), (["Hi", [CALL], [LATE]], [TOOL])]
)
def test_a_model_without_support_refuses_all_that_is_async(contents, tools):
    with pytest.raises(rules.Invalid, match="does not support async tools"):
        check_async(contents, tools=tools, is_supported=False)


def test_a_folded_history_needs_no_support_and_may_keep_its_wait_calls():
    check_async(["Hi", [CALL], [RESULT], [WAIT_CALL], [WAITED]], tools=[TOOL], is_supported=False)


def test_only_a_listed_model_has_async_tools_and_never_on_a_cloud(api):
    client = anthropic.Anthropic(max_retries=0)
    cloud = client.with_options(base_url=f"{api.url}/bedrock-mantle")

    def is_accepted(client, model):
        try:
            client.messages.create(
                model=model, max_tokens=9, tools=[TOOL, WAIT], messages=history(*ENDED), stream=True
            ).close()
        except anthropic.BadRequestError:
            assert "does not support async tools" in api.invalid.pop()
            return False
        return True

    assert not is_accepted(client, "claude-sonnet-5-6")
    api.offer_async_tools()
    listed = anthropic.types.ModelInfo.model_validate(api.models["claude-sonnet-5-6"])
    assert (listed.display_name, listed.capabilities.async_tools.supported) == ("Claude Sonnet 5.6", True)
    assert is_accepted(client, "claude-sonnet-5-6")
    assert not is_accepted(client, "claude-opus-5-6")
    assert not is_accepted(cloud, "claude-sonnet-5-6")
    api.models["claude-sonnet-5-6"]["capabilities"]["async_tools"]["supported"] = False
    assert not is_accepted(client, "claude-sonnet-5-6")


def test_the_servers_results_are_the_last_of_each_call(api):
    api.offer_async_tools("m")
    messages = history([TEXT], [CALL], [RUNNING], [WAIT_CALL], [WAITED, LATE])
    client = anthropic.Anthropic(max_retries=0)
    client.messages.create(
        model="m", max_tokens=9, tools=[TOOL, WAIT], messages=messages, stream=True
    ).close()
    assert api.results == {"a": LATE, "w": WAITED}


def test_thinking_is_bound_to_what_came_before_it(api):
    api.default = lambda body: reply(thinking("Hm"), "Yes")
    client = anthropic.Anthropic(max_retries=0)

    def answer(*contents, system="S"):
        with client.messages.stream(
            model="m", max_tokens=9, system=system, messages=history(*contents)
        ) as stream:
            return [block.to_dict() for block in stream.get_final_message().content]

    def is_refused(*contents, **options):
        try:
            answer(*contents, **options)
        except anthropic.BadRequestError:
            return "signature" in api.invalid.pop()
        return False

    one = answer("1")
    two = answer("1", one, "2")
    three = answer("1", one, "2", two, "3")
    assert not is_refused("1", one[1:], "2", two, "3", three[1:], "4")
    assert is_refused("1", one, "2", two[1:], "3", three, "4")
    assert is_refused("1", one, "2", answer("1", one[1:], "2"), "3")
    assert is_refused("edited", one, "2")
    assert is_refused("1", one, "2", system="Another")
    assert is_refused("1", [{**one[0], "thinking": "Edited"}, one[1]], "2")


def test_no_test_can_reach_another_host():
    # Only the interpreter's announcements are raised here. Nothing is looked up or connected to.
    with pytest.raises(PermissionError):
        sys.audit("socket.getaddrinfo", "service.invalid", 443, 0, 0, 0)
    with pytest.raises(PermissionError):
        sys.audit("socket.connect", None, ("service.invalid", 443))
