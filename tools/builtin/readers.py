"""Reading and searching an attachment or a result that is too long to be sent whole."""

from collections.abc import Iterator, Sequence

from tools import ToolContext, tool
from tools.context import Attachment

PAGE = 20_000
MOST_MATCHES = 40
LONGEST_SEARCH = 200
AROUND = 200  # Characters shown on each side of a match.


@tool(read_only=True)
def read_attachment(file: str, context: ToolContext, offset: int = 0, search: str = "") -> str:
    """Read or search an attached file of which you were given only the start. It returns 20,000
    characters from `offset` on. With `search`, it returns how often that text occurs from `offset` on,
    and the first 40 lines that hold it, each with its number and its offset.

    Args:
        file: The id that the mark at the end of the file's excerpt gives, or the file's name.
        offset: How many characters to skip. A negative one counts from the end.
        search: Plain text to find, in upper or lower case. It is not a regular expression.
    """
    return _read(_find(context.files, file).text(), "file", offset, search)


@tool(read_only=True)
def read_result(context: ToolContext, tool_use_id: str = "", offset: int = 0, search: str = "") -> str:
    """Read or search the whole result of an earlier call, if you got only a part of it or it was summarized
    away. It returns 20,000 characters from `offset` on. With `search`, it returns the lines that hold that.

    Args:
        tool_use_id: The call's id. Without one, it lists the calls, or those whose result holds `search`.
        offset: How many characters to skip. A negative one counts from the end.
        search: Plain text to find, in upper or lower case.
    """
    if tool_use_id:
        return _read(context.results.text_of(tool_use_id), "result", offset, search)
    wanted = _folded(search)
    lines = [line for line, result in context.results.all() if wanted in _folded(result)]
    return _read("\n".join(lines), "list", offset, "") if lines else "No call's result holds that."


def _read(text: str, what: str, offset: int, search: str) -> str:
    if len(search) > LONGEST_SEARCH:
        raise ValueError(f"search can have {LONGEST_SEARCH} characters at most.")
    if offset >= len(text):
        raise ValueError(f"offset {offset} is past the end: the {what} has {len(text)} characters.")
    start = max(0, len(text) + offset) if offset < 0 else offset
    if search:
        return "\n".join(_matches(text, start, search))
    return _page(text, what, start)


def _find(files: Sequence[Attachment], wanted: str) -> Attachment:
    found = {each.id: each for each in files if wanted in (each.id, each.name)}
    if len(found) == 1:
        return found.popitem()[1]
    if found:
        problem = "Several files have that name. Give an id"
    else:
        problem = "No attached file has that id or name"
    listing = ", ".join(f"{each.id} ({each.name})" for each in found.values() or files)
    raise ValueError(f"{problem}. The files, oldest first: {listing or 'none'}.")


def _page(text: str, what: str, start: int) -> str:
    end = min(start + PAGE, len(text))
    line = text.count("\n", 0, start) + 1
    rest = f"Read on with offset={end}." if end < len(text) else f"End of {what}."
    return (
        f"[Characters {start} to {end} of {len(text)}, starting in line {line}.]\n{text[start:end]}\n[{rest}]"
    )


def _matches(text: str, start: int, search: str) -> Iterator[str]:
    folded = _folded(text)
    wanted = _folded(search)
    yield f"[Occurrences from offset {start} on: {folded.count(wanted, start)}.]"
    line = 1
    counted = 0
    size = 0
    for _ in range(MOST_MATCHES):
        at = folded.find(wanted, start)
        if at < 0 or size > PAGE:
            break
        line += text.count("\n", counted, at)
        counted = at
        line_start = text.rfind("\n", 0, at) + 1
        line_end = text.find("\n", at + len(wanted) - 1)
        if line_end < 0:
            line_end = len(text)
        first = max(line_start, at - AROUND)
        last = min(line_end, at + len(wanted) + AROUND)
        shown = "…" * (first > line_start) + text[first:last].rstrip("\r") + "…" * (last < line_end)
        yield f"line {line}, offset {first}: {shown}"
        # A match that straddles the cut of a long line must still be found.
        start = last + 1 - (len(wanted) if last < line_end else 0)
        size += len(shown)
    if folded.find(wanted, start) >= 0:
        yield f"[There are more. Search on with offset={start}.]"


def _folded(text: str) -> str:
    """In lower case, with every character at its old offset."""
    return text.replace("İ", "i").lower().replace("ς", "σ")
