"""A branch as Markdown, in which a user's or a tool's text stays text."""

import contextlib
import re
from collections.abc import Iterable
from itertools import groupby

from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext

from chatapp.claude.blocks import CALLS, Json
from chatapp.files import tables
from chatapp.models import Branch, Conversation, Message, ToolCall
from chatapp.render import markdown
from chatapp.render.markdown import escaped
from chatapp.render.transcript import entries, notices, outputs, sources, sub_agents, trace
from chatapp.render.usage import count
from chatapp.render.viewer import Viewer
from chatapp.waits.server_question import ServerQuestion, answered


def write(branch: Branch, viewer: Viewer) -> str:
    conversation = branch.conversation
    lines = [f"# {escaped(conversation.title)}"]
    whole = conversation.tool_calls.only("result").in_bulk()
    for entry in entries.load(branch, viewer, is_running=True):
        message = entry.message
        if message.kind == Message.Kind.COMPACTION:
            lines.append("## " + gettext("Claude goes on from a summary of what came before"))
        elif message.kind == Message.Kind.LATE:
            lines.append("## " + gettext("Late result"))
            for late in entry.late:
                lines.append(_heading(late))
                lines.append(_fenced(whole[late.pk].result) if viewer.sees_details else "")
            lines += _outputs(entry.late, viewer)
        elif message.kind in (Message.Kind.USER, Message.Kind.SUMMARY):
            lines.append("## " + gettext("User"))
        elif entry.opens_answer:
            lines.append("## " + (gettext("Scripted demo, not Claude") if message.is_scripted else "Claude"))
        marks = sources.Marks()
        for kind, group in groupby(enumerate(message.blocks), key=lambda each: each[1]["type"]):
            blocks = dict(group)
            if kind == "text":
                text = marks.markdown_of(blocks.values())
                lines.append(_closed(text) if message.kind == Message.Kind.ASSISTANT else _fenced(text))
            elif kind in CALLS:
                for call in filter(None, map(entry.calls.get, blocks)):
                    is_late = call.pk in entry.late_in
                    lines.append(_heading(call, gettext("in the background") if is_late else ""))
                    if viewer.sees_details:
                        lines.append(_fenced(trace.pretty(call.input)))
                        lines += map(_answer, answered(call))
                    if call.pk in entry.sub_agents:
                        lines.append(_quoted(_of_sub_agent(call, viewer)))
                    if viewer.sees_details and not is_late:
                        lines.append(_fenced(whole[call.pk].result))
                lines += _outputs(entry.handing_over(blocks), viewer)
            else:
                lines += [_other(block) for block in blocks.values() if "tool_use_id" not in block]
        lines.append(marks.as_list())
        lines += [f"*{escaped(notices.explain(each))}*" for each in entry.endings]
    return "\n\n".join(filter(str.strip, lines)) + "\n"


def _of_sub_agent(call: ToolCall, viewer: Viewer) -> str:
    own = Conversation.objects.get(parent_call=call.pk)
    if viewer.sees_details:
        return write(own.branch(), viewer)
    calls = sub_agents.load([call], viewer, is_whole=True)[call.pk].calls
    return "\n\n".join(map(_heading, calls))


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in re.split(r"\r\n?|\n", text.strip())) if text else ""


def _closed(text: str) -> str:
    """A reply that ends inside a code block would take the rest of the file into it."""
    if "```" not in text and "~~~" not in text:
        return text
    last = markdown.parse(text + "\n\nmore")[-1]
    if last.tag != "pre" or not last.line:
        return text
    fence = re.search("`+|~+", re.split(r"\r\n?|\n", text)[last.line - 1])
    note = gettext("The reply ends inside this code block.")
    if fence:
        return "\n".join([text.removesuffix("\n"), fence[0], "", f"*{note}*"])
    return text


def _heading(call: ToolCall, note: str = "") -> str:
    notes = [
        call.get_state_display(),
        call.get_origin_display(),
        call.seconds and trace.duration(call.seconds),
        note,
    ]
    return f"**{escaped(call.name)}** `{_word(call.tool_use_id)}`: {', '.join(str(n) for n in notes if n)}"


def _answer(question: ServerQuestion) -> str:
    said = f"{question.text} → {question.said or gettext('Declined')}"
    return f"**{escaped(question.server)}** {escaped(said)}"


def _outputs(calls: Iterable[ToolCall], viewer: Viewer) -> list[str]:
    lines = []
    for call in calls:
        if call.is_delegated and viewer.sees_details:  # Its sub-agent is quoted, with them.
            continue
        for output in call.outputs:
            name = escaped(output.get("name") or output.get("title") or gettext("Table"))
            head = f"**{name}** `{_word(call.tool_use_id)}`"
            if output["type"] == "file":
                lines.append(
                    f"{head}: {outputs.kind_of(output['media_type'])}, {filesizeformat(output['size'])}"
                )
            else:
                lines += _table(head, call, output)
    return lines


def _table(head: str, call: ToolCall, table: Json) -> list[str]:
    names = [column["name"] for column in table["columns"]]
    rows = table["first_page"]
    with contextlib.suppress(FileNotFoundError):
        stop = tables.page_size(len(names), is_long=True)
        rows = list(map(tables.as_shown, tables.rows(call.conversation.root_id, table, stop=stop)))
    numbers = {"first": min(1, len(rows)), "last": len(rows), "all": count(table["count"])}
    lines = [[escaped(cell).replace("|", "\\|") for cell in row] for row in [names, *rows]]
    lines.insert(1, ["--:" if column["is_number"] else "---" for column in table["columns"]])
    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines) if names else ""
    return [f"{head}: " + gettext("Rows %(first)s–%(last)s of %(all)s") % numbers, grid]


def _other(block: Json) -> str:
    if block["type"] == "thinking":
        return f"*{gettext('Thinking')}*\n\n{_fenced(block['thinking'])}"
    if block["type"] in ("image", "document"):
        name = block["source"].get("name", "")
    else:
        name = ""
    return escaped(f"[{block['type']} {name}".strip() + "]")


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def _word(text: str) -> str:
    return re.sub(r"[^\w-]", "_", text)
