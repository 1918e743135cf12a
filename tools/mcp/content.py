"""From an MCP tool's result to what Claude gets, and the files that the user gets."""

import base64
import contextlib
import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from mcp.types import CallToolResult, ResourceLink

from tools.files import UNKNOWN_TYPE, File, suffix_for
from tools.results import MOST_OUTPUTS, Image, Outcome, failed, returned

# Any other kind of image, such as SVG or an icon, is a file.
_PICTURE = re.compile(r"(?!image/)|image/.*(png|jpe?g|gif|webp|hei[cf]|avif|bmp|tiff)", re.IGNORECASE)
_SHORTEST_REPEAT = 16  # Less Base64 than this could be an ordinary word.


def outcome(result: CallToolResult, mask: Callable[[str], str]) -> Outcome:
    """`mask` hides the server's configured values, which only an error is likely to quote."""
    mask_file = mask if result.is_error else str
    parts = [part for content in result.content for part in _parts(content, mask_file)]
    texts = [part for part in parts if isinstance(part, str) and part.strip()]
    structured = result.structured_content
    if structured is not None and not _repeats(texts, structured) and not _is_the_content(result):
        texts.append(json.dumps(structured, ensure_ascii=False))
    images = [part for part in parts if isinstance(part, Image)]
    files = [part for part in parts if isinstance(part, File)]
    if len(files) > MOST_OUTPUTS:
        texts.append(f"[Of {len(files):,} files, only the first {MOST_OUTPUTS} are kept as files.]")
        del files[MOST_OUTPUTS:]
    text = _without_base64("\n".join(texts), result)
    if result.is_error:
        for file in files:
            file.is_in_trace = True
        ended = failed(mask(text or "The tool failed, and didn't say why."))
    elif text or not (images or files):
        ended = returned(text)
    else:
        ended = Outcome("success", "")
    return replace(ended, images=tuple(images), outputs=tuple(files))


def _parts(content: Any, mask: Callable[[str], str]) -> list[str | Image | File]:
    if isinstance(content, ResourceLink):
        fields = {"name", "title", "uri", "description", "mime_type", "size"}
        link = content.model_dump(mode="json", include=fields, by_alias=True, exclude_none=True)
        return [f"[resource_link {json.dumps(link, ensure_ascii=False)}]"]
    if content.type == "text":
        return [content.text]
    item = getattr(content, "resource", content)
    uri = str(getattr(item, "uri", ""))
    media_type = item.mime_type or ""
    label = " ".join(filter(None, [content.type, uri, media_type]))
    if media_type == UNKNOWN_TYPE:  # The file's name may say more.
        media_type = ""
    text = getattr(item, "text", None)
    data = b""
    if text is None:
        try:
            data = base64.b64decode(_base64_in(content))
        except ValueError:
            return [f"[{label}: its content can't be decoded]"]
        if content.type == "image" and _PICTURE.match(media_type):
            return [Image(data)]
        text = _text_in(data)
    try:
        if text is None:
            return [File(data, _name(uri, content.type, media_type), media_type, for_claude=True)]
        file = File(mask(text), _name(uri, content.type, media_type or "text/plain"), media_type)
        file.is_in_trace = not _is_for_the_user(content)
        return [text, file]
    except ValueError as error:
        return [text or "", f"[{label}: the file is not passed on. {error}]"]


def _is_for_the_user(content: Any) -> bool:
    """Servers embed text for Claude to read, and a blob for somebody to keep, unless they say otherwise."""
    if content.annotations and content.annotations.audience:
        return "user" in content.annotations.audience
    return hasattr(getattr(content, "resource", None), "blob")


def _base64_in(content: Any) -> str:
    item = getattr(content, "resource", content)
    encoded: str = getattr(item, "data", None) or getattr(item, "blob", "")
    return encoded.rpartition(",")[2]  # Some servers send a data: URL.


def _text_in(data: bytes) -> str | None:
    """It goes by the bytes, since many servers state no type."""
    if b"\0" not in data and b"%PDF-" not in data[:1024]:
        with contextlib.suppress(UnicodeDecodeError):
            return data.decode()
    return None


def _without_base64(text: str, result: CallToolResult) -> str:
    """A server may repeat a block's content among other values, where Claude would pay for it as text."""
    for content in result.content:
        encoded = json.dumps(_base64_in(content))[1:-1]
        if len(encoded) >= _SHORTEST_REPEAT:
            text = text.replace(encoded, f"[Base64 of the {content.type} that comes with this result]")
    return text


def _is_the_content(result: CallToolResult) -> bool:
    """Whether the structured content is only the blocks again, bare or under one key."""
    blocks = [each.model_dump(mode="json", by_alias=True, exclude_none=True) for each in result.content]
    structured = result.structured_content
    if isinstance(structured, dict) and len(structured) == 1:
        (structured,) = structured.values()
    return bool(blocks) and structured in (blocks, blocks[0])


def _name(uri: str, kind: str, media_type: str) -> str:
    if uri.startswith("data:"):
        last = ""
    else:
        last = uri.partition("?")[0].rstrip("/").rpartition("/")[2]
    name = unquote(last) or kind
    if "." in name:
        return name
    return name + suffix_for(media_type.partition(";")[0])


def _repeats(texts: list[str], structured: Any) -> bool:
    """Most servers give the same value twice: as structured content, and as text."""
    if isinstance(structured, dict) and list(structured) == ["result"]:
        value = structured["result"]
    else:
        value = structured
    if any(_says(text, value) or _says(text, structured) for text in texts):
        return True
    if isinstance(value, list):  # The Python SDK gives each item a text of its own.
        return 0 < len(value) == len(texts) and all(map(_says, texts, value))
    return isinstance(value, dict) and bool(texts) and all(each in texts for each in value.values())


def _says(text: str, value: object) -> bool:
    with contextlib.suppress(ValueError, RecursionError):
        return text == value or bool(json.loads(text) == value)
    return False
