"""A run on one time axis: model calls, retries, approvals and tool calls."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import zip_longest

from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from chatapp import waits
from chatapp.claude.blocks import short_id
from chatapp.models import Conversation, Message, ModelCall, Run, ToolCall
from chatapp.render import requests
from chatapp.render.transcript import links, trace
from chatapp.render.usage import Total

# By call: the message that holds its late result, and its time.
Late = dict[int, tuple[int, datetime | None]]
SubAgents = dict[int | None, Conversation]  # By the call that started each.


@dataclass
class Span:
    kind: str
    label: str
    note: str
    start: datetime | None
    end: datetime | None
    link: str  # To its row in the transcript.
    url: str = ""
    first_token: datetime | None = None
    hue: int = 0
    x: str = ""
    width: str = ""
    waiting_width: str = ""
    is_tool: bool = False

    @property
    def duration(self) -> str:
        if not (self.start and self.end) or self.kind == "late":
            return ""
        return trace.duration((self.end - self.start).total_seconds())


@dataclass(frozen=True)
class Waterfall:
    run: Run
    question: str
    spans: list[Span]
    duration: str
    total: Total


def waterfall(
    run: Run,
    question: str,
    model_calls: list[ModelCall],
    tool_calls: list[ToolCall],
    late: Late,
    sub_agents: SubAgents,
) -> Waterfall:
    end = run.ended_at or timezone.now()
    spans = [
        *_model_spans(model_calls, run),
        *_tool_spans(tool_calls, end, sub_agents),
        *_late_spans(tool_calls, late),
    ]
    spans.sort(key=lambda span: span.start or span.end or end)
    length = max((end - run.started_at).total_seconds(), 0.001)

    def percent(start: datetime, until: datetime) -> float:
        return min(100, max(0, (until - start).total_seconds() / length * 100))

    for span in spans:
        if span.start:
            until = span.end or (span.start if run.ended_at else end)  # After a crash, the end is unknown.
            width = max(percent(span.start, until), 0.8)
            span.x = f"{min(percent(run.started_at, span.start), 100 - width):.1f}"
            span.width = f"{width:.1f}"
            if span.first_token:
                span.waiting_width = f"{percent(span.start, span.first_token):.1f}"
            else:
                span.waiting_width = ""
    delegated = [Total.of_all_in(sub_agents[call.pk]) for call in tool_calls if call.pk in sub_agents]
    return Waterfall(run, question, spans, trace.duration(length), sum(delegated, Total.of(model_calls)))


def _model_spans(calls: list[ModelCall], run: Run) -> Iterator[Span]:
    for call, following in zip_longest(calls, calls[1:]):
        ending = call.failure or call.stop_reason
        if not ending and (run.ended_at or following):
            ending = _("cut short")
        notes = [_("summary") if "summary" in call.parameters else "", ending]
        if call.first_token_at:
            waited = trace.duration((call.first_token_at - call.started_at).total_seconds())
            notes.append(_("first token after %s") % waited)
        notes += [Total.of([call]).full, requests.cache_miss(call.details)]
        link = _row_of(call)
        yield Span(
            "failed" if call.failure else "model",
            call.model,
            " · ".join(filter(None, notes)),
            call.started_at,
            call.ended_at,
            link,
            reverse("tooltrail:model-call", args=[call.pk]),
            call.first_token_at,
        )
        if call.failure and following:
            yield Span("pause", _("Retry"), call.error, call.ended_at, following.started_at, link)


def _row_of(call: ModelCall) -> str:
    """A discarded response has no row, so it leads to the message that it was answering."""
    if call.response.state != Message.State.DISCARDED:
        return links.to_message(call.response_id)
    return links.to_message(call.leaf.shown_in)


def _tool_spans(calls: list[ToolCall], end: datetime, sub_agents: SubAgents) -> Iterator[Span]:
    for call in calls:
        link = links.to_call(call)
        if call.decided_at or call.state == ToolCall.State.WAITING:
            label = _("Question") if waits.is_answered_by_a_person(call) else _("Approval")
            yield Span("pause", label, call.name, call.created_at, call.decided_at or end, link)
        notes = [str(call.get_state_display()), short_id(call.tool_use_id)]
        if call.ahead_until and call.started_at:
            lead = trace.duration((call.ahead_until - call.started_at).total_seconds())
            notes.append(_("started %s before the response ended") % lead)
        if call.background_at:
            notes.append(_("in the background"))
        if call.origin:
            notes.append(str(call.get_origin_display()))
        kind = "failed" if call.state == ToolCall.State.ERROR else "tool"
        ended_at = call.ended_at
        if call.started_at and call.seconds is None:  # After a crash, the end is unknown.
            ended_at = None
        hue = trace.hue(call.message_id, call.index)
        url = ""
        if sub_agent := sub_agents.get(call.pk):
            notes += [sub_agent.title, Total.of_all_in(sub_agent).full]
            url = reverse("tooltrail:inspect", args=[sub_agent.pk])
        yield Span(
            kind, call.name, " · ".join(notes), call.started_at, ended_at, link, url, hue=hue, is_tool=True
        )


def _late_spans(calls: list[ToolCall], late: Late) -> Iterator[Span]:
    for call in calls:
        if call.pk in late:
            holder_id, at = late[call.pk]
            hue = trace.hue(call.message_id, call.index)
            note = f"{call.name} · {short_id(call.tool_use_id)}"
            yield Span("late", _("Late result"), note, at, at, links.to_late_result(holder_id, call), hue=hue)
