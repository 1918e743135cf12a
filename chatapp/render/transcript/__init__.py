"""A conversation's current branch as items: all of it, or what changed after some revision."""

from dataclasses import dataclass, field

from chatapp.claude.blocks import to_json
from chatapp.conf import config
from chatapp.models import Branch, Conversation, Ending, Message, ModelCall, Reason, Run
from chatapp.render import usage
from chatapp.render.transcript import attachments, entries, messages, notices, turns
from chatapp.render.transcript.links import item_id
from chatapp.render.usage import Total
from chatapp.render.viewer import Viewer

# The last item. It holds what belongs to no message: pending messages, a countdown, Retry.
STATUS = "status"
# The first item, if there are messages before those shown.
EARLIER = "earlier"
# How many messages a page opens with, and loads at a time. It is rounded up to whole turns.
WINDOW = 20


@dataclass
class Transcript:
    revision: int = 0
    state: str = "idle"
    items: dict[str, list[str]] = field(default_factory=dict)  # By id, in order. No parts: not shown.
    is_whole: bool = True
    streaming: entries.Entry | None = None
    viewer: Viewer = field(default_factory=Viewer)
    usage: Total = field(default_factory=Total)  # Of the whole conversation, every branch included.
    context: str | None = None  # How full the branch's last turn left Claude's context. None: as before.


def render(conversation: Conversation, viewer: Viewer, since: int = 0) -> Transcript:
    branch = conversation.branch()
    is_whole = since <= 0 or since < conversation.branched_at_revision
    if is_whole:
        found = branch.latest_to_show(WINDOW)
    else:
        found = branch.changed_to_show(since)
    on_branch = [message for message in found if message.state in Message.IN_TREE]
    run = entries.run_at(on_branch)
    if is_whole and run and run.open_calls:
        # Their rows still change, so the window reaches back to the oldest.
        depths = Message.objects.filter(tool_calls__in=run.open_calls).values_list("depth", flat=True)
        on_branch = branch.to_show(min(on_branch[0].depth, *depths))
    shown = entries.of(branch, viewer, on_branch, run, -1 if is_whole else since, is_running=bool(run))

    transcript = Transcript(conversation.revision, is_whole=is_whole, viewer=viewer)
    if run:
        transcript.state = run.public_state
    transcript.items = {item_id(each.pk): [] for each in found if each.state == Message.State.DISCARDED}
    _add(transcript, shown)
    transcript.items[STATUS] = _status(run, on_branch, viewer) + _waiting(found, viewer)
    if viewer.can_act and conversation.allowed_tools:
        transcript.items[STATUS].append(messages.part("allowed", tools=conversation.allowed_tools))
    transcript.usage = Total.of_all_in(conversation)
    ended = [entry.ends for entry in shown if entry.ends]
    if is_whole:
        calls = [call for turn in ended for call in turn.model_calls if call.input_tokens]
        if run and not calls:  # The running turn fills the window.
            calls = _last_request_above(conversation, on_branch)
        transcript.context = usage.context_after(calls)
    elif ended and ended[-1].last_id == turns.among(on_branch)[-2 if run else -1].last_id:
        transcript.context = usage.context_after(ended[-1].model_calls) or None
    return transcript


def still(branch: Branch, viewer: Viewer) -> Transcript:
    """A whole branch, for a page that doesn't change."""
    transcript = Transcript(viewer=viewer)
    _add(transcript, entries.load(branch, viewer))
    return transcript


def earlier(
    conversation: Conversation, viewer: Viewer, before: Message, reaching: Message | None
) -> Transcript:
    """The messages above `before`: one window of them, or as many as it takes to reach another."""
    from_depth = min(before.depth - WINDOW, reaching.depth if reaching else before.depth)
    transcript = Transcript(viewer=viewer)
    if before.parent_id:
        above = conversation.branch(before.parent_id).to_show(from_depth)
        _add(transcript, entries.of(conversation.branch(), viewer, above, entries.run_at(above)))
    return transcript


def _last_request_above(conversation: Conversation, shown: list[Message]) -> list[ModelCall]:
    if not (shown and shown[0].parent_id):
        return []
    above = conversation.branch(shown[0].parent_id).messages().values("pk")
    return list(ModelCall.objects.filter(response__in=above, input_tokens__gt=0).order_by("-pk")[:1])


def _add(transcript: Transcript, found: list[entries.Entry]) -> None:
    if transcript.is_whole and found and found[0].message.depth:
        transcript.items[EARLIER] = [messages.part("earlier", before=found[0].message)]
    for entry in found:
        transcript.items[item_id(entry.message.pk)] = messages.render(entry, transcript.viewer)
        if entry.message.state == Message.State.OPEN:
            transcript.streaming = entry


def _status(run: Run | None, on_branch: list[Message], viewer: Viewer) -> list[str]:
    """`run` is the unfinished one. `on_branch` holds at least the last turn."""
    ending = Ending.of(on_branch[-1]) if on_branch else None
    if run and (ending or run.waits_only_for_others):
        parts = []
        if viewer.can_act and ending and ending.can_go_on:
            parts.append(messages.part("offers", ending=ending))
        if run.waits_only_for_others:
            return [*parts, messages.part("for_others")]
        return [*parts, messages.part("asleep", count=len(run.open_calls))]
    if run and run.state == Run.State.RUNNING:
        return [_working(run, viewer)]
    if ending and viewer.can_act:
        offers_summary = ending.reason in notices.OFFERS_SUMMARY
        if ending.can_go_on or offers_summary:
            opening = turns.among(on_branch)[-1].messages[0]
            is_full = ending.reason in (Reason.TOO_LONG, Reason.MODEL_CONTEXT_WINDOW_EXCEEDED)
            context = {"opening": opening, "summary": offers_summary, "is_context_full": is_full}
            return [messages.part("offers", ending=ending, **context)]
    return []


def _working(run: Run, viewer: Viewer) -> str:
    if run.retry_at is None:
        return messages.part("working")
    return messages.part(
        "working",
        words=notices.explain(Ending(Run.State.FAILED, run.reason, model=run.options["model"])),
        detail=run.detail if viewer.sees_details else "",
        retry_at=f"{run.retry_at.timestamp() * 1000:.0f}",
        number=run.retries,
        retries=config().max_retries,
    )


def _waiting(found: list[Message], viewer: Viewer) -> list[str]:
    parts = []
    for message in found:
        is_offered_back = message.state == Message.State.RETURNED and viewer.can_act
        if not (message.state == Message.State.PENDING or is_offered_back):
            continue
        attached = filter(attachments.is_attachment, message.blocks)
        tickets = [attachments.chip(message.conversation_id, block) for block in attached]
        parts.append(messages.part(message.state, message=message, tickets=to_json(tickets)))
    return parts
