"""A conversation's current branch as items: all of it, or what changed after some revision."""

from dataclasses import dataclass, field

from chatapp.claude.blocks import to_json
from chatapp.conf import config
from chatapp.models import Branch, Conversation, Ending, Message, Run
from chatapp.models.conversations import Link, to_show
from chatapp.models.runs import MENDED_BY_A_SUMMARY
from chatapp.render import usage
from chatapp.render.transcript import attachments, entries, folds, messages, notices, progress, turns
from chatapp.render.transcript.links import item_id
from chatapp.render.usage import Total
from chatapp.render.viewer import Viewer
from chatapp.runs import lifecycle

# The last item. It holds what belongs to no message: pending messages, a countdown, Retry.
STATUS = "status"
# The first item, if there are messages before those shown.
EARLIER = "earlier"
# How many messages a page opens with, and loads at a time. It is rounded up to whole turns.
WINDOW = 20
STEPS_AT_A_TIME = 25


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
    progress: str = ""


def render(conversation: Conversation, viewer: Viewer, since: int = 0) -> Transcript:
    branch = conversation.branch()
    is_whole = since <= 0 or since < conversation.branched_at_revision
    if is_whole:
        since = -1
        found = branch.latest_links(WINDOW)
    else:
        found = branch.changed_links(since)
    path = [link for link in found if link.state in Message.IN_TREE]
    run = lifecycle.unfinished_run(conversation)
    if not (run and run.head_id in {link.id for link in path}):
        run = None
    if is_whole and run and run.open_calls:
        # Their rows still change, so the window reaches back to the oldest.
        depths = Message.objects.filter(tool_calls__in=run.open_calls).values_list("depth", flat=True)
        path = branch.links(min(path[0].depth, *depths))
    folded = folds.of(conversation.pk, path, viewer, bool(run), since)
    waiting = [link.id for link in found if link.state in (Message.State.PENDING, Message.State.RETURNED)]
    loaded = to_show(_needed(path, folded) + waiting)
    on_branch = [message for message in loaded if message.state in Message.IN_TREE]
    shown = entries.of(branch, viewer, on_branch, run, since, bool(run), folded)

    transcript = Transcript(conversation.revision, is_whole=is_whole, viewer=viewer)
    gone = [link.id for link in found if link.state == Message.State.DISCARDED]
    if not is_whole:
        gone += sorted(folded.unloaded & (folded.moved | {link.id for link in path if link.revision > since}))
    transcript.items = {item_id(pk): [] for pk in gone}
    _add(transcript, shown)
    transcript.items[STATUS] = _status(run, on_branch, viewer) + _waiting(loaded, viewer)
    if viewer.can_act and conversation.allowed_tools:
        transcript.items[STATUS].append(messages.part("allowed", tools=conversation.allowed_tools))
    transcript.usage = Total.of_all_in(conversation)
    transcript.context = _context(run, on_branch, shown, is_whole)
    if run:
        transcript.state = run.public_state
        transcript.progress = progress.render(run, on_branch[-1])
    return transcript


def still(branch: Branch, viewer: Viewer) -> Transcript:
    """A whole branch, for a page that doesn't change."""
    transcript = Transcript(viewer=viewer)
    _add(transcript, _entries(branch, viewer, branch.links()))
    return transcript


def earlier(
    conversation: Conversation, viewer: Viewer, before: Message, reaching: Message | None
) -> Transcript:
    """The messages above `before`: one window of them, or as many as it takes to reach another."""
    from_depth = min(before.depth - WINDOW, reaching.depth if reaching else before.depth)
    transcript = Transcript(viewer=viewer)
    if before.parent_id:
        path = conversation.branch(before.parent_id).links(from_depth)
        _add(transcript, _entries(conversation.branch(), viewer, path))
    return transcript


def steps(conversation: Conversation, viewer: Viewer, gap: Message, after: int, reaching: int) -> Transcript:
    """Of the folded steps that a page lacks above `gap`: the next few, or all up to `reaching`."""
    branch = conversation.branch(gap.pk)
    path = conversation.branch().links(gap.depth)
    transcript = Transcript(viewer=viewer, is_whole=False)
    fold = folds.of(conversation.pk, path, viewer, is_running=False).by_message.get(gap.pk)
    if fold:
        lacking = [pk for pk in fold.unloaded if after < pk < gap.pk]
        wanted = {*lacking[:STEPS_AT_A_TIME], *(pk for pk in lacking if pk <= reaching)}
        others = {link.id for link in path} - wanted
        folded = folds.Folds(dict.fromkeys(wanted, fold), unloaded=others)
        loaded = to_show(_needed(path, folded))
        _add(transcript, entries.of(branch, viewer, loaded, None, is_running=True, folds=folded))
    return transcript


def _entries(branch: Branch, viewer: Viewer, path: list[Link]) -> list[entries.Entry]:
    folded = folds.of(branch.conversation.pk, path, viewer, is_running=False)
    loaded = to_show(_needed(path, folded))
    return entries.of(branch, viewer, loaded, entries.run_at(loaded), folds=folded)


def _needed(path: list[Link], folded: folds.Folds) -> list[int]:
    """The messages to show, each with its results and the response to those."""
    needed = []
    follows_one = False
    for link in path:
        is_shown = link.id not in folded.unloaded and link.kind != Message.Kind.RESULTS
        if is_shown or follows_one:
            needed.append(link.id)
        follows_one = is_shown or (follows_one and link.kind != Message.Kind.ASSISTANT)
    return needed


def _context(
    run: Run | None, on_branch: list[Message], shown: list[entries.Entry], is_whole: bool
) -> str | None:
    if run and run.tally.context is not None:
        return usage.context_in_words(run.tally.context)
    ended = [entry.ends for entry in shown if entry.ends]
    if is_whole:
        return usage.context_after([call for turn in ended for call in turn.model_calls])
    if ended and ended[-1].last_id == turns.among(on_branch)[-2 if run else -1].last_id:
        return usage.context_after(ended[-1].model_calls) or None
    return None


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
    if run and (ending or run.waits_only_for_others) and not viewer.in_sub_agent:
        parts = []
        if viewer.can_branch and ending and ending.can_go_on:
            parts.append(messages.part("offers", ending=ending))
        if run.waits_only_for_others:
            return [*parts, messages.part("for_others")]
        return [*parts, messages.part("asleep", count=len(run.open_calls))]
    if run and run.state == Run.State.RUNNING:
        return [_working(run, viewer)]
    if ending and viewer.can_branch:
        offers_summary = ending.reason in MENDED_BY_A_SUMMARY
        if ending.can_go_on or offers_summary:
            opening = turns.among(on_branch)[-1].messages[0]
            return [messages.part("offers", ending=ending, opening=opening, summary=offers_summary)]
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
        parts.append(messages.part(message.state, message=message, tickets=to_json(tickets), viewer=viewer))
    return parts
