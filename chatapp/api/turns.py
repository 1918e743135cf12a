"""Finding what answers one message, however much has happened in its conversation since."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from uuid import UUID

from chatapp.api.schemas import Answer
from chatapp.live import calls, citations
from chatapp.models import Conversation, Ending, Message, Reason, Run, ToolCall
from chatapp.render.transcript import entries, notices, sub_agents
from chatapp.render.transcript.entries import Entry
from chatapp.render.viewer import Viewer, owner_of
from chatapp.runs import lifecycle


@dataclass(frozen=True)
class TurnPath:
    """A user's message, and as much of the way down from it as is known. Regenerate may add other ways."""

    conversation_id: UUID
    path: Sequence[int]
    is_whole_run: bool = False  # It also waits for the background calls of earlier turns.

    @classmethod
    def holding(cls, message: Message, is_whole_run: bool = False) -> "TurnPath":
        above = message.conversation.branch(message.pk).messages(from_depth=message.depth)
        return cls(message.conversation_id, list(above.values_list("pk", flat=True)), is_whole_run)


@dataclass
class Progress:
    """One moment of a turn."""

    conversation: Conversation
    viewer: Viewer
    ending: Ending | None  # None while the turn goes on.
    own: list[Message] = field(default_factory=list)  # None while its message waits in the queue.
    waiting: list[calls.Call] = field(default_factory=list)  # They may be those of a turn ahead of it.

    def entries(self) -> list[Entry]:
        if not self.own:
            return []
        branch = self.conversation.branch(self.own[-1].pk)
        own = {each.pk for each in self.own}
        messages = branch.to_show(from_depth=self.own[0].depth)
        found = entries.of(branch, self.viewer, messages, entries.run_at(messages))
        return [each for each in found if each.message.pk in own]

    @property
    def state(self) -> Run.State:
        if self.ending:
            return Run.State(self.ending.state)
        return Run.State.WAITING if self.waiting else Run.State.RUNNING

    @property
    def reason(self) -> str:
        return self.ending.reason if self.ending else ""

    @property
    def notice(self) -> str:
        if self.ending is None:
            return ""
        if self.ending.state == Run.State.PAUSED:  # Its detail is the limit, which the words name.
            return notices.explain(self.ending)
        detail = self.ending.detail if self.viewer.inspects else ""  # The API's errors quote the request.
        return f"{notices.explain(self.ending)} {detail}".strip()

    def answer(self) -> Answer:
        responses = [each for each in self.entries() if is_reply(each)]
        made = [call for each in responses for call in tree_of(each, self.viewer)] + self.waiting
        return Answer(
            state=self.state,
            text="\n\n".join(each.message.text for each in responses if each.message.text.strip()),
            sources=citations.of([each.message for each in responses], self.viewer),
            calls=list({(call.parent, call.id): call for call in made}.values()),
            reason=self.reason,
            notice=self.notice,
            scripted=any(each.message.is_scripted for each in responses),
        )


def is_reply(entry: Entry) -> bool:
    return entry.message.kind in Message.OF_CLAUDE and entry.message.state == Message.State.DONE


def calls_of(entry: Entry) -> list[calls.Call]:
    return [calls.describe(entry.calls[index]) for index in sorted(entry.calls)]


def tree_of(entry: Entry, viewer: Viewer) -> list[calls.Call]:
    """Its calls, each followed by those of its sub-agent."""
    delegated = sub_agents.load(entry.calls.values(), viewer, is_whole=True)
    found = []
    for _index, call in sorted(entry.calls.items()):
        found.append(calls.describe(call))
        if call.pk in delegated:
            found += [calls.describe(each, call.tool_use_id) for each in delegated[call.pk].calls]
    return found


def progress(turn: TurnPath) -> Progress:
    """Call it in a snapshot. Raises Conversation.DoesNotExist if that was deleted."""
    conversation = Conversation.objects.get(pk=turn.conversation_id)
    first = conversation.messages.defer("blocks").get(pk=turn.path[0])
    viewer = owner_of(conversation)
    if first.state in (Message.State.RETURNED, Message.State.DISCARDED):  # Stop took it out of the queue.
        return Progress(conversation, viewer, Ending(Run.State.STOPPED, Reason.STOPPED))
    own: list[Message] = []
    going = lifecycle.unfinished_run(conversation)
    if first.state != Message.State.PENDING:
        own = _own_messages(turn, first)
        if not (going and _works_on(going, turn, own)):
            return Progress(conversation, viewer, Ending.of(own[-1]) or Ending(Run.State.DONE), own)
    waiting = list(calls.waiting(going, viewer).values()) if going else []
    return Progress(conversation, viewer, None, own, waiting)


def _works_on(run: Run, turn: TurnPath, own: list[Message]) -> bool:
    if run.head_id == own[-1].pk and (turn.is_whole_run or run.ending is None):
        return True
    return ToolCall.objects.filter(pk__in=run.open_calls, message__in=own).exists()


def _own_messages(turn: TurnPath, first: Message) -> list[Message]:
    """The messages down to the user's next, and what Claude says to the late results of their calls."""
    below = first.conversation.messages.filter(depth__gt=first.depth, state__in=Message.IN_TREE)
    children: dict[int | None, list[Message]] = defaultdict(list)
    for each in below.only("conversation", "parent", "depth", "kind", "ending", "options").order_by("pk"):
        children[each.parent_id].append(each)
    late = Message.results.through.objects.filter(message__in=below.filter(kind=Message.Kind.LATE))
    askers = set(late.values_list("message", "toolcall__message"))
    heads = set(first.conversation.runs.filter(head__depth__gte=first.depth).values_list("head", flat=True))
    own = [first]
    at = first
    is_own = True
    while child := _next(turn, children[at.pk], is_a_runs_head=at.pk in heads):
        if child.kind == Message.Kind.USER:  # Claude may read it together with a late result, or in mid-turn.
            is_own = is_own and (at.kind == Message.Kind.LATE or child.steers)
        elif child.kind == Message.Kind.LATE:
            goes_on = is_own and (turn.is_whole_run or at.role == "user")
            is_own = goes_on or any((child.pk, each.pk) in askers for each in own)
        if is_own:
            own.append(child)
        at = child
    return own


def _next(turn: TurnPath, children: list[Message], is_a_runs_head: bool) -> Message | None:
    """Along the known path, and then by the first version made since, until the run's end or its head."""
    known = [each for each in children if each.pk in turn.path]
    since = [each for each in children if each.pk > turn.path[-1] or each.kind == Message.Kind.USER]
    if known:
        return known[0]
    if since and not is_a_runs_head:
        return since[0]
    return None
