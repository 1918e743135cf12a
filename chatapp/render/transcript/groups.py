"""The frame around a response's calls: how they ran, and what Claude has got of them."""

from collections.abc import Container, Sequence

from django.template.loader import render_to_string

from chatapp import waits
from chatapp.models import ToolCall
from chatapp.render.transcript import timing, trace
from chatapp.render.transcript.sub_agents import SubAgent
from chatapp.render.usage import Total
from chatapp.render.viewer import Viewer
from chatapp.waits.approval import Approval


def render(
    id: str,
    rendered_rows: Sequence[str],
    calls: Sequence[ToolCall],
    viewer: Viewer,
    is_writing: bool,
    answered_by: int | None = None,
    deferred: Container[int] = (),
    sub_agents: Sequence[SubAgent] = (),
) -> str:
    """`is_writing` says that the response which asks for these calls still streams.

    `answered_by` is the response to their results. For the calls in `deferred`, it had only a running result.
    """
    ran = timing.intervals(calls)
    ours = [call for call in calls if not call.by_server]
    answered = ours if answered_by else []
    nested = [call for each in sub_agents for call in each.waiting]
    context: dict[str, object] = {
        "id": id,
        "rows": rendered_rows,
        "errors": sum(call.state in ToolCall.FAILED for call in calls),
        "unfinished": sum(not call.is_finished for call in calls),
        "in_parallel": timing.in_parallel(ours),
        "sent": sum(call.pk not in deferred for call in answered),
        "deferred": sum(call.pk in deferred for call in answered),
        "answered_by": answered_by,
        "viewer": viewer,
        "to_approve": sum(isinstance(waits.current(call), Approval) for call in [*calls, *nested]),
        "is_writing": is_writing,
        "are_sub_agents": sum(call.is_delegated for call in calls) == len(rendered_rows),
        "sub_calls": sum(each.count for each in sub_agents),
        "sub_cost": sum((each.usage for each in sub_agents), Total()).brief,
    }
    if ran and not context["unfinished"] and not is_writing:
        context["wall_time"] = trace.duration(timing.length(timing.merged(ran)))
        context["tool_time"] = trace.duration(timing.length(ran))
    axis = timing.axis_of(calls, len(rendered_rows))
    until = timing.ahead_until(calls)
    if axis and (until or is_writing):
        context["bar"] = axis.bar(axis.origin, until or axis.origin)
        context["overlap"] = trace.duration(until - axis.origin) if until else ""
    return render_to_string("tooltrail/trace/group.html", context).strip()
