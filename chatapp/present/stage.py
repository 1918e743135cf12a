"""All that the Present page shows: a version of a turn, perhaps a second one, and where else one can go."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db.models import Q
from django.utils.translation import gettext as _

from chatapp.models import Branch, ModelCall, Run
from chatapp.present import history, recording, steps
from chatapp.present.lanes import Version
from chatapp.present.outline import Outline
from chatapp.render.viewer import Viewer
from chatapp.runs import lifecycle
from chatapp.toolbox.options import Options

NO_OTHER = 0  # In place of the version to compare with.

_ONE_AT_A_TIME = Q(parameters__contains="disable_parallel_tool_use")


@dataclass(frozen=True)
class Choice:
    """A version that the presenter can compare with."""

    id: int
    number: int
    is_serial: bool
    is_edited: bool  # It answers another wording of the question.


@dataclass(frozen=True)
class Stage:
    main: Version  # The one whose steps and history are shown.
    other: Version | None
    choices: list[Choice]
    steps: list[steps.Step]
    cards: list[history.Card]
    turns: list[int]  # The last message of each turn of its branch.
    run: Run | None  # One that is working on any version of this turn.

    @property
    def versions(self) -> list[Version]:
        return [self.main, self.other] if self.other else [self.main]

    @property
    def length(self) -> float:
        return max(each.recording.clock.length for each in self.versions)

    @property
    def turn_number(self) -> int:
        return self.turns.index(self.main.recording.id) + 1

    @property
    def previous_turn(self) -> int | None:
        if self.turn_number > 1:
            return self.turns[self.turn_number - 2]
        return None

    @property
    def next_turn(self) -> int | None:
        if self.turn_number < len(self.turns):
            return self.turns[self.turn_number]
        return None


def build(
    branch: Branch, viewer: Viewer, message_id: int | None, other_id: int | None, compared: Sequence[int] = ()
) -> Stage | None:
    """The turn that holds a message, beside the version that holds another. None if there is no such turn."""
    conversation = branch.conversation
    outline = Outline(branch, viewer, compared)
    message_id = message_id or outline.default_version()
    if message_id is None or message_id not in outline:
        return None
    main_id = outline.version_holding(message_id)
    run = lifecycle.unfinished_run(conversation) if viewer.can_act else None
    choices = _choices(outline, main_id, run)

    def version(choice: Choice) -> Version:
        loaded = recording.load(conversation, choice.id, viewer)
        is_going = run and (run.head_id == choice.id or not all(call.is_finished for call in loaded.calls))
        return Version(loaded, choice.number, choice.is_serial, is_running=bool(is_going))

    main = version(choices.pop(main_id))
    chosen = None
    if other_id and other_id in outline:
        chosen = choices.get(outline.version_holding(other_id))
    if chosen is None and other_id != NO_OTHER:
        chosen = _default_choice(main, choices.values())
    own_steps = steps.of(main.recording)
    other = None
    if chosen:
        other = version(chosen)
        own_steps.append(_comparison(main, other))
    turns = [turn[-1] for turn in outline.turns_through(message_id)]
    if run and not main.is_running and run.head_id not in (outline.opening_of(main_id), *choices):
        run = None  # It is working on another turn.
    cards = history.of(main.recording, own_steps)
    return Stage(main, other, list(choices.values()), own_steps, cards, turns, run)


def _choices(outline: Outline, main_id: int, run: Run | None) -> dict[int, Choice]:
    """Every version of the turn. Its first request says how the parallel switch stood."""
    turns = {pk: outline.turn_to(pk) for pk in outline.versions_beside(main_id)}
    firsts = ModelCall.objects.filter(response__in=[pk for turn in turns.values() for pk in turn[1:2]])
    serial = set(firsts.filter(_ONE_AT_A_TIME).values_list("response", flat=True))
    if run and run.head_id and not Options.of(run).parallel:  # Its request may not be logged yet.
        serial.add(run.head_id)
    return {
        pk: Choice(
            pk,
            number if len(turns) > 1 else 0,
            is_serial=not serial.isdisjoint(turn[1:2]),
            is_edited=turn[0] != turns[main_id][0],
        )
        for number, (pk, turn) in enumerate(turns.items(), 1)
    }


def _default_choice(main: Version, choices: Iterable[Choice]) -> Choice | None:
    """The newest answer to the same words, and if possible one with the parallel switch the other way."""
    same = [each for each in choices if not each.is_edited]
    return max(same, key=lambda each: (each.is_serial != main.is_serial, each.id), default=None)


def _comparison(main: Version, other: Version) -> steps.Step:
    end = max(main.recording.clock.length, other.recording.clock.length)
    if main.is_running or other.is_running:
        return steps.Step(_("One of the two versions has not ended yet."), end)
    if main.ending or other.ending:
        return steps.Step(_("Not both versions ran to their end, so their totals can't be compared."), end)
    words = {"first_cost": main.cost, "second_cost": other.cost}
    for place, each in ("first", main), ("second", other):
        if main.title == other.title:
            words[place] = _("Version %(n)s") % {"n": each.number}
        else:
            words[place] = each.title
    return steps.Step(_("“%(first)s” takes %(first_cost)s; “%(second)s” takes %(second_cost)s.") % words, end)
