"""Warning of side effects before a new branch. It undoes none, and Claude may make those calls again."""

from collections.abc import Collection

from django.db.models import Q
from django.utils.translation import gettext as _

from chatapp.errors import Refused
from chatapp.models import Conversation, Message, ToolCall
from chatapp.runs import side_effects
from tools.text import shorten

MOST_NAMED = 10


class MayRepeat(Refused):
    """It is taken once the person has been told of these calls, and asks again with their ids."""

    def __init__(self, message: str, call_ids: list[int]) -> None:
        super().__init__(message)
        self.call_ids = call_ids


def check_told(conversation: Conversation, fork: Message, told_of: Collection[int], redone: int = -1) -> None:
    """Before a new branch at `fork`: the person must know what ran below it, in any version.

    `redone` is the index of a call of `fork` itself, whose sub-agents' work the new branch goes without too.
    """
    below = _below(conversation, fork)
    later = conversation.tool_calls.filter(message__gt=fork.pk).only("message", "name", "input")
    calls = [call for call in side_effects.among(later).order_by("pk") if call.message_id in below]
    delegated = conversation.tool_calls.filter(
        Q(message__in=below - {fork.pk}) | Q(message=fork, index=redone), is_delegated=True
    )
    calls += side_effects.of_sub_agents(delegated).only("name", "input").order_by("pk")
    if not all(call.pk in told_of for call in calls):
        raise MayRepeat(_listed(calls, not conversation.hides_details()), [call.pk for call in calls])


def _below(conversation: Conversation, fork: Message) -> set[int]:
    found = {fork.pk}
    later = conversation.messages.filter(depth__gt=fork.depth).order_by("depth")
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
