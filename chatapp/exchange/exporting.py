"""A conversation as a file. All formats but our own hold the current branch only."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

from django.utils.translation import gettext_lazy as _

from chatapp.claude import async_calls, citations, compaction, converse, demo, history, request
from chatapp.claude.blocks import HistoryMessage, Json, result_block
from chatapp.conf import config
from chatapp.db.transactions import snapshot
from chatapp.exchange import markdown, native
from chatapp.models import Branch, Conversation, Message, ModelCall, stored_files
from chatapp.render.viewer import Viewer
from chatapp.runs import results

_UNFINISHED = "Error: This call had not ended when the conversation was exported."


@dataclass(frozen=True)
class Format:
    label: object
    suffix: str
    write: Callable[[Branch, Viewer], str | Json]


def formats_for(viewer: Viewer) -> dict[str, Format]:
    """The others are histories, and a history can't do without its calls' details."""
    if viewer.inspects:
        return FORMATS
    return {"markdown": FORMATS["markdown"]}


@snapshot()
def export(conversation: Conversation, name: str, viewer: Viewer, leaf_id: int | None = None) -> str:
    conversation.refresh_from_db()
    written = FORMATS[name].write(conversation.branch(leaf_id), viewer)
    return written if isinstance(written, str) else native.as_json(written)


def _request(branch: Branch, viewer: Viewer, is_for_converse: bool = False) -> Json:
    """The history as the next request would hold it, with the last request's prompt and tools."""
    whole = _with_results_so_far(branch.history())
    last = ModelCall.objects.all().latest_on(whole) if whole else None
    if last:
        omissions = history.Omissions(**last.omissions | {"suspects": []})
    else:
        omissions = history.Omissions()
    system, tools = (last.prompt.system, last.prompt.tools) if last else ("", [])
    if last:
        defined = []
        if not is_for_converse and async_calls.WAIT_TOOL in tools:
            defined = [tool["name"] for tool in tools]
        omissions = omissions.with_calls_folded(
            compaction.since(whole, omissions.declined), defined, sent=last.leaf.depth
        )
    told = last.parameters if last else {}  # Claude's thinking is valid only with these in their places.
    sent = request.introduced(history.build(whole, omissions), told.get("about"), told.get("situation"))
    merged = []
    for _role, group in groupby(sent, key=lambda each: each.role):  # Converse insists that roles alternate.
        first, *rest = group
        blocks = [block for each in (first, *rest) for block in each.blocks]
        merged.append(first.holding(stored_files.inline(branch.conversation.root_id, blocks)))
    if last and last.model != demo.MODEL:
        model = last.model
    else:
        model = config().model
    called = dict.fromkeys(b["name"] for each in merged for b in each.blocks if b["type"] == "tool_use")
    # Bedrock refuses a history that holds calls unless the request defines tools.
    tools = tools or [{"name": name, "input_schema": {"type": "object"}} for name in called]
    cites = told.get("citations") == citations.ON and not is_for_converse
    merged = citations.for_request(merged, cites=cites)
    body = request.body({"model": model, "max_tokens": config().max_tokens}, system, tools, merged)
    del body["stream"]
    return body


def _with_results_so_far(whole: list[HistoryMessage]) -> list[HistoryMessage]:
    """A results message is empty until its last call ends, and the API wants a result for each call."""
    still_open = Message.objects.filter(kind=Message.Kind.RESULTS, state=Message.State.OPEN)
    message = still_open.filter(pk=whole[-1].id).first() if whole else None
    if message is None:
        return whole
    calls = list(message.results.all().with_head(config().max_result_chars).order_by("index"))
    blocks = [
        block if call.is_finished else result_block(call.tool_use_id, _UNFINISHED, is_error=True)
        for call, block in zip(calls, results.blocks_for(calls), strict=True)
    ]
    return [*whole[:-1], whole[-1].holding(blocks)]


FORMATS = {
    "tooltrail": Format(
        _("Tooltrail: everything"),
        "tooltrail.json",
        lambda b, v: native.dump(b.conversation, v.sees_tracebacks),
    ),
    "messages": Format(_("Messages API request"), "messages.json", _request),
    "converse": Format(
        _("Bedrock Converse request"),
        "converse.json",
        lambda b, v: converse.request(_request(b, v, is_for_converse=True)),
    ),
    "markdown": Format(_("Markdown"), "md", markdown.write),
}
