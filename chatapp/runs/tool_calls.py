"""Storing how a run's tool calls are getting on, and choosing those that start next."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import assert_never

from django.utils import timezone

from chatapp.claude.blocks import Json, to_json
from chatapp.claude.stream import Content
from chatapp.conf import config
from chatapp.models import About, Run, ToolCall
from chatapp.runs import approvals, background, responses, results, sub_agents, waiting
from chatapp.toolbox import call_errors, catalog, permissions
from chatapp.toolbox.options import Options
from chatapp.users import User, may_chat
from chatapp.waits import server_question
from chatapp.waits.approval import Approval
from chatapp.waits.approver import Approver
from chatapp.waits.connection import Connection
from chatapp.waits.question import Question
from tools.definition import Tool
from tools.needs import Answers, Need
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
    user: User  # As they are now, and not as when the run began.
    about: About | None
    time_zone: str
    answers: Answers


@dataclass(frozen=True)
class Report:
    """What the owner knows of a call that it has started."""

    call_id: int
    started_at: datetime
    progress: str = ""
    outcome: Outcome | None = None  # None while it runs.
    images: tuple[Json, ...] = ()
    outputs: tuple[Json, ...] = ()
    sources: tuple[Json, ...] = ()
    ended_at: datetime | None = None
    question: Need | None = None  # What its server is asking now, over the open request.

    def add_to(self, call: ToolCall) -> None:
        """What came with its outcome."""
        call.images = list(self.images)
        call.outputs = list(self.outputs)
        call.sources = list(self.sources)


@dataclass(frozen=True)
class News:
    """What the owner brings to a transition."""

    reports: Sequence[Report] = ()
    running: Mapping[int, Tool] = field(default_factory=dict)  # The calls that it still has going.
    is_draining: bool = False  # The server is shutting down: finish what runs, start nothing.
    servers: permissions.Servers = field(default_factory=dict)


def store(run: Run, news: News, calls: list[ToolCall]) -> None:
    """Store the reports. A call that is still going ends here if the user has pressed Stop or Cancel."""
    reports = {report.call_id: report for report in news.reports}
    owner_id = run.conversation.owner_id
    ended = []
    for call in calls:
        report = reports.get(call.pk)
        if report:
            call.started_at = report.started_at
            call.progress = report.progress
        if report and report.outcome and call.is_being_judged:
            approvals.take_ruling(run, call, report.outcome)
        elif report and report.outcome and report.outcome.need:
            waiting.follow_live_question(call, None, owner_id)
            waiting.begin(call, report.outcome.need, owner_id)
            if report.outcome.need.kind == Connection.name:
                catalog.note_accounts(report.outcome.need.requests[0]["server"])
        elif report and report.outcome:
            report.add_to(call)
            ended.append(results.end(call, report.outcome, report.ended_at))
        elif call.pk in news.running and run.stop_requested and call.is_being_judged:
            approvals.stop_judging(run, call)
        elif call.pk in news.running and (run.stop_requested or call.cancel_requested):
            outcome = call_errors.cancelled(news.running[call.pk], by_stop=run.stop_requested)
            ended.append(results.end(call, outcome))
        elif report:
            call.save(update_fields=["started_at", "progress"])
            waiting.follow_live_question(call, report.question, owner_id)
    results.save(ended)
    sub_agents.follow(calls)


def start(run: Run, news: News, calls: list[ToolCall]) -> list[Start]:
    """Mark as many queued calls as running as there is room for. This also saves those that are new."""
    queued = [call for call in calls if call.state == ToolCall.State.QUEUED]
    if not queued or run.stop_requested:
        results.save([call for call in queued if call.pk is None])
        return []
    # The policies count as they stand now, whatever was offered.
    tools = permissions.to_start(run, {call.name for call in queued}, news.servers)
    room = _room(run, news, calls)
    starting: list[tuple[ToolCall, Tool]] = []
    needing: list[tuple[ToolCall, Need]] = []
    for call in queued:
        if call.is_wait_tool:
            call.state = ToolCall.State.RUNNING
            call.started_at = timezone.now()
            continue
        own = permissions.as_when_asked(run, call, news.servers) if call.background_at else tools
        next_ = _next_for(run, call, calls, own)
        match next_:
            case Outcome():
                results.end(call, next_)
            case Need():
                needing.append((call, next_))
            case Tool():
                is_full = next_.delegates and sub_agents.at_work(calls) >= sub_agents.MOST_AT_ONCE
                if len(starting) < room and not is_full:
                    if next_ is own[call.name].rule:
                        call.ruling = ToolCall.BEING_JUDGED
                    else:
                        approvals.record_start(run, call, next_)
                    starting.append((_mark_running(call, next_), next_))
            case _:
                assert_never(next_)
    results.save([call for call in queued if call.pk is None or call.state != ToolCall.State.QUEUED])
    for call, need in needing:
        if need.kind in (Approval.name, Approver.name):
            approvals.begin(run, call, need)
        else:
            waiting.begin(call, need, run.conversation.owner_id)
    for call, tool in starting:
        if tool.delegates:
            sub_agents.start(run, call, tool)
    return [_start_of(run, call, tool) for call, tool in starting if not tool.delegates]


def start_early(run: Run, news: News, content: Content, calls: list[ToolCall]) -> list[Start]:
    """Start the read-only calls whose blocks have closed, while the response streams. They join `calls`."""
    message = run.head
    room = _room(run, news, calls)
    if message is None or room <= 0:
        return []
    passed_over = {call.index for call in calls if call.message_id == message.pk}
    passed_over |= content.unfinished | set(content.bad_inputs)
    asked = {
        index: block["name"]
        for index, block in enumerate(content.blocks)
        if block["type"] == "tool_use" and index not in passed_over
    }
    tools = permissions.to_start(run, set(asked.values()), news.servers)
    message.blocks = content.blocks
    starting: list[ToolCall] = []
    for index, name in asked.items():
        if name in tools and tools[name].may_start_early and len(starting) < room:
            starting.append(_mark_running(responses.call_for(run, message, index), tools[name]))
    if starting:
        message.save(update_fields=["blocks", "revision"])  # No execution is ever without its block.
        results.save(starting)
    calls += starting
    return [_start_of(run, call, tools[call.name]) for call in starting]


def _room(run: Run, news: News, calls: list[ToolCall]) -> int:
    """Calls that have gone to the background take none."""
    if news.is_draining:
        return 0
    most = config().max_parallel_calls if Options.of(run).parallel else 1
    executing = sum(call.is_executing and not (call.is_async and background.is_due(call)) for call in calls)
    return most - executing - sub_agents.at_work(calls)


def _mark_running(call: ToolCall, tool: Tool) -> ToolCall:
    call.state = ToolCall.State.RUNNING
    call.started_at = timezone.now()
    call.read_only = tool.read_only
    call.is_cancellable = tool.background
    call.is_delegated = tool.delegates
    call.ahead_until = None  # It may have started early, and then had to wait.
    return call


def _start_of(run: Run, call: ToolCall, tool: Tool) -> Start:
    return Start(
        call_id=call.pk,
        message_id=call.message_id,
        tool_use_id=call.tool_use_id,
        tool=tool,
        input=json.loads(call.input),
        user=run.conversation.owner,
        about=run.conversation.about,
        time_zone=Options.of(run).time_zone,
        answers=server_question.answers_to_send(call),
    )


def _next_for(
    run: Run, call: ToolCall, calls: list[ToolCall], tools: dict[str, Tool]
) -> Outcome | Need | Tool:
    """The error with which a queued call must end, what it needs of a person, or what runs for it now."""
    if call.is_async and background.is_full(calls):
        return _TOO_MANY
    if call.has_waited and not may_chat(run.conversation.owner):  # An approval can take days.
        return failed("This call was not run: its user may no longer use the chat.")
    tool = tools.get(call.name)
    if tool is None:
        if server := permissions.server_to_connect(run, call.name):
            return Need(Connection.name, [{"server": server, "challenge": {}}])
        if lacking := permissions.permission_lacking(run.conversation.owner, call.name):
            return failed(f'This call was not run: the user doesn\'t have the permission "{lacking}".')
        offered = ", ".join(permissions.for_run(run).tools)
        return failed(f'The tool "{call.name}" is unknown, or switched off. You can use: {offered}.')
    is_unjudged = not call.ruling or call.is_being_judged  # The latter, if a crash cut its rule short.
    if is_unjudged:
        call.ruling = {}
    first = tool.rule if tool.rule and is_unjudged else approvals.lacking(run, call, tool)
    if not (tool.asks_user or tool.delegates or first):
        return tool
    try:
        arguments = tool.arguments(json.loads(call.input))
    except Exception as error:  # Nobody should be asked about a call that can't run.
        return raised(error)
    if first and not tool.asks_user:
        return first
    if tool.delegates:
        return tool if sub_agents.admit(run, call) else sub_agents.TOO_MANY
    call.input = to_json(arguments)  # Claude may have written its choices as a string.
    return Need(Question.name, [{}])
