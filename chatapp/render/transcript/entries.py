"""Loading what is shown of a branch, in a fixed number of queries."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise

from django.db.models import Q

from chatapp import waits
from chatapp.claude.blocks import text_block
from chatapp.claude.citations import passages_in
from chatapp.claude.history import Omissions
from chatapp.models import Branch, Ending, Message, ModelCall, Run, ToolCall
from chatapp.render.transcript import sub_agents, turns
from chatapp.render.transcript.folds import Fold, Folds
from chatapp.render.transcript.sub_agents import SubAgent
from chatapp.render.transcript.trace import CLIP
from chatapp.render.transcript.versions import Versions, versions_of
from chatapp.render.viewer import Viewer
from chatapp.runs.earlier_results import calls_on

_BETWEEN = (Message.Kind.LATE, Message.Kind.COMPACTION)  # They can stand between results and their response.


@dataclass
class Entry:
    """A user's or Claude's message, with everything that is shown as a part of it."""

    message: Message
    opens_answer: bool = False
    versions: Versions | None = None
    calls: dict[int, ToolCall] = field(default_factory=dict)  # This branch's execution, by block index.
    sub_agents: dict[int, SubAgent] = field(default_factory=dict)  # By call.
    cited_calls: dict[str, ToolCall] = field(default_factory=dict)  # They found its sources. By toolUseId.
    result_versions: Versions | None = None
    answered_by: int | None = None  # The response to its results.
    late_in: dict[int, int] = field(default_factory=dict)  # By call: the message with its late result.
    late: list[ToolCall] = field(default_factory=list)  # The calls whose late results this message holds.
    endings: list[Ending] = field(default_factory=list)  # Unusual ones: its own, and that of its results.
    ends: turns.Turn | None = None
    fold: Fold | None = None  # The one that it shows a part of.
    is_left_out: bool = False  # The API refused it, so later requests hold a note in its place.
    results_are_left_out: bool = False
    is_declined: bool = False  # It is left out because Claude declined its turn.
    still_open: Container[int] = ()  # Background calls whose late results are yet to come.

    @property
    def calls_in_tree(self) -> list[ToolCall]:
        """In order, each followed by those of its sub-agent that are loaded."""
        found = []
        for _index, call in sorted(self.calls.items()):
            found.append(call)
            if call.pk in self.sub_agents:
                found += self.sub_agents[call.pk].calls
        return found

    def handing_over(self, indexes: Iterable[int]) -> list[ToolCall]:
        """Of these blocks' calls, those whose tables and files show here, and not at a late result."""
        if self.message.state != Message.State.DONE:  # A call that started early may be thrown away.
            return []
        calls = filter(None, map(self.calls.get, indexes))
        return [call for call in calls if call.pk not in self.late_in and call.pk not in self.still_open]

    def is_deferred(self, call: ToolCall) -> bool:
        """Whether the response to these results had only a running result for it."""
        if call.pk in self.late_in:
            return self.late_in[call.pk] > (self.answered_by or 0)
        return call.pk in self.still_open


def load(branch: Branch, viewer: Viewer, is_running: bool = False) -> list[Entry]:
    """Those of a whole branch."""
    messages = branch.to_show()
    return of(branch, viewer, messages, run_at(messages), is_running=is_running)


def run_at(messages: list[Message]) -> Run | None:
    """The unfinished run, if it is at one of these messages."""
    if not messages:
        return None
    run = Run.objects.filter(conversation=messages[0].conversation_id, state__in=Run.UNFINISHED).first()
    if run and run.head_id in {message.pk for message in messages}:
        return run
    return None


def of(
    branch: Branch,
    viewer: Viewer,
    messages: list[Message],
    run: Run | None,
    since: int = -1,
    is_running: bool = False,
    folds: Folds | None = None,
) -> list[Entry]:
    """The entries that changed after `since`, among `messages`: some whole turns of the branch.

    Every page, frame and export of a transcript starts here, with only what `viewer` may see. `messages` may
    lack those that `folds` has unloaded.
    """
    folds = folds or Folds()
    ended = turns.among(messages)
    if is_running:
        ended = ended[:-1]
    changed = (_changed_since(since, messages) | folds.moved) - folds.unloaded
    still_open = set(run.open_calls) if run else set()
    entries = {
        each.pk: Entry(each, fold=folds.by_message.get(each.pk), still_open=still_open)
        for each in messages
        if each.pk in changed
    }
    _add_places(entries, messages)
    _add_endings(entries, messages)
    _add_calls(entries, messages)
    _add_late_results(branch, entries)
    if branch.conversation.branched_at_revision:  # Leaving a message out sets this too.
        _add_branching(branch, entries, messages)
    _add_sub_agents(entries, viewer)
    _add_cited_calls(branch, entries)
    shown = [_restricted(entry, viewer) for entry in entries.values()]
    ended = [turn for turn in ended if turn.messages[-1].shown_in in entries]
    turns.add_model_calls(branch, ended)
    for turn in ended:
        entries[turn.messages[-1].shown_in].ends = turn
    return shown


def _changed_since(since: int, messages: list[Message]) -> set[int]:
    """The messages whose HTML may differ: those that were stamped, and those that show something of them."""
    shown_in = {message.pk: message.shown_in for message in messages}
    changed = {
        each.shown_in for each in messages if each.revision > since or each.state == Message.State.OPEN
    }
    # Results that went to Claude together with late ones, or in a compaction, show as sent when those do.
    for message in reversed(messages):
        if message.kind in _BETWEEN and message.pk in changed:
            changed.add(shown_in.get(message.parent_id or 0, message.pk))
    # Results stop showing as sent if their request turns out to have failed.
    for asker, response in _responses_to_results(messages).items():
        if response.pk in changed and _is_empty(response):
            changed.add(asker)
    return changed


def _add_places(entries: dict[int, Entry], messages: list[Message]) -> None:
    """Which responses open an answer, and which results Claude has got."""
    for before, message in pairwise(messages):
        if (
            before.kind in (Message.Kind.USER, Message.Kind.LATE, Message.Kind.COMPACTION)
            and message.pk in entries
        ):
            entries[message.pk].opens_answer = True
    responses = {asker: each for asker, each in _responses_to_results(messages).items() if asker in entries}
    never_begun = _never_begun(list(responses.values()))
    for asker, response in responses.items():
        if response.pk not in never_begun:
            entries[asker].answered_by = response.pk


def _responses_to_results(messages: list[Message]) -> dict[int, Message]:
    """By the message that asked for the calls: the response that follows their results."""
    return {
        before.shown_in: message
        for before, message in pairwise(each for each in messages if each.kind not in _BETWEEN)
        if before.kind == Message.Kind.RESULTS and message.role == "assistant"
    }


def _is_empty(response: Message) -> bool:
    return response.state == Message.State.DONE and not response.blocks


def _never_begun(responses: list[Message]) -> set[int]:
    """Those whose request failed or was stopped before the API took it.

    An open response is not among them. trace.css keeps its results from showing as sent until it has content.
    """
    empty = {each.pk for each in responses if _is_empty(each)}
    if not empty:
        return set()
    begun = ModelCall.objects.filter(response__in=empty).values_list("response", "usage")
    return empty - {pk for pk, usage in begun if usage}


def _add_endings(entries: dict[int, Entry], messages: list[Message]) -> None:
    for message in messages:
        ending = Ending.of(message)
        if ending and ending.reason and message.shown_in in entries:
            entries[message.shown_in].endings.append(ending)


def _omissions(branch: Branch) -> Omissions:
    """From the branch's newest request, which may lie far below the messages that are being shown."""
    calls = branch.conversation.model_calls.filter(omissions__regex=r'"(refused|declined)":\[[0-9]')
    if not calls.exists():
        return Omissions()
    on_branch = branch.messages().values("pk")
    ours = Q(response__in=on_branch) | Q(leaf__in=on_branch, response__state=Message.State.DISCARDED)
    newest = calls.filter(ours).order_by("pk").last()
    return Omissions(**newest.omissions) if newest else Omissions()


def _restricted(entry: Entry, viewer: Viewer) -> Entry:
    if entry.message.kind == Message.Kind.ASSISTANT:
        entry.message.blocks = [viewer.block(block) for block in entry.message.blocks]
    if entry.message.kind == Message.Kind.COMPACTION:  # Its summary tells of results.
        entry.message.blocks = [text_block(entry.message.text)] if viewer.sees_details else []
    entry.calls = {index: viewer.call(call) for index, call in entry.calls.items()}
    entry.late = [viewer.call(call) for call in entry.late]
    if viewer.share:
        entry.versions = entry.result_versions = None
        _drop_later_outputs(entry, viewer)
        entry.message.blocks = [text_block("") if b["type"] == "system" else b for b in entry.message.blocks]
    if not viewer.inspects:
        # The API's errors quote the request.
        entry.endings = [
            each if each.state == Run.State.PAUSED else replace(each, detail="") for each in entry.endings
        ]
    return entry


def _drop_later_outputs(entry: Entry, viewer: Viewer) -> None:
    """A delegated call gains its sub-agent's tables and files as they come, even after its own end."""
    for call in entry.calls.values():
        own_calls = entry.sub_agents[call.pk].calls if call.pk in entry.sub_agents else []
        if any(map(viewer.ends_after_sharing, own_calls)):
            call.outputs = [output for own in own_calls for output in own.outputs]


def _add_calls(entries: dict[int, Entry], messages: list[Message]) -> None:
    asking = [pk for pk, entry in entries.items() if any("id" in block for block in entry.message.blocks)]
    if not asking:
        return
    calls = list(ToolCall.objects.filter(message__in=asking).with_head(CLIP).order_by("pk"))
    waits.load_for(calls)
    chosen: Container[int] = ()
    if any(call.origin for call in calls):  # Then a block has several executions.
        results = [
            each.pk for each in messages if each.kind == Message.Kind.RESULTS and each.parent_id in entries
        ]
        chosen = set(
            Message.results.through.objects.filter(message__in=results).values_list("toolcall", flat=True)
        )
    for call in calls:
        if call.pk in chosen or call.index not in entries[call.message_id].calls:
            entries[call.message_id].calls[call.index] = call


def _add_sub_agents(entries: dict[int, Entry], viewer: Viewer) -> None:
    calls = [call for entry in entries.values() for call in entry.calls.values()]
    found = sub_agents.load(calls, viewer, is_whole=not viewer.can_act)
    for call in calls:
        if call.pk in found:
            entries[call.message_id].sub_agents[call.pk] = found[call.pk]


def _add_cited_calls(branch: Branch, entries: dict[int, Entry]) -> None:
    blocks = [block for entry in entries.values() for block in entry.message.blocks]
    if ids := {passage.tool_use_id for block in blocks for passage in passages_in(block)} - {""}:
        calls = (
            calls_on(branch).filter(tool_use_id__in=ids).only("message", "index", "tool_use_id", "outputs")
        )
        found = {call.tool_use_id: call for call in calls}
        for entry in entries.values():
            entry.cited_calls = found


def _add_late_results(branch: Branch, entries: dict[int, Entry]) -> None:
    """Each side links to the other, which may lie outside the messages that are being shown."""
    links = Message.results.through.objects.order_by("pk")
    if holders := [pk for pk, entry in entries.items() if entry.message.kind == Message.Kind.LATE]:
        pairs = list(links.filter(message__in=holders).values_list("message", "toolcall"))
        calls = ToolCall.objects.all().with_head(CLIP).in_bulk([call for _holder, call in pairs])
        for holder, call in pairs:
            entries[holder].late.append(calls[call])
    shown = [call for entry in entries.values() for call in entry.calls.values()]
    if ended := [call.pk for call in shown if call.background_at and call.is_finished]:
        late = links.filter(toolcall__in=ended, message__in=branch.messages().filter(kind=Message.Kind.LATE))
        for asker, call, holder in late.values_list("toolcall__message", "toolcall", "message"):
            entries[asker].late_in[call] = holder


def _add_branching(branch: Branch, entries: dict[int, Entry], messages: list[Message]) -> None:
    versions = versions_of(branch.conversation, messages)
    omissions = _omissions(branch)
    refused = {*omissions.refused, *omissions.declined}
    for message in messages:
        if entry := entries.get(message.pk):
            entry.versions = versions.get(message.pk)
            entry.is_left_out = message.depth in refused
            entry.is_declined = message.depth in omissions.declined
        elif entry := entries.get(message.shown_in):
            entry.result_versions = versions.get(message.pk)
            entry.results_are_left_out = message.depth in refused
