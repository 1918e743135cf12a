"""The line above the message box: how far a run has got, and the way to what waits or runs out of sight."""

from dataclasses import dataclass
from decimal import Decimal

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from chatapp import waits
from chatapp.models import Message, Run, ToolCall
from chatapp.render.transcript import links, messages
from chatapp.render.usage import money
from chatapp.waits.approver import Approver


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
        is_summarizing=run.wants_summary and run.state == Run.State.RUNNING,
        step=tally.steps + is_responding,
        calls=tally.calls,
        since=f"{(tally.since or run.started_at.timestamp()) * 1000:.0f}",
        cost=money(Decimal(tally.dollars)) if tally.dollars else "",
        leads=_leads(run) if run.open_calls or not is_responding else [],
    )


def _leads(run: Run) -> list[Lead]:
    calls = run.tool_calls.filter(state__in=(ToolCall.State.WAITING, ToolCall.State.RUNNING))
    found = list(calls.only("run", "message", "index", "state", "has_waited", "background_at").order_by("pk"))
    waits.load_for(found)
    for_others = [call for call in found if waits.is_for_others(call)]
    own = [call for call in found if call.state == ToolCall.State.WAITING and call not in for_others]
    background = [call for call in found if call.background_at and call.state == ToolCall.State.RUNNING]
    leads = []
    if own:
        leads.append(
            _lead("waits", ngettext("%d waits for you", "%d wait for you", len(own)) % len(own), own)
        )
    if for_others:
        groups = {wait.group for wait in map(waits.current, for_others) if isinstance(wait, Approver)}
        who = ", ".join(sorted(group or _("an approver") for group in groups))
        words = ngettext("%(n)d waits for %(who)s", "%(n)d wait for %(who)s", len(for_others))
        leads.append(_lead("waits", words % {"n": len(for_others), "who": who}, for_others))
    if background:
        leads.append(_lead("runs", _("%d in the background") % len(background), background))
    return leads


def _lead(kind: str, words: str, calls: list[ToolCall]) -> Lead:
    return Lead(kind, words, links.row_id(calls[0].message_id, calls[0].index))
