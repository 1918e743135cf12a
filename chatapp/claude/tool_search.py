"""With many tools, most are deferred: Claude reads a definition only once its search has found it."""

from collections.abc import Collection, Container, Iterable, Sequence

from chatapp.claude.blocks import HistoryMessage, Json, blocks_of, to_json

NAME = "tool_search_tool_bm25"
TOOL: Json = {"type": "tool_search_tool_bm25_20251119", "name": NAME}
RESULT = "tool_search_tool_result"
# In characters of definitions, of which about four make a token.
LONGEST_WITHOUT_SEARCH = 40_000
LONGEST_LOADED = 10_000
HINT = "\n\nYou have more tools than are listed. Search for one before you say that you can't do something."
_MOST_HINTED = 100


def offer(system: str, tools: list[Json], first: Sequence[str]) -> tuple[str, list[Json]]:
    """The prompt with search, if that pays. Of the tools named `first`, those that fit stay loaded."""
    sizes = {tool["name"]: len(to_json(tool)) for tool in tools if "input_schema" in tool}
    if sum(sizes.values()) <= LONGEST_WITHOUT_SEARCH or NAME in sizes:
        return system, tools
    deferred = dict(sizes)
    room = LONGEST_LOADED
    for name in first:
        if sizes[name] <= room:
            room -= deferred.pop(name)
    # An MCP tool's name begins with its server's, which stands for all of them.
    groups = list(dict.fromkeys(name.partition("__")[0] for name in deferred))
    hint = f"{HINT} Their names begin with: {', '.join(groups[:_MOST_HINTED])}"
    if len(groups) > _MOST_HINTED:
        hint += ", and others"
    offered = [TOOL]
    for tool in tools:
        if tool["name"] in deferred:
            offered.append(tool | {"defer_loading": True})
        else:
            offered.append(tool)
    return f"{system}{hint}.", offered


def is_search(block: Json) -> bool:
    return bool(block["type"] == "server_tool_use" and block["name"].startswith("tool_search_tool_"))


def found_by(result: Json) -> list[str]:
    """The names in a search's result. An error has none."""
    match result:
        case {"type": kind, "content": {"tool_references": list(references)}} if kind == RESULT:
            return [each["tool_name"] for each in references if _is_reference(each)]
    return []


def lost(branch: Iterable[HistoryMessage], tools: Iterable[Json]) -> list[str]:
    """What the branch's searches used or found, and a request with these tools no longer defines."""
    named: set[str] = set()
    for block in blocks_of(message for message in branch if message.role == "assistant"):
        if is_search(block):
            named.add(block["name"])
        else:
            named.update(found_by(block))
    return sorted(named - {tool["name"] for tool in tools})


def without(blocks: list[Json], names: Collection[str]) -> list[Json]:
    """The API refuses a reference to a tool that isn't defined. A search's result goes with its call."""
    kept = (block for block in blocks if not (is_search(block) and block["name"] in names))
    return [_without_references(block, names) if found_by(block) else block for block in kept]


def _is_reference(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("tool_name"), str)


def _without_references(result: Json, names: Container[str]) -> Json:
    references = filter(_is_reference, result["content"]["tool_references"])
    kept = [each for each in references if each["tool_name"] not in names]
    return result | {"content": result["content"] | {"tool_references": kept}}
