"""What the sender of a message chose for the run that answers it."""

from dataclasses import dataclass
from functools import cache
from zoneinfo import available_timezones

from chatapp.claude import demo


@dataclass(frozen=True)
class Options:
    model: str
    time_zone: str = "UTC"
    language: str = "en"
    summarize: bool = False  # Its answer is a summary, from which the conversation starts afresh.

    @property
    def is_demo(self) -> bool:
        return self.model == demo.MODEL


def known_time_zone(name: str | None) -> str:
    return name if name and name in _time_zones() else "UTC"


_time_zones = cache(available_timezones)
