"""What Present says of a version as a whole, above and below its lanes."""

from dataclasses import dataclass
from functools import cached_property

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from chatapp.present import lanes
from chatapp.present.recording import Recording
from chatapp.render.transcript import notices, timing, trace


@dataclass(frozen=True)
class Version:
    recording: Recording
    number: int  # Among its turn's versions. 0 if it is the only one.
    is_serial: bool  # Parallel calls were switched off.
    is_running: bool

    @property
    def title(self) -> str:
        calls, responses = self.recording.calls, self.recording.responses
        groups = [self.recording.calls_of(each.pk) for each in responses]
        if any(map(timing.in_parallel, groups)):
            return _("In parallel")
        if self.is_serial:
            return _("One at a time")
        if any(len(group) > 1 for group in groups):
            return _("Asked together")
        if calls:
            return _("One after another") if len(calls) > 1 else _("One call")
        if self.is_running:
            return _("Under way")
        return _("No tool calls") if any(each.blocks for each in responses) else _("No answer")

    @property
    def time(self) -> str:
        return trace.duration(self.recording.clock.length) if self.recording.is_timed else ""

    @property
    def model_calls(self) -> str:
        if self.recording.is_timed:
            count = sum(map(len, self.recording.requests.values()))
        else:
            count = sum(bool(each.blocks) for each in self.recording.responses)
        return ngettext("%(n)s model call", "%(n)s model calls", count) % {"n": count}

    @property
    def cost(self) -> str:
        if not self.time:
            return self.model_calls
        return _("%(time)s and %(calls)s") % {"time": self.time, "calls": self.model_calls}

    @property
    def ending(self) -> str:
        """Why it ended, if not in the ordinary way."""
        endings = self.recording.entries[self.recording.messages[-1].shown_in].endings
        return notices.explain(endings[-1]) if endings else ""

    @property
    def time_cut(self) -> str:
        return trace.duration(seconds) if (seconds := self.recording.clock.seconds_cut) else ""

    @cached_property
    def lanes(self) -> list[lanes.Lane]:
        return lanes.of(self.recording)

    @property
    def has_waits(self) -> bool:
        return any(bar.kind == "wait" for lane in self.lanes for bar in lane.bars)
