"""The versions that a share link presents beside its branch."""

from chatapp.models import Branch
from chatapp.present.outline import Outline
from chatapp.render.viewer import Viewer


def messages_beside(branch: Branch) -> list[int]:
    """The other side of each comparison of the branch's turns. Its other versions stay private."""
    outline = Outline(branch, Viewer())
    shown = set(branch.messages().values_list("pk", flat=True))
    found: set[int] = set()
    for run in branch.conversation.runs.all():
        came_from = run.returns_to
        if came_from is None or run.head_id is None or run.head_id not in outline:
            continue
        question, *answer = outline.turn_to(run.head_id)
        if question not in shown:
            continue
        if run.head_id not in shown:
            found.update(answer)
        elif came_from in outline:  # The user has moved to the comparison from there.
            for turn in outline.turns_through(came_from):
                if turn[0] == question:
                    found.update(turn)
    return sorted(found - shown)
