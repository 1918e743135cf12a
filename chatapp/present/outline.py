"""A conversation's tree of messages without their content: its turns, and the versions of each."""

from collections import defaultdict
from collections.abc import Sequence

from chatapp.models import Branch, Message, ToolCall
from chatapp.models.conversations import split_into_turns
from chatapp.render.viewer import Viewer


class Outline:
    """A version of a turn is named by its last message.

    A share link's outline has only its own branch, and the messages that were `compared` with that.
    """

    def __init__(self, branch: Branch, viewer: Viewer, compared: Sequence[int] = ()) -> None:
        self._conversation = branch.conversation
        rows = branch.conversation.messages.filter(state__in=Message.IN_TREE)
        if viewer.share:
            rows = branch.messages() | rows.filter(pk__in=compared)
        self._parents: dict[int, int | None] = {}
        self._children: dict[int | None, list[int]] = defaultdict(list)
        self._kinds: dict[int, str] = {}
        self._openings: set[int] = set()
        for pk, parent, kind in rows.order_by("pk").values_list("pk", "parent", "kind"):
            self._parents[pk] = parent
            self._kinds[pk] = kind
            self._children[parent].append(pk)
            if kind in Message.OPENS_TURN or parent is None:
                self._openings.add(pk)
        self._shown = self._path_to(branch.leaf_id)

    def __contains__(self, message_id: int | None) -> bool:
        return message_id in self._parents

    def _path_to(self, message_id: int | None) -> list[int]:
        path = []
        while message_id is not None and message_id in self:
            path.append(message_id)
            message_id = self._parents[message_id]
        return path[::-1]

    def turn_to(self, message_id: int) -> list[int]:
        return self._turns(self._path_to(message_id))[-1]

    def opening_of(self, message_id: int) -> int:
        return self.turn_to(message_id)[0]

    def turns_through(self, message_id: int) -> list[list[int]]:
        """Those of the shown branch if it holds this message, or else of the newest branch that does."""
        path = self._shown
        if message_id not in path:
            path = self._path_to(message_id)
            while children := self._children[path[-1]]:
                path.append(children[-1])
        return self._turns(path)

    def version_holding(self, message_id: int) -> int:
        return next(turn[-1] for turn in self.turns_through(message_id) if message_id in turn)

    def default_version(self) -> int | None:
        """The shown branch's latest turn that has calls, or else its latest turn."""
        asking = set(
            ToolCall.objects.filter(conversation=self._conversation).values_list("message", flat=True)
        )
        turns = self._turns(self._shown)
        for turn in reversed(turns):
            if asking.intersection(turn):
                return turn[-1]
        return turns[-1][-1] if turns else None

    def versions_beside(self, version: int) -> list[int]:
        """This one and those that Edit, Regenerate and Run again made of its turn, oldest first."""
        siblings = self._children[self._parents[self.opening_of(version)]]
        found = {version}
        waiting = [pk for pk in siblings if pk in self._openings]
        while waiting:
            pk = waiting.pop()
            below = [child for child in self._children[pk] if child not in self._openings]
            if below:
                waiting += below
            elif pk not in self._openings:
                found.add(pk)
        return sorted(found)

    def _turns(self, path: list[int]) -> list[list[int]]:
        return split_into_turns(path, self._kinds.__getitem__)
