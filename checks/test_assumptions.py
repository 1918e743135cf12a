"""What Tooltrail assumes of the Claude API and of Open-Meteo. See "Live checks" in docs/architecture.md."""

import asyncio
import base64
import io
import os
import secrets
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from chatapp.claude import citations, compaction, history, tool_search
from chatapp.claude.blocks import result_block, text_block, text_of
from chatapp.claude.client import Claude
from chatapp.claude.failures import Cause, Failure
from chatapp.claude.providers import SERVER_TOOLS
from chatapp.claude.stream import Content
from chatapp.toolbox import system_prompt
from tests.support.replies import DECLINED, call, cited, in_source, search, thinking
from tools.builtin.weather import get_weather
from tools.definition import as_offered
from tools.mcp.definitions import describe
from tools.python.loading import load_tools

STOCK = {
    "name": "stock",
    "description": "Count an item in stock. Make all the calls that you need at once.",
    "input_schema": {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]},
}
RIDDLE = "Think it through: which prime lies between 1,130 and 1,152? Then look up the stock of that number."


def answer(chat):
    return chat.say(*(result_block(each["id"], "7", is_error=False) for each in chat.last("tool_use")))


def test_calls_come_in_parallel_and_one_message_answers_them(new_chat):
    chat = new_chat(tools=[STOCK])
    calls = [call("stock", item=item) for item in ("tea", "rice")]
    assert chat.say("How much tea and how much rice is in stock?", locally=calls).stop_reason == "tool_use"
    assert sorted(each["input"]["item"].lower() for each in chat.last("tool_use")) == ["rice", "tea"]
    assert answer(chat).stop_reason == "end_turn"


def test_a_deferred_tool_is_found_and_may_later_be_taken_away(new_chat):
    others = [{**STOCK, "name": f"other_{n}", "description": "Order flowers. " * 50} for n in range(60)]
    system, tools = tool_search.offer("Be brief.", [STOCK, *others], first=[])
    chat = new_chat(system=system, tools=tools)
    if not chat.provider.searches_tools:
        pytest.skip("Tooltrail offers no search through this provider.")
    chat.say("How much tea is in stock?", locally=[*search("srvtoolu_1", "stock"), call("stock", item="tea")])
    assert "stock" in tool_search.found_by(chat.last(tool_search.RESULT)[-1])
    answer(chat)
    for remaining in [each for each in tools if each["name"] != "stock"], others[:1]:
        chat.tools = remaining
        without_thinking = chat.omissions.without_thinking(0, len(chat.turns))
        chat.omissions = replace(without_thinking, lost_tools=tool_search.lost(chat.turns, remaining))
        assert chat.say("Thanks.").stop_reason == "end_turn"


@pytest.fixture
def thought(new_chat):
    chat = new_chat(tools=[STOCK], effort="high")
    chat.say(RIDDLE, locally=[thinking("It is 1,151."), call("stock", item="1151")])
    assert chat.last("thinking"), "Claude didn't think, so there is nothing to replay"
    assert chat.last("tool_use")
    return chat


def test_thinking_is_accepted_when_it_is_replayed(thought):
    assert answer(thought).stop_reason == "end_turn"


def test_thinking_is_bound_to_the_prompt_and_may_be_left_out(thought):
    answer(thought)
    thought.system = "Be very brief."
    with pytest.raises(Failure) as refused:
        thought.say("Thanks.")
    assert (refused.value.cause, refused.value.index) == (Cause.SIGNATURE, 1)
    thought.omissions = thought.omissions.without_thinking(0, len(thought.turns))
    assert thought.say("That is all.").stop_reason == "end_turn"


def test_a_blank_block_is_refused_and_can_be_dropped(new_chat):
    blocks = [text_block("\n\n"), text_block("Hello.")]
    dropped = new_chat()
    kept = new_chat()
    for chat in dropped, kept:
        chat.add("user", "Hello.")
    dropped.keep(Content(blocks), "end_turn")
    assert dropped.say("Goodbye.").stop_reason == "end_turn"
    kept.add("assistant", *blocks)
    with pytest.raises(Failure) as refused:
        kept.say("Goodbye.")
    assert refused.value.cause == Cause.REFUSED


def test_a_message_after_a_refusal_is_answered_only_without_the_declined_turn(new_chat):
    chat = new_chat(tools=[STOCK])
    chat.say("How much tea is in stock?", locally=[call("stock", item="tea")])
    answer(chat)
    assert chat.say(DECLINED).stop_reason == "refusal", "Claude no longer declines the test string"
    assert chat.say("What is 2+2?").stop_reason == "refusal"
    chat.omissions = chat.omissions.without_declined_turn(chat.turns, len(chat.turns))
    chat.say("What is 3+4? Answer with one digit.", locally=["7"])
    assert "7" in text_of(chat.last("text"))


def test_a_declined_turn_can_keep_its_calls_emptied(thought):
    answer(thought)
    thought.omissions = thought.omissions.without_declined_turn(thought.turns[:-1], len(thought.turns))
    del thought.turns[-1]
    assert thought.say("Say hello, and call no tool.").stop_reason == "end_turn"


@pytest.fixture
def in_workspace(new_chat):
    chat = new_chat()
    if not (chat.provider.has_workspaces and os.environ.get("ANTHROPIC_WORKSPACE_ID")):
        pytest.skip("It needs ANTHROPIC_WORKSPACE_ID, and a key that is tied to no workspace.")
    return chat


def test_the_workspace_header_opens_messages_models_and_files(in_workspace):
    async def models_and_file_id():
        claude = Claude(in_workspace.provider)
        try:
            files = await claude.files()
            return await claude.models(), await files.upload("check.txt", b"A check.", "text/plain")
        finally:
            await claude.close()

    assert in_workspace.say("Hello.").stop_reason == "end_turn"
    models, file_id = asyncio.run(models_and_file_id())
    assert models
    assert file_id.startswith("file_")


@pytest.mark.parametrize("named", ["", "Default"])
def test_a_missing_or_wrong_workspace_is_known_for_that(in_workspace, monkeypatch, named):
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", named)
    with pytest.raises(Failure) as refused:
        in_workspace.say("Hello.")
    assert refused.value.cause == Cause.WORKSPACE


def test_web_fetch_is_accepted_with_its_limits(new_chat):
    chat = new_chat(tools=[SERVER_TOOLS["web_fetch"]])
    if "web_fetch" not in chat.provider.server_tools:
        pytest.skip("This provider has no web fetch.")
    assert chat.say("Hello.").stop_reason == "end_turn"


def test_the_cache_serves_a_new_conversation_and_a_turn_of_many_blocks(new_chat):
    system = f"Be brief. {secrets.token_hex()} " + "Shelves are counted on Mondays. " * 700
    first = new_chat(system=system)
    second = new_chat(system=system)
    assert first.say("Hello.").usage["cache_creation_input_tokens"] > 0
    usage = second.say("Good morning. " * 50).usage
    assert usage["cache_read_input_tokens"] > 0
    cached = usage["cache_read_input_tokens"] + usage["cache_creation_input_tokens"]
    assert second.say(*["Hello."] * 25).usage["cache_read_input_tokens"] >= cached


@pytest.mark.parametrize(
    ("kind", "form", "media_type"), [("image", "PNG", "image/png"), ("document", "PDF", "application/pdf")]
)
def test_claude_sees_an_image_and_a_pdf(new_chat, kind, form, media_type):
    file = io.BytesIO()
    Image.new("RGB", (200, 200), "red").save(file, form)
    source = {"type": "base64", "media_type": media_type, "data": base64.b64encode(file.getvalue()).decode()}
    chat = new_chat()
    chat.say({"type": kind, "source": source}, "Name its colour in one plain word.", locally=["Red."])
    assert "red" in text_of(chat.last("text")).lower()


def test_a_converted_schema_is_accepted_and_its_original_is_refused_by_position(new_chat):
    properties = {"$limit": {"type": "integer"}, "span": {"type": "array", "items": [{"type": "number"}] * 2}}
    properties["label"] = {"type": "string", "pattern": r"^[\p{L} ]+$"}
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": properties,
    }
    definition = describe("shop", "find", "Find shelves.", schema).definition
    assert new_chat(tools=[STOCK, as_offered(definition)]).say("Hello.").stop_reason == "end_turn"
    with pytest.raises(Failure) as refused:
        new_chat(tools=[STOCK, {**definition, "input_schema": schema}]).say("Hello.")
    assert (refused.value.cause, refused.value.index) == (Cause.TOOL, 1)


def test_claude_delegates_independent_parts_together_and_a_sub_agent_reports(new_chat):
    delegate = as_offered(load_tools(["tools.builtin.delegation"], Path.cwd())["delegate"].definition)
    chat = new_chat(tools=[delegate, STOCK])
    tasks = [call("delegate", task=f"Count the {item}") for item in ("tea", "rice")]
    chat.say("Have one sub-agent count the tea in stock, and another the rice.", locally=tasks)
    tea, _rice = chat.last("tool_use")
    assert tea["name"] == "delegate"

    own = new_chat(system=system_prompt.BUILT_IN + system_prompt.SUB_AGENT, tools=[STOCK])
    own.say(tea["input"]["task"], locally=[call("stock", item="tea")])
    counted = [result_block(each["id"], "4711 boxes", False) for each in own.last("tool_use")]
    assert own.say(*counted, locally=["There are 4711 boxes."]).stop_reason == "end_turn"
    assert "4711" in text_of(own.last("text")).replace(",", "")


@pytest.mark.parametrize(
    ("place", "matched"), [("San Francisco, California", "California, United States"), ("Hà Nội", "Hà Nội")]
)
def test_open_meteo_finds_the_place_and_its_weather(open_meteo, place, matched):
    report = get_weather(place)
    assert matched in report["location"]
    assert -40 < report["temperature_c"] < 55
    assert report["sky"] != "unknown"


def test_a_summary_extends_a_history_with_thinking_and_claude_goes_on_from_it(thought):
    thought.add("user", *(result_block(each["id"], "7", is_error=False) for each in thought.last("tool_use")))
    sent = history.build(thought.turns, thought.omissions)
    asking = compaction.summary_request(sent, 200_000, words=100, free=10_000, flat_room=10_000)
    response = thought.send(
        asking.applied_to(sent), [thinking("Briefly."), "1,151 is prime, and 7 are in stock."]
    )
    assert response.stop_reason == "end_turn"

    blocks = compaction.restart(text_of(response.content().blocks), [], sent[:1], sent, 10_000)
    thought.turns.append(history.HistoryMessage(len(thought.turns), "user", blocks, is_compaction=True))
    thought.say("Now look up the stock of tea.", locally=[thinking("Tea."), call("stock", item="tea")])
    assert answer(thought).stop_reason == "end_turn"


@pytest.mark.parametrize("beside", [[], [{"type": "text", "text": "One hit."}]])
def test_claude_cites_a_tools_source_and_takes_its_citation_back(new_chat, beside):
    chat = new_chat(system="Cite your sources.", tools=[STOCK])
    chat.say("Look up the stock of tea.", locally=[call("stock", item="tea")])
    found = [*beside, citations.search_result("We have 4711 boxes of tea.", "Stock list", "")]
    answer = cited("4711 boxes.", in_source(len(beside), "Stock list", "We have 4711 boxes of tea."))
    chat.say(*(result_block(each["id"], found, False) for each in chat.last("tool_use")), locally=[answer])
    assert "Stock list" in [
        each.title for block in chat.last("text") for each in citations.passages_in(block)
    ]
    assert chat.say("Thanks.").stop_reason == "end_turn"
