"""A conversation's current branch as items: all of it, or what changed after some revision."""

from dataclasses import dataclass, field

from django.conf import settings
from django.db.models import Q

from chatapp.models import Conversation, Message, Run
from chatapp.render import entries, messages, notices
from chatapp.render.usage import Total
from chatapp.render.viewer import Viewer

# The last item. It holds what belongs to no message: pending messages, a countdown, Retry.
STATUS = "status"


@dataclass
class Transcript:
    revision: int = 0
    state: str = "idle"
    items: dict[str, list[str]] = field(default_factory=dict)  # By id, in order. No parts: not shown.
    is_whole: bool = True
    streaming: entries.Entry | None = None
    viewer: Viewer = field(default_factory=Viewer)
    usage: str = ""  # Of the whole conversation, every branch included.


def item_id(message_id: int) -> str:
    return f"m{message_id}"


def render(conversation: Conversation, viewer: Viewer, since: int = 0) -> Transcript:
    run = conversation.runs.filter(state__in=Run.UNFINISHED).first()
    is_whole = since <= 0 or since < conversation.branched_at_revision
    transcript = Transcript(
        conversation.revision, run.state if run else "idle", is_whole=is_whole, viewer=viewer
    )
    from_depth: int | None = 0
    if not is_whole:
        is_news = Q(revision__gt=since) | Q(state=Message.State.OPEN)
        changed = list(conversation.messages.filter(is_news).values_list("pk", "depth", "state"))
        transcript.items = {item_id(pk): [] for pk, _, state in changed if state == Message.State.DISCARDED}
        from_depth = min((depth for _, depth, _ in changed), default=None)
    if from_depth is not None:
        branch = conversation.branch(from_depth=from_depth)
        for entry in entries.load(conversation, viewer, branch, -1 if is_whole else since, run is not None):
            transcript.items[item_id(entry.message.pk)] = messages.render(entry, viewer)
            if entry.message.state == Message.State.OPEN:
                transcript.streaming = entry
    transcript.items[STATUS] = _status(conversation, run, viewer)
    transcript.usage = Total.in_database(conversation.model_calls.all()).brief
    return transcript


def _status(conversation: Conversation, run: Run | None, viewer: Viewer) -> list[str]:
    parts = []
    if run and run.state == Run.State.RUNNING:
        run.detail = run.detail if viewer.sees_details else ""
        words = notices.explain(run) if run.retry_at else ""
        retry_at = f"{run.retry_at.timestamp() * 1000:.0f}" if run.retry_at else ""
        context = {"run": run, "words": words, "retry_at": retry_at, "retries": settings.LIMITS.max_retries}
        parts.append(messages.part("working", **context))
    if run is None and viewer.can_act and conversation.leaf_id:
        last = conversation.runs.filter(last_message=conversation.leaf_id).order_by("pk").last()
        if last and (last.can_go_on or last.reason in notices.OFFERS_SUMMARY):
            parts.append(messages.part("offers", run=last, summary=last.reason in notices.OFFERS_SUMMARY))
    states = [Message.State.PENDING, *([Message.State.RETURNED] if viewer.can_act else [])]
    for message in conversation.messages.filter(state__in=states).order_by("pk"):
        parts.append(messages.part(message.state, message=message))
    return parts
