"""Making a conversation of a log's messages, with exactly one result right after each call."""

from collections import defaultdict
from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from chatapp.claude import async_calls
from chatapp.claude.blocks import (
    CALLS,
    SERVER_CALLS,
    Json,
    is_blank,
    text_of,
    to_json,
    usable_id,
    with_blanks_joined,
)
from chatapp.claude.server_results import server_outcome
from chatapp.exchange.bundle import Bundle
from chatapp.exchange.logs import Said
from chatapp.models import Message, ToolCall
from chatapp.render.transcript.attachments import is_attachment
from chatapp.runs import results
from chatapp.toolbox import call_errors
from tools.results import Outcome, returned


@dataclass
class _Call:
    position: int  # Of its message in the log.
    block: Json
    result: Json | None = None
    updates: list[Json] = field(default_factory=list)  # Results with the status "running", which end nothing.
    updated_at: int | None = None  # The position of the message with the last of them.


def build(bundle: Bundle, log: list[Said], leaf: int | None) -> None:
    """`leaf` is the position in `log` of the message that ends the current branch."""
    calls = _pair(bundle, log)
    _rename(bundle, log, calls)
    by_block = {id(call.block): call for call in calls}
    used = {id(call.result) for call in calls if call.block["type"] == "tool_use"}
    used |= {id(update) for call in calls for update in call.updates}
    paired = {id(call.result) for call in calls}
    ends: dict[int | None, int | None] = {None: None}  # By position in the log, an index into the bundle.
    # A system prompt is no turn. It waits, by position, to be shown with the next message.
    prompts: dict[int | None, list[Json]] = {}
    for position, said in enumerate(log):
        bundle.leaf = ends[position] = ends[said.parent]
        blocks = [block for block in said.blocks if id(block) not in used]
        if said.role == "system":
            blocks = [{"type": "system", "text": text_of(blocks)}]
            bundle.repairs.append(_("The log's system prompt is shown, but Tooltrail's own is sent."))
        waiting = prompts.get(said.parent, [])
        if not blocks or said.role == "system":
            prompts[position] = waiting + blocks
            continue
        blocks = with_blanks_joined(blocks + waiting)
        kind = Message.Kind.ASSISTANT if said.role == "assistant" else Message.Kind.USER
        message = Message(kind=kind, blocks=blocks, created_at=None)
        for index, block in enumerate(blocks):
            if not _is_sendable(block, said.role, id(block) in paired):
                message.withheld.append(index)
                _report_withheld(bundle, said, block)
                if "tool_use_id" in block or block["type"] in CALLS:  # Else it would pass for half of a pair.
                    blocks[index] = {"type": f"stray_{block['type']}", "block": block}
        bundle.leaf = bundle.add(message, bundle.leaf)
        by_index = {index: by_block[id(block)] for index, block in enumerate(blocks) if id(block) in by_block}
        _add_calls(bundle, said, message, by_index)
        ends[position] = bundle.leaf
    bundle.leaf = ends[leaf]
    _add_last_prompts(bundle, prompts.get(leaf, []))


def _add_last_prompts(bundle: Bundle, prompts: list[Json]) -> None:
    """No message follows these, so the one before shows them."""
    if not prompts:
        return
    for message in reversed(bundle.messages):
        if message.kind != Message.Kind.RESULTS:
            message.withheld += range(len(message.blocks), len(message.blocks) + len(prompts))
            message.blocks += prompts
            return


def _pair(bundle: Bundle, log: list[Said]) -> list[_Call]:
    calls: list[_Call] = []
    waiting: dict[tuple[bool, str], list[_Call]] = defaultdict(list)  # By whether it is a server's, and id.
    early: list[tuple[Said, Json]] = []  # Results that came before any call of their id.
    for position, said in enumerate(log):
        for index, block in enumerate(said.blocks):
            if block["type"].startswith("mcp_"):
                continue  # Only a request that names their MCP server may hold these.
            if block["type"] in CALLS and said.role == "assistant":
                calls.append(_Call(position, block))
                waiting[block["type"] in SERVER_CALLS, block["id"]].append(calls[-1])
            elif "tool_use_id" in block:
                id_ = block["tool_use_id"]
                by_server = block["type"] != "tool_result"
                candidates = waiting[by_server, id_]
                if not candidates:
                    if not by_server:
                        early.append((said, block))
                    continue
                nearest = _nearest(candidates, position)
                if async_calls.is_running(block):
                    candidates[nearest].updates.append(block)
                    candidates[nearest].updated_at = position
                    continue
                call = candidates.pop(nearest)
                call.result = block
                follows_other_content = index > 0 and "tool_use_id" not in said.blocks[index - 1]
                is_late = said.parent != call.position or follows_other_content
                if call.updates:
                    what = _("The call %s ran in the background. Its final result now comes right after it.")
                    _report(bundle, said, what, id_)
                elif is_late and not by_server:
                    _report(bundle, said, _("The result of %s was moved to right after its call."), id_)
    for said, block in early:
        id_ = block["tool_use_id"]
        candidates = waiting[False, id_]
        if not candidates:
            continue
        if async_calls.is_running(block):
            candidates[0].updates.append(block)
        else:
            candidates.pop(0).result = block
            _report(bundle, said, _("The result of %s was moved to right after its call."), id_)
    return calls


def _nearest(waiting: list[_Call], position: int) -> int:
    """Which of the calls that share an id is meant by the next result in the message at `position`.

    It is one of the nearest message. Within that, only the order is left to go by.
    """
    nearest = [index for index, call in enumerate(waiting) if call.position == waiting[-1].position]
    return next((index for index in nearest if waiting[index].updated_at != position), nearest[0])


def _rename(bundle: Bundle, log: list[Said], calls: list[_Call]) -> None:
    taken: set[str] = set()
    for call in calls:
        old = call.block["id"]
        is_repeated = usable_id(old, ()) in taken
        new = usable_id(f"{old}_{len(taken) + 1}" if is_repeated else old, taken)
        taken.add(new)
        if new != old:
            what = _("The id “%s” was repeated or not allowed. Its call and result now share a new one.")
            _report(bundle, log[call.position], what, old)
            call.block["id"] = new
            if call.result:
                call.result["tool_use_id"] = new


def _is_sendable(block: Json, role: str, is_paired_result: bool) -> bool:
    if block["type"] == "text":
        return not is_blank(block)
    if role == "assistant":
        return block["type"] in ("tool_use", "server_tool_use") or is_paired_result
    return is_attachment(block)


def _report_withheld(bundle: Bundle, said: Said, block: Json) -> None:
    kind = block["type"]
    if kind == "tool_result":
        _report(
            bundle, said, _("The result of %s has no call. It is shown, but not sent."), block["tool_use_id"]
        )
    elif kind not in ("text", "thinking", "redacted_thinking", "system") and not kind.startswith("unusable_"):
        _report(bundle, said, _("A block of type %s is shown, but not sent."), kind)


def _add_calls(bundle: Bundle, said: Said, message: Message, calls: dict[int, _Call]) -> None:
    ours = []
    for index, call in calls.items():
        block = call.block
        by_server = call.block["type"] in SERVER_CALLS
        row = ToolCall(conversation=bundle.conversation, message=message, index=index, created_at=None)
        row.tool_use_id = block["id"]
        row.name = block["name"][:128]
        row.by_server = by_server
        row.input = to_json(block["input"])
        if call.result is None and call.updates:
            results.set_outcome(row, call_errors.LOG_ENDED)
            what = _("The call %s was still running when the log ended, and now has an error that says so.")
            _report(bundle, said, what, block["id"])
        elif call.result is None:
            results.set_outcome(row, call_errors.NOT_IN_LOG)
            _report(
                bundle, said, _("The call %s had no result, and now has an error that says so."), block["id"]
            )
        elif by_server:
            results.set_outcome(row, server_outcome(call.result))
        else:
            row.images = [each for each in call.result["content"] if is_attachment(each)]
            results.set_outcome(row, _outcome(call.result))
        bundle.tool_calls.append(row)
        if not by_server:
            ours.append(row)
    if ours:
        answer = Message(kind=Message.Kind.RESULTS, blocks=results.blocks_for(ours), created_at=None)
        bundle.leaf = bundle.add(answer, bundle.leaf)
        bundle.results += [(answer, row) for row in ours]


def _outcome(result: Json) -> Outcome:
    others = [block for block in result["content"] if not is_attachment(block)]
    text = "\n".join(
        block.get("text") or f"[Left out: {block['type']}]" for block in others if not is_blank(block)
    )
    if result["is_error"]:
        return Outcome("error", text if text.strip() else "Error")
    if len(others) < len(result["content"]):
        return Outcome("success", text)
    return returned(text)


def _report(bundle: Bundle, said: Said, what: str, subject: str) -> None:
    bundle.repairs.append(f"{said.place}: {what % subject}")
