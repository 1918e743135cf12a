"""The requests that the Messages API refuses. Written apart from the product, to check it."""

import base64
import hashlib
import io
import json
import re

from PIL import Image
from pypdf import PdfReader

THINKING = ("thinking", "redacted_thinking")
BODY_KEYS = {"model", "max_tokens", "messages", "system", "tools", "stream", "thinking", "cache_control"}
BODY_KEYS |= {"tool_choice", "output_config", "container"}
BLOCK_KEYS = {
    "text": {"text", "citations"},
    "thinking": {"thinking", "signature"},
    "redacted_thinking": {"data"},
    "tool_use": {"id", "name", "input", "caller", "toolset_name"},
    "server_tool_use": {"id", "name", "input", "caller"},
    "tool_result": {"tool_use_id", "content", "is_error"},
    "image": {"source"},
    "document": {"source", "title", "context", "citations"},
}
BAD_SIGNATURE = "Invalid `signature` in `thinking` block. The block is bound to a different conversation"


class Invalid(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Invalid(message)


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def prefix_of(body, count):
    """What a signature covers: the system prompt, the tools and the first `count` messages."""
    body = json.loads(json.dumps(body), object_hook=lambda d: {k: d[k] for k in d if k != "cache_control"})
    messages = [
        [message["role"], [block for block in blocks_of(message["content"]) if block["type"] not in THINKING]]
        for message in body["messages"][:count]
    ]
    return hashlib.sha256(json.dumps([body.get("system"), body.get("tools"), messages]).encode()).hexdigest()


def signatures_in(body):
    blocks = [block for message in body["messages"] for block in blocks_of(message["content"])]
    return [block.get("signature", block.get("data")) for block in blocks if block["type"] in THINKING]


def check(body, signed):
    """`signed` maps each signature given out to its prefix, its text and the signature before it."""
    require(set(body) <= BODY_KEYS, f"{set(body) - BODY_KEYS}: Extra inputs are not permitted")
    require(body.get("thinking", {"type": "adaptive"})["type"] == "adaptive", "thinking.type: not supported")
    require(
        body.get("tool_choice", {"type": "auto"})["type"] in ("auto", "none"), "tool_choice: not supported"
    )
    text = json.dumps(body, ensure_ascii=False)
    require(not re.search("[\ud800-\udfff]", text), "The request body is not valid JSON: lone surrogate")
    require(len(text.encode()) <= 32_000_000, "Request exceeds the maximum size")
    check_tools(body.get("tools", []))
    require(body["messages"], "messages: at least one message is required")
    messages = [{**message, "content": blocks_of(message["content"])} for message in body["messages"]]
    check_blocks(messages)
    check_pairs(messages)
    has_calls = any(block["type"] == "tool_use" for message in messages for block in message["content"])
    require(body.get("tools") or not ("tool_choice" in body or has_calls), "tools: must be defined")
    check_thinking(body, messages, signed)
    check_files(messages)


def check_tools(tools):
    names = [tool["name"] for tool in tools]
    require(len(set(names)) == len(names), "tools: Tool names must be unique")
    for index, tool in enumerate(tools):
        require(re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", tool["name"]), f"tools.{index}.name: bad pattern")
        if tool.get("type", "custom") == "custom":
            schema = tool["input_schema"]
            require(schema.get("type") == "object", f"tools.{index}.input_schema.type: must be object")
            require(not {"oneOf", "anyOf", "allOf"} & set(schema), f"tools.{index}.input_schema: combinator")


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
            if block["type"] == "tool_result" and block.get("is_error"):
                is_text = inner and all(each["type"] == "text" for each in blocks_of(inner))
                require(is_text, f"{place}: an error result must hold text, and only text")


def check_pairs(messages):
    seen, asked, by_server, paused = set(), [], set(), False
    for index, message in enumerate(messages):
        blocks, place = message["content"], f"messages.{index}"
        kinds = [block["type"] for block in blocks]
        answers = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        require(sorted(answers) == sorted(asked), f"{place}: each `tool_use` needs exactly one `tool_result`")
        require(set(kinds[: len(answers)]) <= {"tool_result"}, f"{place}: results must come first")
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


def check_thinking(body, messages, signed):
    before = None
    for index, message in enumerate(messages):
        require(message["content"][-1]["type"] not in THINKING, f"messages.{index}: may not end in thinking")
        for number, block in enumerate(message["content"]):
            if block["type"] in THINKING:
                signature = block.get("signature", block.get("data"))
                prefix, text, previous = signed.get(signature, (None, None, None))
                is_intact = (prefix, text) == (prefix_of(body, index), block.get("thinking", ""))
                # Thinking may leave from the start or the end, but not from the middle, and never return.
                in_order = before is None or before == previous
                require(is_intact and in_order, f"messages.{index}.content.{number}: {BAD_SIGNATURE}")
                before = signature


def check_files(messages):
    blocks = [block for message in messages for block in message["content"]]
    blocks += [each for b in blocks if b["type"] == "tool_result" for each in blocks_of(b.get("content", []))]
    sources = [block["source"] for block in blocks if block["type"] in ("image", "document")]
    require(all(source["type"] in ("base64", "text", "url") for source in sources), "source.type: unknown")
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
