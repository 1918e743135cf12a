"""Reading the results of the tools that Anthropic runs."""

import base64
import json
import re
from urllib.parse import unquote

from chatapp.claude import tool_search
from chatapp.claude.blocks import Json, indented, to_json
from tools.files import File
from tools.json_values import as_object
from tools.results import Outcome, failed


def server_outcome(block: Json) -> Outcome:
    """What the trace holds of a result. The block itself stays whole, since the API wants it back."""
    content = _readable(block.get("content"))
    fields = as_object(content)
    if "error_code" in fields:
        return failed(f"{fields['error_code']}: {fields.get('error_message') or ''}".removesuffix(": "))
    if fields.get("return_code"):
        return failed(f"The code ended with return code {fields['return_code']}.\n{indented(content)}")
    if block["type"] == tool_search.RESULT:
        return Outcome("success", to_json({"found": tool_search.found_by(block)}))
    return Outcome("error" if block.get("is_error") else "success", json.dumps(content, ensure_ascii=False))


def encoded_pdf(block: Json) -> str:
    """Web fetch returns a PDF whole, as base64. Blank for any other block."""
    match block:
        case {"type": "web_fetch_tool_result", "content": {"content": {"source": dict(source)}}}:
            if source.get("type") == "base64":
                return str(source.get("data", ""))
    return ""


def fetched_pdf(block: Json) -> File:
    """Raises ValueError if it is damaged, or too large for a file."""
    address = re.split("[?#]", str(block["content"].get("url", "")))[0]
    name = unquote(address.rstrip("/").rpartition("/")[2]) or "fetched"
    if not name.lower().endswith(".pdf"):
        name += ".pdf"
    return File(base64.b64decode(encoded_pdf(block)), name, "application/pdf")


def _readable(value: object) -> object:
    """Without ciphertext, which only Anthropic can read, and without a file's bytes."""
    match value:
        case list():
            return [_readable(item) for item in value]
        case {"type": "base64", "data": str(data), **others}:
            return {"type": "base64", **others, "data": f"[{len(data):,} characters, left out of the trace]"}
        case dict():
            return {key: _readable(item) for key, item in value.items() if not key.startswith("encrypted_")}
    return value
