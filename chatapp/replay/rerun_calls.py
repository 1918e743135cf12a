"""For `replay --tools-only`: running a recorded read-only call against today's code."""

import asyncio
from collections.abc import Collection
from uuid import uuid4
from zoneinfo import ZoneInfo

from chatapp.claude import compaction, media
from chatapp.claude.blocks import Json, parse_input
from chatapp.files import outputs
from chatapp.files.attachments import Stored
from chatapp.models import CatalogTool, ToolCall
from chatapp.replay import current_setup
from chatapp.replay.comparison import Comparison, Side, Verdict
from chatapp.replay.recording import RecordedTurn
from chatapp.runs import results
from chatapp.toolbox.options import known_time_zone
from chatapp.toolbox.permissions import Servers
from tools import ToolContext
from tools.definition import Tool
from tools.execution import Executor


def tool_for(
    turn: RecordedTurn, call: ToolCall, skip: Collection[str], servers: Servers
) -> Tool | Comparison:
    """The tool, only if it may run for this call. Otherwise the verdict."""
    found = Comparison(_subject(call))
    if call.name in skip:
        return found.ending(Verdict.SKIPPED, "It is named by --skip.")
    if call.name == compaction.READER:
        return found.ending(Verdict.SKIPPED, "It only reads other results.")
    if call.is_delegated:
        return found.ending(Verdict.SKIPPED, "Its sub-agent's own calls follow.")
    if not call.read_only:
        return found.ending(Verdict.SKIPPED, "It wasn't recorded as a read-only call that ran.")
    if call.origin == ToolCall.Origin.REPLACED or call.state not in ("success", "error"):
        return found.ending(Verdict.SKIPPED, "The recorded result isn't the tool's own.")
    tool = current_setup.toolbox(turn, current_setup.Setup("", turn.options.model), servers).tools.get(
        call.name
    )
    if tool is None and not CatalogTool.objects.filter(name=call.name, is_present=True, problem="").exists():
        return found.ending(Verdict.DIFFERENT, "There is no such tool today.")
    if tool is None:
        return found.ending(Verdict.SKIPPED, "Its tool is off today, or limited to groups.")
    if not tool.read_only or tool.asks_user or tool.delegates:
        return found.ending(Verdict.SKIPPED, "Its tool isn't read-only today.")
    return tool


async def rerun(turn: RecordedTurn, call: ToolCall, tool: Tool, executor: Executor) -> Comparison:
    zone = ZoneInfo(known_time_zone(turn.options.time_zone))
    attached = [_RecordedFile(turn, source) for source in turn.attached]
    context = ToolContext(turn.owner, zone, call.tool_use_id, files=attached)
    try:
        given = parse_input(call.input)
    except ValueError as error:
        return Comparison(_subject(call)).ending(Verdict.ERROR, "Its recorded input is damaged.", str(error))
    outcome = await executor.run_outside_a_chat(tool, given, context)
    if outcome.need:
        return Comparison(_subject(call)).ending(
            Verdict.SKIPPED, f"It would wait for a person: {outcome.need.kind}."
        )
    # No conversation has this id, so `keep` deletes the files once it has described them.
    kept = await asyncio.to_thread(outputs.keep, uuid4(), outcome)
    now = ToolCall(images=kept.images, outputs=kept.outputs)
    results.set_outcome(now, kept.outcome)
    found = Comparison(_subject(call), Side(_result(call)), Side(_result(now)))
    if found.recorded != found.replayed:
        found.ending(Verdict.DIFFERENT, "Its result changed.")
    return found


def _subject(call: ToolCall) -> str:
    return f"{call.name} {call.input}"


def _result(call: ToolCall) -> str:
    """The text tells only of a table's first rows and of a file's size, so their hashes are added."""
    lines = [f"[image {source['hash']}]" for source in media.sources_in(call.images)]
    lines += [f"[{output['type']} {output['hash']}]" for output in call.outputs]
    return "\n".join([f"[{call.state}]", call.result, *lines])


class _RecordedFile(Stored):
    def __init__(self, turn: RecordedTurn, source: Json) -> None:
        super().__init__(uuid4(), source)
        self._turn = turn

    def _form(self, hash: str) -> bytes:
        return self._turn.read_file(hash)
