"""Telling which program wrote a file, and finding the conversations in it."""

from collections.abc import Iterator, Sequence

from django.utils.translation import gettext as _

from chatapp.claude.blocks import Json
from chatapp.exchange.bundle import Unreadable
from chatapp.exchange.sources import claude_ai, claude_code, requests, strands
from chatapp.exchange.sources.log import Log, Placed, inside
from tools.json_values import objects_in

_PROGRAMS = (claude_ai, claude_code, strands)


def conversations(values: list[Placed]) -> Sequence[Log | Json]:
    """Each is a log, or one of Tooltrail's own exports as it stands."""
    records = list(_records(values))
    if any(isinstance(record, dict) and _is_chatgpts(record) for _place, record in records):
        raise Unreadable("", _("This is ChatGPT's export, which Tooltrail doesn't read."))
    for program in _PROGRAMS:
        if any(program.wrote(record) for _place, record in records):
            return list(program.read(records))
    return requests.read(records)


def _records(values: list[Placed]) -> Iterator[Placed]:
    """A list of records is read as if each had a line of its own. A list of messages stays whole."""
    for place, value in values:
        if isinstance(value, dict) and "loglines" in value:  # A session of Claude Code on the web.
            place = inside(place, "loglines")
            value = value["loglines"]
        if any(map(_is_record, objects_in(value))):
            yield from ((inside(place, f"[{index}]"), each) for index, each in enumerate(value))
        else:
            yield place, value


def _is_record(value: Json) -> bool:
    is_programs = any(program.wrote(value) for program in _PROGRAMS)
    return is_programs or requests.holds_request(value) or _is_chatgpts(value)


def _is_chatgpts(value: Json) -> bool:
    """Its file is called conversations.json too."""
    return "mapping" in value and "current_node" in value
