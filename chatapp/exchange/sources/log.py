"""One conversation as another program logged it, before its blocks are checked and its calls paired."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from django.utils.translation import gettext as _

Placed = tuple[str, Any]  # A JSON value, and where in the file it is.


@dataclass
class Entry:
    place: str
    message: Any  # With a role and content, in the Messages or the Converse shape, if the file is sound.
    parent: int | None  # An index into `Log.entries`.


@dataclass
class Log:
    place: str = ""
    title: str = ""
    entries: list[Entry] = field(default_factory=list)
    leaf: int | None = None  # The entry that ends the current branch.
    notes: list[str] = field(default_factory=list)  # For the person who imports it.

    def add(self, place: str, message: Any) -> int:
        """Add a message under the leaf, as the new leaf. Move `leaf` first to begin a branch."""
        self.entries.append(Entry(place, message, self.leaf))
        self.leaf = len(self.entries) - 1
        return self.leaf

    def note_left_out(self, kinds: Counter[str]) -> None:
        if kinds:
            counts = ", ".join(f"{kind} ({count})" for kind, count in kinds.items())
            self.notes.append(_("Records that are not messages were left out: %s.") % counts)


def inside(place: str, part: str) -> str:
    return f"{place}, {part}" if place else part
