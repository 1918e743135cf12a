"""Bedrock's Converse shape, to and from the Messages shape that Tooltrail stores."""

import base64
import hashlib
import json
import re

from chatapp.claude import media
from chatapp.claude.blocks import Json, is_error, text_block, to_json
from chatapp.claude.providers import PROVIDERS

# Bedrock has no short names for these models. It knows later ones by the Claude API's names.
_BEDROCK_NAMES = {
    "claude-opus-4-1": "claude-opus-4-1-20250805-v1:0",
    "claude-sonnet-4-5": "claude-sonnet-4-5-20250929-v1:0",
    "claude-haiku-4-5": "claude-haiku-4-5-20251001-v1:0",
    "claude-opus-4-5": "claude-opus-4-5-20251101-v1:0",
    "claude-opus-4-6": "claude-opus-4-6-v1",
}


def request(body: Json) -> Json:
    converted: Json = {"modelId": model_id(body["model"])}
    converted["messages"] = [message(each) for each in body["messages"]]
    documents = [b["document"] for m in converted["messages"] for b in m["content"] if "document" in b]
    for number, document in enumerate(documents[1:], 2):  # Converse wants every name distinct.
        document["name"] += f" ({number})"
    if "system" in body:
        converted["system"] = [{"text": body["system"]}]
    tools = [_tool(tool) for tool in body.get("tools", []) if "input_schema" in tool]
    if tools:
        converted["toolConfig"] = {"tools": tools}
    return {**converted, "inferenceConfig": {"maxTokens": body["max_tokens"]}}


def model_id(model: str) -> str:
    """Bedrock's id for a model as any provider names it. Bedrock's own ids and unknown ones stay."""
    found = re.fullmatch(r"(?:anthropic[./])?(claude-[a-z0-9-]+?)(?:[-@](\d{8}))?", model)
    if not found or model.endswith("-v1"):
        return model
    name, date = found.groups()
    prefix = PROVIDERS["bedrock"].model_prefix
    if date:
        return f"{prefix}{name}-{date}-v1:0"
    return prefix + _BEDROCK_NAMES.get(name, name)


def message(source: Json) -> Json:
    return {"role": source["role"], "content": [block(each) for each in source["content"]]}


def block(source: Json) -> Json:
    match source:
        case {"type": "text", "text": text}:
            return {"text": text}
        case {"type": "tool_use", "id": id_, "name": name, "input": given}:
            return {"toolUse": {"toolUseId": _name(id_), "name": _name(name), "input": given}}
        case {"type": "tool_result", "tool_use_id": id_}:
            content = source.get("content", [])
            if isinstance(content, str):
                blocks = [{"text": content}]
            else:
                blocks = [block(each) for each in content]
            status = "error" if is_error(source) else "success"
            return {"toolResult": {"toolUseId": _name(id_), "content": blocks, "status": status}}
        case {"type": "thinking", "thinking": text}:
            reasoning = {"text": text}
            if source.get("signature"):
                reasoning["signature"] = source["signature"]
            return {"reasoningContent": {"reasoningText": reasoning}}
        case {"type": "redacted_thinking", "data": data}:
            return {"reasoningContent": {"redactedContent": data}}
        case {"type": "image", "source": {"media_type": kind, "data": data}}:
            return {"image": {"format": kind.removeprefix("image/"), "source": {"bytes": data}}}
        case {"type": "document", "source": {"media_type": kind, "data": data}}:
            name = " ".join(re.sub(r"[^a-zA-Z0-9()\[\]-]", " ", source.get("title") or "").split())[:180]
            file_format = "pdf"
            if kind != media.PDF:
                file_format = "txt"
                data = base64.b64encode(data.encode()).decode()
            return {
                "document": {"format": file_format, "name": name or "document", "source": {"bytes": data}}
            }
    return {"text": to_json(source)}  # Converse has no such block, so it is quoted.


def to_messages(source: Json) -> Json:
    """One Converse block in the Messages shape. One with no counterpart gets its key as its type."""
    match source:
        case {"text": text}:
            return {"type": "text", "text": text}
        case {"json": value}:
            return text_block(json.dumps(value, ensure_ascii=False))
        case {"toolUse": dict(use)}:
            return {
                "type": "tool_use",
                "id": use.get("toolUseId"),
                "name": use.get("name"),
                "input": use.get("input"),
            }
        case {"toolResult": dict(result)}:
            fields = {"tool_use_id": result.get("toolUseId"), "content": result.get("content")}
            return {"type": "tool_result", **fields, "is_error": result.get("status") == "error"}
        case {"reasoningContent": {"reasoningText": dict(thought)}}:
            return {
                "type": "thinking",
                "thinking": thought.get("text"),
                "signature": thought.get("signature"),
            }
        case {"reasoningContent": {"redactedContent": data}}:
            return {"type": "redacted_thinking", "data": data}
        case {"citationsContent": {"content": list(parts)}}:
            return text_block("".join(str(part.get("text", "")) for part in parts if isinstance(part, dict)))
        case {"image": {"source": {"bytes": data}}}:
            return {"type": "image", "source": {"type": "base64", "data": data}}
        case {"document": {"source": {"bytes": data}} as document}:
            return {
                "type": "document",
                "source": {"type": "base64", "data": data},
                "title": document.get("name"),
            }
        case {"document": {"source": {"text": data}} as document}:
            return {
                "type": "document",
                "source": {"type": "text", "data": data},
                "title": document.get("name"),
            }
    return {"type": f"converse_{next(iter(source))}", **source}


def _tool(tool: Json) -> Json:
    spec: Json = {"name": _name(tool["name"])}
    if tool.get("description"):
        spec["description"] = tool["description"]
    spec["inputSchema"] = {"json": tool["input_schema"]}
    return {"toolSpec": spec}


def _name(name: str) -> str:
    """Converse allows 64 characters. A longer name keeps its start and gains a hash, so pairs still match."""
    if re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name):
        return name
    return f"{re.sub(r'[^a-zA-Z0-9_-]', '_', name)[:55]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
