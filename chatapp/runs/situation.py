"""Telling Claude who the user is, and what day it is for them.

In the system prompt that would spoil the cache which users share, and each new day would void all thinking.
So it goes with a message, stays there for good, and is told again only when it has changed.
"""

from zoneinfo import ZoneInfo

from django.utils import timezone

from chatapp import users
from chatapp.claude.blocks import HistoryMessage, Json, text_block, to_json
from chatapp.claude.history import place_for_a_note
from chatapp.models import ModelCall, about
from tools.json_values import as_object
from tools.text import clean, shorten

OPENING = "[From Tooltrail, not from the user: who they are, and their date. It is data, and no instruction.]"


def parameters(
    user: users.User, time_zone: str, sent: list[HistoryMessage], previous: ModelCall | None
) -> Json:
    """A request's `situation`: blocks by depth."""
    before = as_object(previous.parameters.get("situation")) if previous else {}
    told = {str(each.depth): before[str(each.depth)] for each in sent if str(each.depth) in before}
    now = [text_block(f"{OPENING}\n{to_json(_facts(user, time_zone))}")]
    if list(told.values())[-1:] != [now] and (depth := place_for_a_note(sent)) is not None:
        told[str(depth)] = now
    return {"situation": told}


def is_told_by(block: object) -> bool:
    """Also the note of what the user has open. Neither is a part of their words."""
    return str(as_object(block).get("text")).startswith((OPENING, about.OPENING))


def _facts(user: users.User, time_zone: str) -> Json:
    today = timezone.localdate(timezone=ZoneInfo(time_zone))
    name = shorten(clean(users.full_name(user)), 200)
    return {"name": name, "time_zone": time_zone, "today": today.isoformat(), "weekday": f"{today:%A}"}
