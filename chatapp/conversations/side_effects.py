"""Calls that may have changed something. A new branch undoes none, and Claude may make them again."""

from collections.abc import Collection

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _

from chatapp import waits
from chatapp.claude import tool_search
from chatapp.claude.async_calls import WAIT
from chatapp.errors import Refused
from chatapp.models import Conversation, Message, ToolCall, Wait
from tools.text import shorten

MOST_NAMED = 10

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


class MayRepeat(Refused):
    """It is taken once the person has been told of these calls, and asks again with their ids."""

    def __init__(self, message: str, call_ids: list[int]) -> None:
        super().__init__(message)
        self.call_ids = call_ids


def among(calls: QuerySet[ToolCall]) -> QuerySet[ToolCall]:
    return calls.exclude(_CHANGES_NOTHING).exclude(_NEVER_RAN)


def check_told(conversation: Conversation, fork: Message, told_of: Collection[int]) -> None:
    """Before a new branch at `fork`: the person must know what ran below it, in any version."""
    below = _below(conversation, fork)
    later = conversation.tool_calls.filter(message__gt=fork.pk).only("message", "name", "input")
    calls = [call for call in among(later).order_by("pk") if call.message_id in below]
    if not all(call.pk in told_of for call in calls):
        raise MayRepeat(_listed(calls, not conversation.hides_details()), [call.pk for call in calls])


def _below(conversation: Conversation, fork: Message) -> set[int]:
    found = {fork.pk}
    later = conversation.messages.filter(pk__gt=fork.pk).order_by("pk")  # A parent is stored first.
    for pk, parent_id in later.values_list("pk", "parent"):
        if parent_id in found:
            found.add(pk)
    return found


def _listed(calls: list[ToolCall], with_input: bool) -> str:
    lines = []
    for call in calls[:MOST_NAMED]:
        lines.append(f"{call.name} {shorten(call.input, 120)}" if with_input else call.name)
    if len(calls) > MOST_NAMED:
        lines.append(_("… and %d more") % (len(calls) - MOST_NAMED))
    return "\n".join(lines)
