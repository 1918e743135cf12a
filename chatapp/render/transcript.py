"""A conversation's current branch as items: all of it, or what changed after some revision."""

from dataclasses import dataclass, field

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet

from chatapp.models import Conversation, Message, ModelCall, Run, ToolCall
from chatapp.render import messages, notices, trace
from chatapp.render.messages import Entry
from chatapp.render.viewer import Viewer

# The last item. It holds what belongs to no message: pending messages, a countdown, Retry.
STATUS = "status"


@dataclass
class Transcript:
    revision: int = 0
    state: str = "idle"
    items: dict[str, list[str]] = field(default_factory=dict)  # By id, in order. No parts: not shown.
    is_whole: bool = True
    streaming: Entry | None = None


def item_id(message_id: int) -> str:
    return f"m{message_id}"


def render(conversation: Conversation, viewer: Viewer, since: int = 0) -> Transcript:
    transcript = Transcript(
        conversation.revision, is_whole=since <= 0 or since < conversation.branched_at_revision
    )
    if transcript.is_whole:
        entries = load(conversation.branch())
    else:
        is_news = Q(revision__gt=since) | Q(state=Message.State.OPEN)
        changed = list(conversation.messages.filter(is_news).values_list("pk", "depth", "state"))
        transcript.items = {item_id(pk): [] for pk, _, state in changed if state == Message.State.DISCARDED}
        # From two above: results are shown in the message before them, which looks at its own parent.
        from_depth = min((depth for _, depth, _ in changed), default=0) - 2
        entries = load(conversation.branch(from_depth=from_depth), since) if changed else []
    for entry in entries:
        transcript.items[item_id(entry.message.pk)] = messages.render(entry, viewer)
        if entry.message.state == Message.State.OPEN:
            transcript.streaming = entry
    run = conversation.runs.filter(state__in=Run.UNFINISHED).first()
    transcript.state = run.state if run else "idle"
    transcript.items[STATUS] = _status(conversation, run, viewer)
    return transcript


def load(branch: QuerySet[Message], since: int = -1) -> list[Entry]:
    """The entries of `branch` that changed after `since`, in a fixed number of queries."""
    was_sent = Exists(ModelCall.objects.filter(leaf=OuterRef("pk")))
    outline = list(
        branch.annotate(was_sent=was_sent).values("pk", "parent", "kind", "state", "revision", "was_sent")
    )
    results = {row["pk"]: row for row in outline if row["kind"] == Message.Kind.RESULTS}
    shown_in = {row["pk"]: row["parent"] if row["pk"] in results else row["pk"] for row in outline}
    wanted = {
        shown_in[row["pk"]]
        for row in outline
        if row["revision"] > since or row["state"] == Message.State.OPEN
    }
    spoken = {row["pk"] for row in outline if row["kind"] == Message.Kind.USER}
    entries = {
        message.pk: Entry(message, opens_turn=message.parent_id in spoken)
        for message in Message.objects.filter(pk__in=wanted).order_by("depth")
    }
    for row in results.values():
        if row["parent"] in entries:
            entries[row["parent"]].results_were_sent = row["was_sent"]
    links = Message.results.through.objects.filter(message__in=list(results))
    chosen = set(links.values_list("toolcall", flat=True))
    for call in (
        ToolCall.objects.filter(message__in=wanted)
        .with_head(trace.CLIP)
        .select_related("decided_by")
        .order_by("pk")
    ):
        if call.pk in chosen or call.index not in entries[call.message_id].calls:
            entries[call.message_id].calls[call.index] = call
    for run in Run.objects.filter(last_message__in=list(shown_in)).exclude(reason="").order_by("pk"):
        if entry := entries.get(shown_in[run.last_message_id or 0]):
            entry.ended_runs.append(run)
    return list(entries.values())


def _status(conversation: Conversation, run: Run | None, viewer: Viewer) -> list[str]:
    parts = []
    if run and run.state == Run.State.RUNNING:
        words = notices.explain(run) if run.retry_at else ""
        retry_at = f"{run.retry_at.timestamp() * 1000:.0f}" if run.retry_at else ""
        context = {"run": run, "words": words, "retry_at": retry_at, "retries": settings.LIMITS.max_retries}
        parts.append(messages.part("working", **context))
    if run is None and viewer.can_act and conversation.leaf_id:
        last = conversation.runs.filter(last_message=conversation.leaf_id).order_by("pk").last()
        if last and (last.can_go_on or last.reason in notices.OUT_OF_CONTEXT):
            parts.append(
                messages.part("offers", run=last, out_of_context=last.reason in notices.OUT_OF_CONTEXT)
            )
    states = [Message.State.PENDING, *([Message.State.RETURNED] if viewer.can_act else [])]
    for message in conversation.messages.filter(state__in=states).order_by("pk"):
        parts.append(messages.part(message.state, message=message))
    return parts
