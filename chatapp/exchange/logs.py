"""Reading the messages of someone's own log, in either shape, into well-formed Messages blocks."""

import base64
import binascii
import json
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from chatapp.claude import converse, media
from chatapp.claude.blocks import CALLS, Json, as_plain_text, parse_input, text_block, usable_id
from chatapp.exchange.bundle import Bundle, Unreadable
from chatapp.exchange.sources.log import Entry
from chatapp.files import documents, images
from chatapp.files.uploads import explain
from chatapp.runs import situation
from chatapp.toolbox.options import provider
from tools.text import shorten


@dataclass
class Said:
    place: str
    role: str
    blocks: list[Json]
    parent: int | None  # The position in the log of the message before it.


class LogReader:
    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._sources: list[Json] = []

    def message(self, entry: Entry) -> Said:
        place = entry.place
        data = entry.message
        if not isinstance(data, dict):
            raise Unreadable(place, _("A message must be an object with a role and content."))
        role = str(data.get("role")).lower()
        if role in ("tool", "function") or data.get("tool_calls"):
            raise Unreadable(place, _("This is OpenAI's shape. Tooltrail reads Messages and Converse."))
        if role not in ("user", "assistant", "system"):
            raise Unreadable(f"{place}.role", _('It must be "user" or "assistant".'))
        if "content" not in data:
            raise Unreadable(place, _("A message must be an object with a role and content."))
        return Said(place, role, self._content(f"{place}.content", data["content"]), entry.parent)

    def _content(self, place: str, content: Any) -> list[Json]:
        if isinstance(content, str | dict | None):
            content = [content] if content else []
        if not isinstance(content, list):
            raise Unreadable(place, _("It must be text, or a list of blocks."))
        blocks = (self._block(f"{place}[{index}]", each) for index, each in enumerate(content))
        return [
            each
            for each in blocks
            if each["type"] != "converse_cachePoint" and not situation.is_told_by(each)
        ]

    def _block(self, place: str, data: Any) -> Json:
        if isinstance(data, str):
            return text_block(data)
        if not isinstance(data, dict) or not data or not isinstance(data.get("type", ""), str):
            raise Unreadable(place, _("A block must be an object with a type."))
        block = data if "type" in data else converse.to_messages(data)
        # A request may hold only four cache markers, and SDKs write absent fields as null.
        block = {key: value for key, value in block.items() if value is not None and key != "cache_control"}
        kind = block["type"]
        if kind in ("text", "thinking"):
            block.setdefault(kind, "" if kind == "thinking" else None)
            self._need_text(place, block, kind)
            citations = block.pop("citations", None)
            if isinstance(citations, list) and all(isinstance(c, dict) and "url" in c for c in citations):
                block["citations"] = citations
            elif citations:
                self._repair(place, _("Citations of anything but web pages are left out."))
        elif kind in CALLS:
            self._need_text(place, block, "name")
            block["id"], block["input"] = str(block.get("id", "")), self._input(place, block.get("input", {}))
            if kind == "tool_use":
                block["name"] = self._name(block["name"])
        elif kind == "tool_result":
            return self._result(place, block)
        elif kind in ("image", "document"):
            return self._file(place, block)
        elif kind == "search_result":
            return as_plain_text(block)
        if "tool_use_id" in block:
            block["tool_use_id"] = str(block["tool_use_id"])
        return block

    def _need_text(self, place: str, block: Json, key: str) -> None:
        if not isinstance(block.get(key), str):
            raise Unreadable(f"{place}.{key}", _("It must be text."))

    def _name(self, name: str) -> str:
        usable = usable_id(name, ())[:128]
        if usable != name:
            what = _("The API doesn't allow the tool name “%(old)s”. It is now “%(new)s”.")
            self._bundle.repairs.append(what % {"old": name, "new": usable})
        return usable

    def _input(self, place: str, given: Any) -> Json:
        try:
            return parse_input(given if isinstance(given, str) else json.dumps(given))
        except ValueError:
            self._repair(place, _('The input was not an object, and is now one under the key "input".'))
            return {"input": given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)}

    def _result(self, place: str, block: Json) -> Json:
        content = block.get("content", "")
        items = content if isinstance(content, list) else [content]
        if not all(isinstance(item, str) or _is_result_block(item) for item in items):
            content = json.dumps(content, ensure_ascii=False)  # The tool's own value, never made into text.
        is_error = block.get("is_error") in (True, "true") or block.get("status") in ("error", "failed")
        fields = {"tool_use_id": str(block.get("tool_use_id", "")), "is_error": is_error}
        if block.get("status") == "running":
            fields["status"] = "running"
        return {"type": "tool_result", **fields, "content": self._content(f"{place}.content", content)}

    def _file(self, place: str, block: Json) -> Json:
        source = block.get("source")
        try:
            if not (isinstance(source, dict) and isinstance(source.get("data"), str)):
                raise ValueError(_("The log doesn't hold its content."))
            if source.get("type") == "text":
                file = documents.text(source["data"])
            else:
                data = base64.b64decode(source["data"])
                file = images.image(data) if block["type"] == "image" else documents.prepare(data)
            stored = file.block(str(block.get("title", ""))[:200])
            if reason := media.excess([*self._sources, stored["source"]], provider()):
                raise media.Unusable(reason)
        except (ValueError, binascii.Error) as error:
            cause = explain(error.reason) if isinstance(error, media.Unusable) else str(error)
            if block.get("title"):
                place += f" ({shorten(str(block['title']), 200)})"
            self._repair(place, _("This file can't go to Claude. %s") % cause)
            return {**block, "type": f"unusable_{block['type']}"}
        self._sources.append(stored["source"])
        self._bundle.files.append(file)
        return stored

    def _repair(self, place: str, what: str) -> None:
        self._bundle.repairs.append(f"{place}: {what}")


def _is_result_block(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    if "type" in item:
        return item["type"] in ("text", "image", "document", "search_result")
    return len(item) == 1 and next(iter(item)) in ("text", "json", "image", "document")
