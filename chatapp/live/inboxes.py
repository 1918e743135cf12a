"""Noticing whose inbox of approvals has changed, on any node."""

from typing import Any

from django.db.models import Count, Max

from chatapp.models import Decision
from chatapp.users import UserId


class Inboxes:
    def __init__(self) -> None:
        self._last: set[tuple[Any, ...]] = set()

    def changed(self) -> set[UserId]:
        """The approvers of whatever has begun or ceased to wait since the last call."""
        waiting = Decision.objects.waiting().filter(is_for_others=True)
        now = set(waiting.values_list("group", "group_name", "permission").annotate(Count("pk"), Max("pk")))
        kinds = {row[:3] for row in now ^ self._last}
        self._last = now
        asked = [Decision(group_id=group, group_name=name, permission=perm) for group, name, perm in kinds]
        return {user.pk for each in asked for user in each.approvers()}
