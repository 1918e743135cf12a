"""Storing how a run's tool calls are getting on, and choosing those that start next."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from django.conf import settings
from django.utils import timezone

from chatapp.claude.blocks import Json, to_json
from chatapp.claude.stream import Content
from chatapp.models import Run, ToolCall
from chatapp.runs import background, endings, needs, responses, results
from chatapp.toolbox import catalog, permissions
from chatapp.toolbox.options import Options
from tools.definition import Tool
from tools.needs import Need
from tools.results import Outcome, failed, raised

_TOO_MANY = failed(
    f"This call was not run: {background.MOST_OPEN} background calls are running. Wait for one."
)


@dataclass(frozen=True)
class Start:
    """A call that is stored as running, and that the run's owner must now run."""

    call_id: int
    message_id: int  # The response that asks for it.
    tool_use_id: str
    tool: Tool
    input: Json
    time_zone: str
    resumed: Need


@dataclass(frozen=True)
class Report:
    """What the owner knows of a call that it has started."""

    call_id: int
    started_at: datetime
    progress: str = ""
    outcome: Outcome | None = None  # None while it runs.
    images: tuple[Json, ...] = ()
    outputs: tuple[Json, ...] = ()
    result_words: str | None = None
    ended_at: datetime | None = None
    question: Need | None = None  # What its server is asking now, over the open request.


@dataclass(frozen=True)
class News:
    """What the owner brings to a transition."""

    reports: Sequence[Report] = ()
    running: Mapping[int, Tool] = field(default_factory=dict)  # The calls that it still has going.
    is_draining: bool = False  # The server is shutting down: finish what runs, start nothing.
    servers: permissions.Servers = field(default_factory=dict)


def store(run: Run, news: News, calls: list[ToolCall]) -> None:
    """Store the reports. A call that is still going ends here if the user has pressed Stop or Cancel."""
    reports, changed = {report.call_id: report for report in news.reports}, []
    for call in calls:
        if report := reports.get(call.pk):
            call.started_at, call.progress = report.started_at, report.progress
        if report and report.outcome and (need := report.outcome.need):
            changed.append(needs.wait_for(call, need))
            needs.pass_if_entered(run, call)
            if need["kind"] == "connection":
                catalog.note_accounts(need["server"])
        elif report and report.outcome:
            call.images, call.outputs = list(report.images), list(report.outputs)
            call.result_words = report.result_words
            changed.append(results.end(call, report.outcome, report.ended_at))
        elif call.pk in news.running and (run.stop_requested or call.cancel_requested):
            changed.append(results.end(call, endings.cancelled(news.running[call.pk], run.stop_requested)))
        elif report and report.question and report.question["live"] != call.need.get("live"):
            changed.append(needs.wait_for(call, report.question))
        elif report and not report.question and call.waits_for:  # The server has withdrawn its question.
            call.state = ToolCall.State.RUNNING
            changed.append(call)
        elif report:
            call.save(update_fields=["started_at", "progress"])
    results.save(changed)


def start(run: Run, news: News, calls: list[ToolCall]) -> list[Start]:
    """Mark as many queued calls as running as there is room for. This also saves those that are new."""
    queued = [call for call in calls if call.state == ToolCall.State.QUEUED]
    starting: list[ToolCall] = []
    if queued and not run.stop_requested:
        # The policies count as they stand now, whatever was offered.
        tools, room = permissions.for_run(run, news.servers).tools, _room(run, news, calls)
        for call in queued:
            if call.is_wait:
                call.state, call.started_at = ToolCall.State.RUNNING, timezone.now()
            elif call.is_async and background.is_full(calls):
                results.end(call, _TOO_MANY)
            elif _is_cleared(run, call, tools) and len(starting) < room:
                starting.append(_mark_running(call, tools[call.name]))
    results.save([call for call in queued if call.pk is None or call.state != ToolCall.State.QUEUED])
    return [_start_of(run, call, tools[call.name]) for call in starting]


def start_early(run: Run, news: News, content: Content, calls: list[ToolCall]) -> list[Start]:
    """Start the read-only calls whose blocks have closed, while the response streams. They join `calls`."""
    message, room = run.head, _room(run, news, calls)
    if message is None or room <= 0:
        return []
    tools = permissions.for_run(run, news.servers).tools
    passed_over = {call.index for call in calls if call.message_id == message.pk}
    passed_over |= content.unfinished | set(content.bad_inputs)
    message.blocks = content.blocks
    starting = [
        _mark_running(responses.call_for(run, message, index), tool)
        for index, block in enumerate(content.blocks)
        if block["type"] == "tool_use" and index not in passed_over
        if (tool := tools.get(block["name"])) and tool.may_start_early
    ][:room]
    if starting:
        message.save(update_fields=["blocks", "revision"])  # No execution is ever without its block.
        results.save(starting)
    calls += starting
    return [_start_of(run, call, tools[call.name]) for call in starting]


def _room(run: Run, news: News, calls: list[ToolCall]) -> int:
    """Calls that no longer hold Claude up take none."""
    most = settings.LIMITS.max_parallel_calls if Options.of(run).parallel else 1
    holding = sum(background.is_executing(call) and not background.is_due(call) for call in calls)
    return 0 if news.is_draining else most - holding


def _mark_running(call: ToolCall, tool: Tool) -> ToolCall:
    call.state, call.started_at, call.read_only = ToolCall.State.RUNNING, timezone.now(), tool.read_only
    call.is_cancellable, call.ahead_until = tool.background, None  # It may have started early, and waited.
    return call


def _start_of(run: Run, call: ToolCall, tool: Tool) -> Start:
    given, zone = json.loads(call.input), Options.of(run).time_zone
    return Start(call.pk, call.message_id, call.tool_use_id, tool, given, zone, call.need)


def _is_cleared(run: Run, call: ToolCall, tools: dict[str, Tool]) -> bool:
    """A call that isn't cleared to run ends with an error, or waits for the user."""
    if call.name not in tools and (server := permissions.server_to_connect(run, call.name)):
        needs.wait_for(call, Need(kind="connection", server=server, challenge={}))
    elif (tool := tools.get(call.name)) is None:
        problem = f'The tool "{call.name}" is unknown, or switched off.'
        results.end(call, failed(f"{problem} You can use: {', '.join(tools)}."))
    elif tool.asks_user or (tool.needs_approval and call.decided_at is None):
        _ask(call, tool)
    return call.state == ToolCall.State.QUEUED


def _ask(call: ToolCall, tool: Tool) -> None:
    try:
        # Nobody should be asked about a call that can't run.
        arguments = tool.arguments(json.loads(call.input))
    except Exception as error:
        results.end(call, raised(error))
    else:
        call.state, call.is_question = ToolCall.State.AWAITING_APPROVAL, tool.asks_user
        call.need = {}  # It may have waited for a connection first.
        if tool.asks_user:  # Its choices may have been a string.
            call.input = to_json(arguments)
