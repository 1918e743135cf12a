"""Citations: making a request's documents and sources citable, and telling what a citation points to.

Stored blocks don't say whether they can be cited, since the API wants all of a request's alike. A stored
citation has one key of our own, `origin`, which is never sent.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from chatapp.claude.blocks import CALLS, HistoryMessage, Json, as_plain_text, blocks_of, text_block
from tools.json_values import as_object, objects_in

# The values of a request's parameter `citations`.
ON = "on"
OFF = "off"
TOO_MANY = "too_many"  # Off, since the API has found too much text to cite on this branch.

OTHER_TEXT = "The tool's result"  # The title of what a tool returned beside its sources.
ENABLED = {"enabled": True}
# The least that Claude can cite: a paragraph, or some lines or sentences of a long one.
_CITABLE_PIECE = re.compile(
    r".{1,600}?(?:\n\s*\n|\Z)|.{1,600}(?:\n|[.!?]\s|。)|.{1,600}\s|.{1,600}", re.DOTALL
)


@dataclass(frozen=True)
class Passage:
    """What a citation says. An import's may hold anything, so each is read with care."""

    quote: str
    title: str
    url: str  # Blank unless it is http or https.
    pages: str  # One number, or a range.
    tool: str  # The call that found it, if one did.
    tool_use_id: str
    hash: str  # Of the stored file that has it, if one does.


def passages_in(block: Json) -> list[Passage]:
    if block["type"] != "text":
        return []
    return [_passage(each) for each in objects_in(block.get("citations"))]


def _passage(citation: Json) -> Passage:
    origin = {key: str(value) for key, value in as_object(citation.get("origin")).items()}
    url = str(citation.get("url") or citation.get("source") or origin.get("url", ""))
    pages = ""
    match citation:
        case {"start_page_number": int(first), "end_page_number": int(end)}:
            pages = f"{first}–{end - 1}" if end - 1 > first else str(first)
    return Passage(
        quote=str(citation.get("cited_text") or "").strip(),
        title=" ".join(str(_title_in(citation) or url).split()),
        url=url if re.match(r"https?://[^/\s]", url, re.IGNORECASE) else "",
        pages=pages,
        tool=origin.get("tool", ""),
        tool_use_id=origin.get("tool_use_id", ""),
        hash=origin["hash"] if re.fullmatch("[0-9a-f]{64}", origin.get("hash", "")) else "",
    )


def of_sources_only(block: Json) -> Json:
    """A text block, without its citations of what no tool meant as a source."""
    found = objects_in(block.get("citations"))
    return (
        {**block, "citations": [each for each in found if _title_in(each) != OTHER_TEXT]} if found else block
    )


def search_result(text: str, title: str, url: str) -> Json:
    pieces = [text_block(piece) for piece in _CITABLE_PIECE.findall(text) if piece.strip()]
    return {"type": "search_result", "source": url or title, "title": title, "content": pieces}


def first_depth_in(history: Sequence[HistoryMessage]) -> int | None:
    """Of the first message that is sent differently with citations than without."""
    return next((each.depth for each in history if any(_citable_in(each.blocks))), None)


def for_request(history: Sequence[HistoryMessage], cites: bool) -> list[HistoryMessage]:
    titles: dict[str, list[object]] = defaultdict(list)  # By type: of what can be cited so far, in order.
    sent = []
    for message in history:
        blocks = []
        for stored in message.blocks:
            block = _prepared(stored, cites)
            for citable, _origin in _citable_in([block] if cites else []):
                titles[citable["type"]].append(citable.get("title"))
            if block["type"] == "text" and block.get("citations"):
                block = _with_valid_citations(block, titles)
            blocks.append(block)
        sent.append(message.holding(blocks))
    return sent


def _prepared(block: Json, cites: bool) -> Json:
    match block:
        case {"type": "document" | "search_result"} if cites:
            return {**block, "citations": ENABLED}
        case {"type": "document"}:
            return {key: value for key, value in block.items() if key != "citations"}
        case {"type": "search_result"}:
            return as_plain_text(block)
        case {"type": "tool_result", "content": list(content)}:
            if cites and any(each["type"] == "search_result" for each in content):
                content = _unmixed(content)
            return {**block, "content": [_prepared(each, cites) for each in content]}
        case {
            "type": "web_fetch_tool_result",
            "content": {"content": {"type": "document"} as page} as result,
        }:
            if bool(as_object(page.get("citations")).get("enabled")) != cites:
                return {**block, "content": {**result, "content": _prepared(page, cites)}}
    return block


def _unmixed(content: list[Json]) -> list[Json]:
    """The API lets nothing else stand beside a search result, but anything beside a document."""
    if any(each["type"] in ("image", "document") for each in content):
        return [_as_document(each) if each["type"] == "search_result" else each for each in content]
    return [
        search_result(each["text"], OTHER_TEXT, "") if each["type"] == "text" else each for each in content
    ]


def _as_document(result: Json) -> Json:
    source = {"type": "content", "content": result["content"]}
    return {"type": "document", "source": source, "title": result["title"], "context": result["source"]}


def _with_valid_citations(block: Json, titles: dict[str, list[object]]) -> Json:
    """The API refuses one whose index leads nowhere, as once a message or a file has been left out."""
    kept = []
    for citation in block["citations"]:
        kind, index = _target_of(citation)
        if index is None or titles[kind][index : index + 1] == [_title_in(citation)]:
            kept.append({key: value for key, value in citation.items() if key not in ("origin", "file_id")})
    return {**block, "citations": kept} if kept else text_block(block["text"])


class Origins:
    """Finds the call, the address and the file behind each citation of one response."""

    def __init__(self, sent: Sequence[HistoryMessage]) -> None:
        self._unread = sent  # Most responses cite nothing.
        self._written = 0  # How many of the response's own blocks have been read.
        self._names: dict[str, str] = {}  # Of the tools, by toolUseId.
        self._found: dict[str, list[tuple[Json, Json]]] = defaultdict(list)  # By type.

    def add_to(self, citation: Json, written: list[Json]) -> None:
        """`written` are the response's own blocks so far."""
        self._read(blocks_of(for_request(self._unread, cites=True)) + written[self._written :])
        self._unread, self._written = [], len(written)
        kind, index = _target_of(citation)
        found = self._found[kind]
        if index is None:
            alike = (origin for _page, origin in reversed(found) if origin["url"] == citation.get("url"))
        else:  # A file that is missing from the storage shifts the indexes.
            alike = (origin for each, origin in found[index:] if each.get("title") == _title_in(citation))
        if origin := next(alike, None):
            citation["origin"] = {**origin, "tool": self._names.get(origin["tool_use_id"], "")}

    def _read(self, blocks: list[Json]) -> None:
        self._names |= {block["id"]: block["name"] for block in blocks if block["type"] in CALLS}
        for citable, origin in _citable_in(blocks):
            self._found[citable["type"]].append((citable, origin))


def _citable_in(blocks: list[Json], tool_use_id: str = "") -> Iterator[tuple[Json, Json]]:
    """In the order that the API counts them, each with its origin."""
    for block in blocks:
        if block.get("type") == "text":
            continue
        origin = {"tool_use_id": block.get("tool_use_id", tool_use_id)}
        match block:
            case {"type": "document"}:
                stored = as_object(block.get("source")).get("hash", "")
                yield block, origin | {"url": block.get("context", ""), "hash": stored}
            case {"type": "search_result" | "web_search_result"}:
                yield block, origin | {"url": block.get("url", "")}
            case {"type": "tool_result" | "web_search_tool_result", "content": list(content)}:
                yield from _citable_in(objects_in(content), origin["tool_use_id"])
            case {"type": "web_fetch_tool_result", "content": {"content": {"type": "document"} as page}}:
                yield page, origin | {"url": block["content"].get("url", "")}


def _target_of(citation: Json) -> tuple[str, int | None]:
    match citation:
        case {"document_index": int(index)}:
            return "document", index
        case {"search_result_index": int(index)}:
            return "search_result", index
    return "web_search_result", None


def _title_in(citation: Json) -> object:
    return citation.get("document_title") or citation.get("title")
