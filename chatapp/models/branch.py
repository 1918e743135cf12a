"""A branch: the messages from a conversation's root down to one of them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from django.db import connection
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from chatapp.claude.blocks import HistoryMessage

if TYPE_CHECKING:
    from chatapp.models.conversations import Conversation, Message

_PATH_UP = """
    WITH RECURSIVE path (id, parent_id, depth, kind) AS (
        SELECT id, parent_id, depth, kind FROM chatapp_message WHERE id = %s
        UNION ALL
        SELECT m.id, m.parent_id, m.depth, m.kind FROM chatapp_message m JOIN path ON m.id = path.parent_id
        WHERE path.depth > ({}) OR path.kind NOT IN ('user', 'summary')
    )
    SELECT id FROM path
"""
_HISTORY = f"""
    SELECT id, depth, kind, model, withheld, blocks FROM chatapp_message
    WHERE id IN ({_PATH_UP.format("%s")}) ORDER BY depth
"""
# The blocks of results are long, and a transcript shows their ToolCalls instead.
_TO_SHOW = """
    SELECT id, conversation_id, parent_id, depth, kind, state, revision, client_id, model, notice, withheld,
        assistant, new_assistant,
        (SELECT is_good FROM chatapp_rating WHERE message_id = chatapp_message.id) AS rated_good,
        (SELECT comment FROM chatapp_rating WHERE message_id = chatapp_message.id) AS rating_comment,
        CASE WHEN kind IN ('results', 'late') THEN '[]' ELSE blocks END AS blocks
    FROM chatapp_message WHERE id IN ({}) ORDER BY depth, id
"""
_OURS = "FROM chatapp_message WHERE conversation_id = %s AND"
_WAITING = f"SELECT id {_OURS} state IN ('pending', 'returned')"
_LATEST = _PATH_UP.format("SELECT depth - %s FROM chatapp_message WHERE id = %s") + f" UNION {_WAITING}"
_CHANGED = _PATH_UP.format(f"SELECT min(depth) {_OURS} revision > %s") + f" UNION {_WAITING}"
_CHANGED += f" UNION SELECT id {_OURS} revision > %s AND state = 'discarded'"


@dataclass(frozen=True)
class Branch:
    """Planning, rendering and export each take one, so none of them depends on which branch is shown."""

    conversation: "Conversation"
    leaf_id: int | None  # None in a conversation that has no message yet.
    earlier: Sequence[
        HistoryMessage
    ] = ()  # A `history` that this one probably begins with, to save loading it.

    def messages(self, from_depth: int = 0) -> QuerySet["Message"]:
        """In order, from the start of the turn that holds `from_depth`."""
        path = RawSQL(_PATH_UP.format("%s"), [self.leaf_id, from_depth])
        return self.conversation.messages.model.objects.filter(pk__in=path).order_by("depth")

    def history(self) -> list[HistoryMessage]:
        """What a request is built from. A long branch would take five times as long to load as models."""
        with connection.cursor() as cursor:
            cursor.execute(_HISTORY, [self.leaf_id, len(self.earlier) - 1])
            rows = cursor.fetchall()
        first_id, first_depth = rows[0][:2] if rows else (0, 0)
        if first_depth and self.earlier[first_depth].id != first_id:
            return Branch(self.conversation, self.leaf_id).history()
        history = list(self.earlier[:first_depth])
        for pk, depth, kind, model, withheld, text in rows:
            blocks = json.loads(text)
            if withheld != "[]":
                indexes = set(json.loads(withheld))
                blocks = [block for index, block in enumerate(blocks) if index not in indexes]
            role = "assistant" if kind == "assistant" else "user"
            history.append(HistoryMessage(depth, role, blocks, kind == "late", pk, model, kind == "summary"))
        return history

    def to_show(self, from_depth: int = 0) -> list["Message"]:
        """The same, with only what a transcript needs of each."""
        return self._to_show(_PATH_UP.format("%s"), from_depth)

    def latest_to_show(self, count: int) -> list["Message"]:
        """The turns that hold the last `count` messages, and the messages that wait for a turn."""
        return self._to_show(_LATEST, count - 1, self.leaf_id, self.conversation.pk.hex)

    def changed_to_show(self, since: int) -> list["Message"]:
        """The turns from the first that changed after `since`, and messages that wait or were discarded."""
        id_ = self.conversation.pk.hex
        return self._to_show(_CHANGED, id_, since, id_, id_, since)

    def _to_show(self, ids: str, *parameters: object) -> list["Message"]:
        messages = self.conversation.messages.model.objects
        return list(messages.raw(_TO_SHOW.format(ids), [self.leaf_id, *parameters]))
