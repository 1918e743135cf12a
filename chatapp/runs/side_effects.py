"""Which calls may have changed something."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from chatapp import waits
from chatapp.claude import tool_search
from chatapp.claude.async_calls import WAIT
from chatapp.models import Run, ToolCall, Wait
from chatapp.runs.earlier_results import line_for

_CHANGES_NOTHING = (
    Q(read_only=True)
    | Q(is_async=True, name=WAIT)
    | Q(by_server=True, name__in=["web_search", "web_fetch", tool_search.NAME])
)
# A call from an imported log has no run and no start, but it did run.
# So did one that lost its start when it had to wait in the middle of its work.
_AFTER_A_START = [name for name, kind in waits.KINDS.items() if kind.follows_a_start]
_HAD_BEGUN = Exists(Wait.objects.filter(call=OuterRef("pk"), kind__in=_AFTER_A_START))
_NEVER_RAN = Q(run__isnull=False, by_server=False, started_at=None) & ~_HAD_BEGUN


def of_sub_agents(calls: QuerySet[ToolCall]) -> QuerySet[ToolCall]:
    """Among the calls that the sub-agents of these have made."""
    return among(ToolCall.objects.filter(conversation__parent_call__in=calls.values("pk")))


def among(calls: QuerySet[ToolCall]) -> QuerySet[ToolCall]:
    return calls.exclude(_CHANGES_NOTHING).exclude(_NEVER_RAN)


def in_words(sub_run: Run) -> list[str]:
    """What a sub-agent has changed, for Claude."""
    calls = among(sub_run.tool_calls.only("run", "tool_use_id", "name", "input", "state"))
    lines = [line_for(call) for call in calls.order_by("pk")]
    if not lines:
        return ["It had changed nothing."]
    return [
        "These calls of it had started, and may have changed something. Don't repeat them unchecked:",
        *lines,
    ]
