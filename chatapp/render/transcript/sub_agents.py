"""A sub-agent as its parent's row shows it: what it is doing now, what it waits for, and its own calls.

In the chat a row has only the calls that wait or were denied. The page loads the others when it is opened.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from django.db.models import Count
from django.utils.translation import gettext as _

from chatapp import waits
from chatapp.claude.blocks import parse_input
from chatapp.models import Conversation, Ending, Message, Run, ToolCall
from chatapp.models.tool_calls import ToolCallQuerySet
from chatapp.render.transcript import folds, links, notices, previews, timing, trace
from chatapp.render.usage import Total
from chatapp.render.viewer import Viewer
from chatapp.runs.sub_agents import title_of
from chatapp.waits.approver import Approver

_CALLS = ToolCall.objects.filter(message__state__in=Message.IN_TREE)
_OUTSIDE_ITS_ROW = (ToolCall.State.WAITING, ToolCall.State.DENIED)  # They show without it being opened.


@dataclass
class SubAgent:
    run: Run
    viewer: Viewer
    count: int = 0  # Of its calls.
    calls: list[ToolCall] = field(default_factory=list)  # In the chat, only unfinished and denied ones.

    @property
    def conversation(self) -> Conversation:
        return self.run.conversation

    @property
    def usage(self) -> Total:
        return Total.of_all_in(self.conversation) if self.viewer.inspects else Total()

    @property
    def waiting(self) -> list[ToolCall]:
        return [call for call in self.calls if call.state == ToolCall.State.WAITING]

    @property
    def is_waiting(self) -> bool:
        return self.run.state == Run.State.WAITING

    @property
    def doing(self) -> str:
        if self.waiting and all(map(waits.is_for_others, self.waiting)):
            return _("Waiting for %s") % approvers_of(self.waiting)
        if self.waiting:
            return _("Waiting for you") if self.viewer.can_act else _("Waiting for its user")
        running = [call for call in self.calls if call.state == ToolCall.State.RUNNING]
        if running:
            what = [running[-1].name, previews.of_input(running[-1].input)]
            return _("Now: %s") % ", ".join(filter(None, what))
        return _("Waiting to ask again") if self.run.retry_at else _("Thinking")

    @property
    def failure(self) -> str:
        if self.run.state in (*Run.UNFINISHED, Run.State.STOPPED) or not self.run.reason:
            return ""
        if self.viewer.is_after_sharing(self.run.ended_at):
            return ""
        limit = self.run.detail if self.run.state == Run.State.PAUSED else ""
        return notices.explain(Ending(self.run.state, self.run.reason, limit, self.run.options["model"]))

    @property
    def changes(self) -> list[ToolCall]:
        """A panel tells its page of each, whether or not the row is opened."""
        done = self.run.tool_calls.filter(folds.HAS_CHANGED_SOMETHING)
        return list(done.only("run", "name", "tool_use_id", "ended_at").order_by("pk"))


def approvers_of(calls: Sequence[ToolCall]) -> str:
    current = [waits.current(call) for call in calls]
    groups = {wait.group for wait in current if isinstance(wait, Approver)}
    return ", ".join(sorted(group or _("an approver") for group in groups))


def load(calls: Iterable[ToolCall], viewer: Viewer, is_whole: bool) -> dict[int, SubAgent]:
    """By the id of each call that has one, with what `viewer` may see of its calls."""
    delegated = [call.pk for call in calls if call.is_delegated]
    if not delegated:
        return {}
    runs = Run.objects.filter(conversation__parent_call__in=delegated).select_related("conversation")
    own = _CALLS
    if viewer.shared_at:
        runs = runs.filter(started_at__lte=viewer.shared_at)
        own = own.filter(message__created_at__lte=viewer.shared_at)
    found = {run.conversation_id: SubAgent(run, viewer) for run in runs}
    own = own.filter(conversation__in=found)
    for conversation_id, count in own.values_list("conversation").annotate(Count("pk")):
        found[conversation_id].count = count
    for call in _as_shown(own if is_whole else own.filter(state__in=folds.STATES_IN_VIEW), viewer):
        found[call.conversation_id].calls.append(call)
    return {each.conversation.parent_call_id or 0: each for each in found.values()}


def _as_shown(calls: ToolCallQuerySet, viewer: Viewer) -> list[ToolCall]:
    found = list(calls.with_head(trace.CLIP).order_by("message_id", "index"))
    waits.load_for(found)
    return [viewer.call(call) for call in found]


def render_row(row: trace.Row, sub_agent: SubAgent | None, viewer: Viewer, axis: timing.Axis | None) -> str:
    """`sub_agent` is None while the call is queued."""
    context: dict[str, object] = {"sub_agent": sub_agent, "title": _title(row.call, sub_agent, viewer)}
    if sub_agent:
        in_view = [call for call in sub_agent.calls if call.state in _OUTSIDE_ITS_ROW]
        context["rows_in_view"] = _rows(in_view, viewer, None)
        if not viewer.can_act:
            context["own_rows"] = _other_rows(sub_agent, viewer, axis)
    return trace.render_row(row, viewer, axis, "sub_agent", context)


def render_opened(call: ToolCall, viewer: Viewer) -> str:
    sub_agent = load([call], viewer, is_whole=True).get(call.pk)
    if sub_agent is None:
        return ""
    beside = ToolCall.objects.filter(result_messages=call.result_messages.order_by("pk").first())
    axis = timing.axis_of(_as_shown(beside, viewer), rows=1)
    return "".join(_other_rows(sub_agent, viewer, axis))


def link_up(conversation: Conversation) -> str:
    """To the row of the call that started a sub-agent. Blank for a chat."""
    if conversation.parent_call is None:
        return ""
    return conversation.root.get_absolute_url() + links.to_call(conversation.parent_call)


def _title(call: ToolCall | None, sub_agent: SubAgent | None, viewer: Viewer) -> str:
    if call is None or not viewer.sees_details:
        return ""
    if sub_agent:
        return sub_agent.conversation.title
    return title_of(str(parse_input(call.input).get("task", "")))


def _other_rows(sub_agent: SubAgent, viewer: Viewer, axis: timing.Axis | None) -> list[str]:
    return _rows([call for call in sub_agent.calls if call.state not in _OUTSIDE_ITS_ROW], viewer, axis)


def _rows(calls: Sequence[ToolCall], viewer: Viewer, axis: timing.Axis | None) -> list[str]:
    viewer = replace(viewer, in_sub_agent=True)
    rows = [trace.stored_row(trace.block_of(call), call, viewer, is_in_history=False) for call in calls]
    return [trace.render_row(replace(row, is_nested=True), viewer, axis) for row in rows]
