"""The line above the message box: how far a run has got, and the way to what waits or runs out of sight."""

from dataclasses import dataclass
from decimal import Decimal

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from chatapp import waits
from chatapp.models import Conversation, Message, Run, ToolCall
from chatapp.render.transcript import links, messages, sub_agents
from chatapp.render.usage import money


@dataclass(frozen=True)
class Lead:
    kind: str
    words: str
    anchor: str


def render(run: Run, head: Message) -> str:
    """Blank for an answer that has needed no tool, as most do."""
    tally = run.tally
    if not (tally.calls or run.open_calls or run.wants_summary):
        return ""
    is_responding = (head.kind, head.state) == (Message.Kind.ASSISTANT, Message.State.OPEN)
    return messages.part(
        "progress",
        is_at_work=run.state != Run.State.WAITING,
        is_summarizing=run.wants_summary and is_responding,
        will_summarize=run.wants_summary,
        step=tally.steps + is_responding,
        calls=tally.calls,
        since=f"{(tally.since or run.started_at.timestamp()) * 1000:.0f}",
        cost=money(Decimal(tally.dollars)) if tally.dollars else "",
        leads=_leads(run) if run.open_calls or not is_responding else [],
    )


def _leads(run: Run) -> list[Lead]:
    calls = ToolCall.objects.in_tree_of(run.conversation).filter(
        state__in=(ToolCall.State.WAITING, ToolCall.State.RUNNING)
    )
    found = list(
        calls.only(
            "conversation", "message", "index", "state", "has_waited", "background_at", "is_delegated"
        ).order_by("pk")
    )
    waits.load_for(found)
    for_others = [call for call in found if waits.is_for_others(call)]
    own = [call for call in found if call.state == ToolCall.State.WAITING and call not in for_others]
    waiting_in = {call.conversation_id for call in own + for_others} - {run.conversation_id}
    held = set(Conversation.objects.filter(pk__in=waiting_in).values_list("parent_call", flat=True))
    running = [call for call in found if call.state == ToolCall.State.RUNNING and call.pk not in held]
    background = [call for call in running if call.background_at]
    leads = []
    if own:
        words = ngettext("%d waits for you", "%d wait for you", len(own)) % len(own)
        leads.append(Lead("waits", words, _row_of(own[0], run)))
    if for_others:
        words = ngettext("%(n)d waits for %(who)s", "%(n)d wait for %(who)s", len(for_others))
        words %= {"n": len(for_others), "who": sub_agents.approvers_of(for_others)}
        leads.append(Lead("waits", words, _row_of(for_others[0], run)))
    if background:
        leads.append(Lead("runs", _("%d in the background") % len(background), _row_of(background[0], run)))
    return leads


def _row_of(call: ToolCall, run: Run) -> str:
    """For a sub-agent's call, that of the call which started it."""
    if call.conversation_id != run.conversation_id:
        call = ToolCall.objects.only("message", "index").get(sub_agent=call.conversation_id)
    return links.row_id(call.message_id, call.index)
