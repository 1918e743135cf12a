"""From an MCP tool's result to the text and images that Claude gets, and the files that the user gets."""

import base64
import contextlib
import json
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from mcp.types import CallToolResult, ResourceLink

from tools.files import File, suffix_for
from tools.results import Image, Outcome, failed, returned


def outcome(result: CallToolResult, mask: Callable[[str], str]) -> Outcome:
    parts = [part for content in result.content for part in _parts(content)]
    texts = [part for part in parts if isinstance(part, str) and part.strip()]
    if result.structured_content is not None and not _repeats(texts, result.structured_content):
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    if result.is_error:
        return failed(mask("\n".join(texts) or "The tool failed, and didn't say why."))
    others = [part for part in parts if not isinstance(part, str)]
    return returned([*texts, *others] if others else "\n".join(texts))


def _parts(content: Any) -> list[str | Image | File]:
    if isinstance(content, ResourceLink):
        fields = {"name", "title", "uri", "description", "mime_type", "size"}
        link = content.model_dump(mode="json", include=fields, by_alias=True, exclude_none=True)
        return [f"[resource_link {json.dumps(link, ensure_ascii=False)}]"]
    item = content.resource if content.type == "resource" else content
    if hasattr(item, "text"):
        return [str(item.text)]
    encoded, media_type = getattr(item, "data", None) or getattr(item, "blob", ""), item.mime_type or ""
    uri = str(getattr(item, "uri", ""))
    label = " ".join(filter(None, [content.type, uri, media_type]))
    try:
        data = base64.b64decode(encoded.rpartition(",")[2])  # Some servers send a data: URL.
    except ValueError:
        return [f"[{label}: its content can't be decoded]"]
    if content.type == "image":
        return [Image(data)]
    try:
        file = File(data, _name(uri, content.type, media_type), media_type)
    except ValueError as error:
        return [f"[{label}: its content is not passed on. {error}]"]
    if file.media_type.startswith("text/") or file.media_type == "application/json":
        with contextlib.suppress(UnicodeDecodeError):
            return [data.decode(), file]
    return [file]


def _name(uri: str, kind: str, media_type: str) -> str:
    last = "" if uri.startswith("data:") else uri.partition("?")[0].rstrip("/").rpartition("/")[2]
    name = unquote(last) or kind
    return name if "." in name else name + suffix_for(media_type.partition(";")[0])


def _repeats(texts: list[str], structured: Any) -> bool:
    """Most servers give the same value twice: as structured content, and as text."""
    value = (
        structured["result"]
        if isinstance(structured, dict) and list(structured) == ["result"]
        else structured
    )
    if any(_says(text, value) or _says(text, structured) for text in texts):
        return True
    if isinstance(value, list):  # The Python SDK gives each item a text of its own.
        return 0 < len(value) == len(texts) and all(map(_says, texts, value))
    return isinstance(value, dict) and bool(texts) and all(each in texts for each in value.values())


def _says(text: str, value: object) -> bool:
    with contextlib.suppress(ValueError, RecursionError):
        return text == value or bool(json.loads(text) == value)
    return False
