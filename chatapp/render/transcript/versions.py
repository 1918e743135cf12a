"""The siblings of a message, between which the arrows move."""

from collections import defaultdict
from dataclasses import dataclass

from django.db.models import Q

from chatapp.models import Conversation, Message


@dataclass(frozen=True)
class Versions:
    """A message and its siblings, oldest first."""

    ids: list[int]
    index: int

    @property
    def before(self) -> int | None:
        return self.ids[self.index - 1] if self.index else None

    @property
    def after(self) -> int | None:
        if self.index + 1 < len(self.ids):
            return self.ids[self.index + 1]
        return None


def versions_of(conversation: Conversation, messages: list[Message]) -> dict[int, Versions]:
    """By message, for those that have siblings."""
    near = Q(parent__in=[each.parent_id for each in messages]) | Q(parent=None, conversation=conversation)
    siblings: dict[int | None, list[int]] = defaultdict(list)
    for pk, parent in (
        Message.objects.filter(near, state__in=Message.IN_TREE).order_by("pk").values_list("pk", "parent")
    ):
        siblings[parent].append(pk)
    found = {}
    for message in messages:
        ids = siblings[message.parent_id]
        if len(ids) > 1 and message.pk in ids:
            found[message.pk] = Versions(ids, ids.index(message.pk))
    return found
