"""A conversation as a file. All formats but our own hold the current branch only."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

from django.conf import settings
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from chatapp.claude import async_calls, converse, demo, history, request
from chatapp.claude.blocks import CALLS, Json
from chatapp.db.transactions import snapshot
from chatapp.exchange import native
from chatapp.models import Branch, Conversation, Message, ModelCall, ToolCall, files
from chatapp.render import entries, trace
from chatapp.render.viewer import Viewer


@dataclass(frozen=True)
class Format:
    label: object
    suffix: str
    write: Callable[[Branch, Viewer], str | Json]


def formats_for(viewer: Viewer) -> dict[str, Format]:
    """The others are histories, and a history can't do without its calls' details."""
    return FORMATS if viewer.inspects else {"markdown": FORMATS["markdown"]}


@snapshot()
def export(conversation: Conversation, name: str, viewer: Viewer, leaf_id: int | None = None) -> str:
    conversation.refresh_from_db()
    written = FORMATS[name].write(conversation.branch(leaf_id), viewer)
    return written if isinstance(written, str) else json.dumps(written, ensure_ascii=False, indent=1) + "\n"


def _request(branch: Branch, viewer: Viewer, takes_async: bool = True) -> Json:
    """The history as the next request would hold it, with the last request's prompt and tools."""
    whole = branch.history()
    last = ModelCall.objects.all().latest_on(whole) if whole else None
    omissions = history.Omissions(**last.omissions | {"suspects": []}) if last else history.Omissions()
    system, tools = (last.prompt.system, last.prompt.tools) if last else ("", [])
    if last:
        defined = [tool["name"] for tool in tools] if takes_async and async_calls.WAIT_TOOL in tools else []
        omissions = omissions.with_calls_folded(whole, defined, sent=last.leaf.depth)
    sent, merged = history.build(whole, omissions), []
    for _role, group in groupby(sent, key=lambda each: each.role):  # Converse insists that roles alternate.
        first, *rest = group
        blocks = [block for each in (first, *rest) for block in each.blocks]
        merged.append(first.holding(files.inline(branch.conversation.pk, blocks)))
    model = last.model if last and last.model != demo.MODEL else settings.TOOLTRAIL_MODEL
    called = dict.fromkeys(b["name"] for each in merged for b in each.blocks if b["type"] == "tool_use")
    tools = tools or [
        {"name": name, "input_schema": {"type": "object"}} for name in called
    ]  # Bedrock needs some.
    body = request.body({"model": model, "max_tokens": settings.LIMITS.max_tokens}, system, tools, merged)
    del body["stream"]
    return body


def _markdown(branch: Branch, viewer: Viewer) -> str:
    conversation = branch.conversation
    lines = [f"# {_escaped(conversation.title)}"]
    whole = conversation.tool_calls.only("result").in_bulk()
    for entry in entries.load(branch, viewer, is_running=True):
        message = entry.message
        if message.kind == Message.Kind.LATE:
            lines.append("## " + gettext("Late result"))
            for late in entry.late:
                lines += [_heading(late), _fenced(whole[late.pk].result) if viewer.sees_details else ""]
        elif message.kind != Message.Kind.ASSISTANT:
            lines.append("## " + gettext("User"))
        elif entry.opens_answer:
            lines.append(
                "## " + (gettext("Scripted demo, not Claude") if message.model == demo.MODEL else "Claude")
            )
        for kind, group in groupby(enumerate(message.blocks), key=lambda each: each[1]["type"]):
            blocks = dict(group)
            if kind == "text":
                text = "".join(block["text"] for block in blocks.values())
                lines.append(text if message.kind == Message.Kind.ASSISTANT else _fenced(text))
            elif kind in CALLS:
                for call in filter(None, map(entry.calls.get, blocks)):
                    is_late = call.pk in entry.late_in
                    lines.append(_heading(call, gettext("in the background") if is_late else ""))
                    if viewer.sees_details:
                        lines.append(_fenced(trace.pretty(call.input)))
                        lines += [] if is_late else [_fenced(whole[call.pk].result)]
            else:
                lines += [_other(block) for block in blocks.values() if "tool_use_id" not in block]
    return "\n\n".join(filter(str.strip, lines)) + "\n"


def _heading(call: ToolCall, note: str = "") -> str:
    notes = [
        call.get_state_display(),
        call.get_origin_display(),
        call.seconds and trace.duration(call.seconds),
        note,
    ]
    return f"**{_escaped(call.name)}** `{_word(call.tool_use_id)}`: {', '.join(str(n) for n in notes if n)}"


def _other(block: Json) -> str:
    if block["type"] == "thinking":
        return f"*{gettext('Thinking')}*\n\n{_fenced(block['thinking'])}"
    name = block["source"].get("name", "") if block["type"] in ("image", "document") else ""
    return _escaped(f"[{block['type']} {name}".strip() + "]")


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>&])", r"\\\1", " ".join(text.split()))


def _word(text: str) -> str:
    return re.sub(r"[^\w-]", "_", text)


FORMATS = {
    "tooltrail": Format(
        _("Tooltrail: everything"), "tooltrail.json", lambda b, v: native.dump(b.conversation, v.in_admin)
    ),
    "messages": Format(_("Messages API request"), "messages.json", _request),
    "converse": Format(
        _("Bedrock Converse request"),
        "converse.json",
        lambda b, v: converse.request(_request(b, v, takes_async=False)),
    ),
    "markdown": Format(_("Markdown"), "md", _markdown),
}
