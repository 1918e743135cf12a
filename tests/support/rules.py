"""The requests that the Messages API refuses. Written apart from the product, to check it."""

import base64
import functools
import hashlib
import io
import json
import re

from jsonschema import Draft202012Validator
from PIL import Image
from pypdf import PdfReader
from referencing.jsonschema import DRAFT202012

THINKING = ("thinking", "redacted_thinking")
BODY_KEYS = {"model", "max_tokens", "messages", "system", "tools", "stream", "thinking", "cache_control"}
BODY_KEYS |= {"tool_choice", "output_config", "container", "diagnostics"}
BLOCK_KEYS = {
    "text": {"text", "citations"},
    "thinking": {"thinking", "signature"},
    "redacted_thinking": {"data"},
    "tool_use": {"id", "name", "input", "caller", "toolset_name"},
    "server_tool_use": {"id", "name", "input", "caller"},
    "tool_result": {"tool_use_id", "content", "is_error", "status"},
    "image": {"source"},
    "document": {"source", "title", "context", "citations"},
    "search_result": {"source", "title", "content", "citations"},
}
WAIT_TOOL = "wait_20261101"
UNPAIRED = "each `tool_use` needs exactly one `tool_result`, and may get a later one only while it is running"
BAD_SIGNATURE = "Invalid `signature` in `thinking` block. The block is bound to a different conversation"


class Invalid(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Invalid(message)


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def unmarked(value):
    if isinstance(value, dict):
        return {key: unmarked(each) for key, each in value.items() if key != "cache_control"}
    return [unmarked(each) for each in value] if isinstance(value, list) else value


def prefixes_of(body):
    """What a signature covers, by the index of its message: the system prompt, tools and earlier messages."""
    body = unmarked(body)
    digest = hashlib.sha256(json.dumps([blocks_of(body.get("system")), body.get("tools")]).encode())
    prefixes = [digest.hexdigest()]
    for message in body["messages"]:
        blocks = [block for block in blocks_of(message["content"]) if block["type"] not in THINKING]
        digest.update(json.dumps([message["role"], blocks]).encode())
        prefixes.append(digest.hexdigest())
    return prefixes


def signatures_in(body):
    blocks = [block for message in body["messages"] for block in blocks_of(message["content"])]
    return [block.get("signature", block.get("data")) for block in blocks if block["type"] in THINKING]


def check(body, signed, async_tools=False):
    """`signed` maps each signature given out to its prefix, its text and the signature before it.

    `async_tools` is whether the model supports them. No real refusal of an async request has been seen, so
    the words of those refusals are our own. The rules are from the API's docs and the SDK's docstrings.
    """
    require(set(body) <= BODY_KEYS, f"{set(body) - BODY_KEYS}: Extra inputs are not permitted")
    require(body.get("thinking", {"type": "adaptive"})["type"] == "adaptive", "thinking.type: not supported")
    require(
        body.get("tool_choice", {"type": "auto"})["type"] in ("auto", "none"), "tool_choice: not supported"
    )
    text = json.dumps(body, ensure_ascii=False)
    require(not re.search("[\ud800-\udfff]", text), "The request body is not valid JSON: lone surrogate")
    require(len(text.encode()) <= 128_000_000, "Request exceeds the maximum size")
    check_diagnostics(body.get("diagnostics") or {})
    check_model(body.get("model", ""), body)
    check_tools(body.get("tools", []))
    require(body["messages"], "messages: at least one message is required")
    messages = [{**message, "content": blocks_of(message["content"])} for message in body["messages"]]
    check_blocks(messages)
    check_pairs(messages)
    check_order(messages)
    check_async(body.get("tools", []), messages, async_tools)
    check_search(body, messages)
    check_markers(body, messages)
    has_calls = any(block["type"] == "tool_use" for message in messages for block in message["content"])
    require(body.get("tools") or not ("tool_choice" in body or has_calls), "tools: must be defined")
    check_thinking(body, messages, signed)
    check_files(messages)
    check_citations(messages)


def check_search(body, messages):
    tools = body.get("tools", [])
    deferred, names = [tool for tool in tools if tool.get("defer_loading")], {tool["name"] for tool in tools}
    words = "At least one tool must have defer_loading=false. All tools cannot be deferred."
    require(not tools or len(deferred) < len(tools), words)
    require(not any("cache_control" in tool for tool in deferred), "A deferred tool can't have cache_control")
    for block in (block for message in messages for block in message["content"]):
        if block["type"] == "tool_search_tool_result":
            require(any("tool_search" in name for name in names), "No tool search tool is defined")
            for name in (each["tool_name"] for each in block["content"].get("tool_references", [])):
                require(name in names, f"Tool reference '{name}' not found in available tools")


def check_diagnostics(given):
    for key in given:
        require(key == "previous_message_id", f"diagnostics.{key}: Extra inputs are not permitted")
    id_ = given.get("previous_message_id")
    words = "must be the `id` from a prior /v1/messages response (starts with `msg_`)"
    require(id_ is None or str(id_).startswith("msg_"), f"diagnostics.previous_message_id: {words}")


def check_cloud(path, body, size):
    require("diagnostics" not in body, "diagnostics: Extra inputs are not permitted")
    require("cache_control" not in body, "cache_control: Extra inputs are not permitted")
    check_model(path, body)
    require(size <= 32_000_000, "Request exceeds the maximum size")
    if path.startswith("/bedrock"):
        require(size <= 20_000_000, "Input is too long.")
    if path.startswith("/bedrock/") and re.search(r"claude-(3|\w+-4-([0-6]|20))", path):
        require(body["anthropic_version"] == "bedrock-2023-05-31", "Invalid API version: 2026-10-21")


def check_model(name, body):
    effort = body.get("output_config", {}).get("effort")
    if "haiku-4-5" in name:
        require("thinking" not in body, "adaptive thinking is not supported on this model")
        require(not effort, "This model does not support the effort parameter.")
    if "-4-6" in name:
        words = "This model does not support effort level 'xhigh'. Supported levels: high, low, max, medium."
        require(effort != "xhigh", words)


def check_markers(body, messages):
    blocks = [body, *body.get("tools", []), *blocks_of(body.get("system", []))]
    blocks += [block for message in messages for block in message["content"]]
    count = sum("cache_control" in block for block in blocks)
    require(count <= 4, f"A maximum of 4 blocks with cache_control may be provided. Found {count}.")
    ttls = {block["cache_control"].get("ttl", "5m") for block in blocks if "cache_control" in block}
    require(
        len(ttls) <= 1, "cache_control.ttl: a request's markers must not differ"
    )  # Stricter than the API.


def check_tools(tools):
    names = [tool["name"] for tool in tools]
    require(len(set(names)) == len(names), "tools: Tool names must be unique.")
    for index, tool in enumerate(tools):
        place, pattern = f"tools.{index}.custom", "^[a-zA-Z0-9_-]{1,128}$"
        require(re.fullmatch(pattern, tool["name"]), f"{place}.name: String should match pattern '{pattern}'")
        if tool.get("type", "custom") == "custom" and (
            fault := schema_fault(json.dumps(tool["input_schema"]))
        ):
            raise Invalid(f"{place}.input_schema{fault}")
        if tool.get("type", "").startswith("wait"):
            check_wait_tool(f"tools.{index}", tool)
        if tool.get("type", "").startswith("web_fetch"):
            check_web_fetch(f"tools.{index}.{tool['type']}", tool)


def check_web_fetch(place, tool):
    known = {"type", "name", "max_uses", "url_sources", "allowed_domains", "blocked_domains", "citations"}
    for key in tool:
        require(key in known, f"{place}.{key}: Extra inputs are not permitted")
    for key in tool.get("url_sources", {}):
        is_known = key in ("user_input", "client_tool_results", "server_tool_results")
        require(is_known, f"{place}.url_sources.{key}: Extra inputs are not permitted")


def check_wait_tool(place, tool):
    require(tool["type"] == WAIT_TOOL, f"{place}.type: Input should be '{WAIT_TOOL}'")
    require(tool["name"] == "wait", f"{place}.name: Input should be 'wait'")
    extra = set(tool) - {"type", "name", "max_wait_seconds", "cache_control"}
    require(not extra, f"{place}: Extra inputs are not permitted: {extra}")
    seconds = tool.get("max_wait_seconds", 1)
    require(type(seconds) is int and seconds > 0, f"{place}.max_wait_seconds: must be a positive integer")


@functools.cache
def schema_fault(text):
    schema, pattern = json.loads(text), "^[a-zA-Z0-9_.-]{1,64}$"
    if schema.get("type") != "object":
        return ".type: Input should be 'object'"
    if {"oneOf", "anyOf", "allOf"} & set(schema):
        return ": input_schema does not support oneOf, allOf, or anyOf at the top level"
    if not Draft202012Validator(Draft202012Validator.META_SCHEMA).is_valid(schema):
        return ": JSON schema is invalid. It must match JSON Schema draft 2020-12"
    if not all(re.fullmatch(pattern, name) for name in property_names(schema)):
        return f".properties: Property keys should match pattern '{pattern}'"
    return None


def property_names(schema):
    """At every depth. Reports show only the root being checked, so this may be stricter than the API."""
    if isinstance(schema, dict):
        yield from schema.get("properties", {})
        for inner in DRAFT202012.subresources_of(schema):
            yield from property_names(inner)


def check_blocks(messages):
    for index, message in enumerate(messages):
        require(set(message) == {"role", "content"}, f"messages.{index}: Extra inputs are not permitted")
        require(message["content"], f"messages.{index}: must have non-empty content")
        for number, block in enumerate(message["content"]):
            place = f"messages.{index}.content.{number}"
            inner = block.get("content") if block["type"] == "tool_result" else None
            for each in [block, *(inner if isinstance(inner, list) else [])]:
                extra = set(each) - {"type", "cache_control"} - BLOCK_KEYS.get(each["type"], set(each))
                require(not extra, f"{place}: Extra inputs are not permitted: {extra}")
                require(each["type"] != "text" or each["text"].strip(), f"{place}: text must not be blank")
            if block["type"] == "tool_use":
                require(re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]), f"{place}.id: bad pattern")
                require(isinstance(block["input"], dict), f"{place}.input: must be an object")
            if block["type"] == "tool_result":
                check_result(place, block)


def check_result(place, block):
    if "status" in block:
        is_known = block["status"] in ("running", "completed", "failed")
        require(is_known, f"{place}.status: Input should be 'running', 'completed' or 'failed'")
        require("is_error" not in block, f"{place}: `status` and `is_error` cannot be sent together")
    if block.get("is_error") or block.get("status") == "failed":
        content = block.get("content")
        is_text = content and all(each["type"] == "text" for each in blocks_of(content))
        require(is_text, f"{place}: an error result must hold text, and only text")


def check_pairs(messages):
    seen, asked, running, by_server, paused = set(), [], set(), set(), False
    for index, message in enumerate(messages):
        blocks, place = message["content"], f"messages.{index}"
        kinds = [block["type"] for block in blocks]
        results = [block for block in blocks if block["type"] == "tool_result"]
        answers = [block["tool_use_id"] for block in results]
        require(message["role"] == "user" or not results, f"{place}: only a user message may hold results")
        is_paired = len(set(answers)) == len(answers) and set(answers) - running == set(asked)
        require(is_paired, f"{place}: {UNPAIRED}")
        running -= set(answers)
        running |= {block["tool_use_id"] for block in results if block.get("status") == "running"}
        if message["role"] == "user" and set(kinds) != {"tool_result"}:
            require(not by_server, f"{place}: a `server_tool_use` has no result")
        asked = [block["id"] for block in blocks if block["type"] == "tool_use"]
        for block in blocks:
            if block["type"] in ("tool_use", "server_tool_use"):
                require(block["id"] not in seen, f"{place}: `tool_use` ids must be unique")
                seen.add(block["id"])
            if block["type"] == "server_tool_use":
                by_server.add(block["id"])
            elif block["type"].endswith("_tool_result"):
                require(block["tool_use_id"] in by_server, f"{place}: a server result has no call")
                by_server.remove(block["tool_use_id"])
        paused = any(kind.endswith(("server_tool_use", "_tool_result")) for kind in kinds)
    require(not asked, "messages: the last `tool_use` has no `tool_result`")
    require(messages[-1]["role"] == "user" or paused, "This model does not support assistant message prefill")


def check_order(messages):
    """The API joins consecutive user messages. It may allow late results before first ones; we don't."""
    answered, reached = set(), 0
    for index, message in enumerate(messages):
        if message["role"] != "user":
            reached = 0
            continue
        for block in message["content"]:
            rank = 2
            if block["type"] == "tool_result":
                rank = int(block["tool_use_id"] in answered)
                answered.add(block["tool_use_id"])
            require(rank >= reached, f"messages.{index}: results must come first, and late ones last of them")
            reached = rank


def check_async(tools, messages, is_supported):
    """Without support, any `status` is refused. The API may be kinder, and allow one that ends a call."""
    unsupported = "This model does not support async tools."
    can_wait = any(tool.get("type") == WAIT_TOOL for tool in tools)
    require(is_supported or not can_wait, unsupported)
    custom = {tool["name"] for tool in tools if tool.get("type", "custom") == "custom"}
    calls, answered = {}, set()
    for index, message in enumerate(messages):
        for number, block in enumerate(message["content"]):
            if block["type"] == "tool_use":
                calls[block["id"]] = block
            if block["type"] != "tool_result":
                continue
            place, call = f"messages.{index}.content.{number}", calls[block["tool_use_id"]]
            is_late, is_running = call["id"] in answered, block.get("status") == "running"
            answered.add(call["id"])
            if is_late or "status" in block:
                require(is_supported, unsupported)
                require(is_running or block.get("content"), f"{place}: a final result must have content")
            if is_late or is_running:
                what = f"{place}: a running or late `tool_result`"
                require(can_wait, f"{what} needs the `{WAIT_TOOL}` tool")
                require(call["name"] in custom, f"{what} needs its custom tool to be defined in `tools`")
                is_direct = (call.get("caller") or {"type": "direct"})["type"] == "direct"
                require(is_direct, f"{what} must answer a direct call")


def check_thinking(body, messages, signed):
    before, prefixes = None, prefixes_of(body) if signatures_in(body) else []
    for index, message in enumerate(messages):
        require(message["content"][-1]["type"] not in THINKING, f"messages.{index}: may not end in thinking")
        for number, block in enumerate(message["content"]):
            if block["type"] in THINKING:
                signature = block.get("signature", block.get("data"))
                prefix, text, previous = signed.get(signature, (None, None, None))
                is_intact = (prefix, text) == (prefixes[index], block.get("thinking", ""))
                # Thinking may leave from the start or the end, but not from the middle, and never return.
                in_order = before is None or before == previous
                require(is_intact and in_order, f"messages.{index}.content.{number}: {BAD_SIGNATURE}")
                before = signature


def check_files(messages):
    blocks = [block for message in messages for block in message["content"]]
    blocks += [each for b in blocks if b["type"] == "tool_result" for each in blocks_of(b.get("content", []))]
    sources = [block["source"] for block in blocks if block["type"] in ("image", "document")]
    require(
        all(source["type"] in ("base64", "text", "url", "content") for source in sources),
        "source.type: unknown",
    )
    images = [b["source"] for b in blocks if b["type"] == "image" and b["source"]["type"] == "base64"]
    for source in images:
        require(len(source["data"]) <= 5 * 2**20, "image exceeds 5 MB maximum")
        try:
            image = Image.open(
                io.BytesIO(base64.b64decode(source["data"])), formats=["JPEG", "PNG", "GIF", "WEBP"]
            )
        except OSError:
            raise Invalid("Could not process image") from None
        require(Image.MIME[image.format] == source["media_type"], "Image does not match its media type")
        require(
            max(image.size) <= (2000 if len(images) > 20 else 8000), "image dimensions exceed the maximum"
        )
    pdfs = [base64.b64decode(s["data"]) for s in sources if s.get("media_type") == "application/pdf"]
    require(sum(len(PdfReader(io.BytesIO(pdf)).pages) for pdf in pdfs) <= 600, "A maximum of 600 PDF pages")


def citable_in(blocks):
    for block in blocks:
        if block["type"] in ("document", "search_result"):
            yield block
        elif block["type"] == "tool_result":
            yield from citable_in(blocks_of(block.get("content", [])))
        elif block["type"] == "web_fetch_tool_result" and "content" in block["content"]:
            yield block["content"]["content"]


def check_citations(messages):
    found = {"document": [], "search_result": []}
    for index, message in enumerate(messages):
        for block in message["content"]:
            kinds = {
                each["type"] for each in blocks_of(block.get("content", [])) if block["type"] == "tool_result"
            }
            words = (
                "if any blocks in a tool result are of type `search_result`, all blocks must be of that type"
            )
            require("search_result" not in kinds or len(kinds) == 1, f"messages.{index}: {words}")
            for each in citable_in([block]):
                found[each["type"]].append(each)
            for citation in block.get("citations") or [] if block["type"] == "text" else []:
                extra = {"file_id", "origin"} & set(citation)
                require(not extra, f"messages.{index}: Extra inputs are not permitted: {extra}")
                for kind, earlier in found.items():
                    words = f"Could not find {kind.replace('_', ' ')} for citation index."
                    require(citation.get(f"{kind}_index", -1) < len(earlier), f"messages.{index}: {words}")
    for kind, blocks in found.items():
        enabled = {each.get("citations", {}).get("enabled", False) for each in blocks}
        require(len(enabled) < 2, f"Citations must be either enabled or disabled on all `{kind}` blocks.")
    for result in found["search_result"]:
        texts = [each["text"].strip() for each in result["content"]]
        require(texts and all(texts), "search_result.content: text must not be blank")
