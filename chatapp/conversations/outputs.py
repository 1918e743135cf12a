"""Storing what a tool returned besides text."""

from dataclasses import dataclass, replace
from uuid import UUID

from chatapp.claude import media
from chatapp.claude.blocks import Json
from chatapp.models import files
from tools.results import Outcome


@dataclass(frozen=True)
class Kept:
    outcome: Outcome
    images: tuple[Json, ...] = ()  # Blocks that go to Claude with the result's text.
    outputs: tuple[Json, ...] = ()  # What is shown to the user.


def keep(conversation_id: UUID, outcome: Outcome) -> Kept:
    """Shrink and store a result's images. It is slow, and needs no database."""
    notes, blocks = [], []
    for number, image in enumerate(outcome.images, 1):
        try:
            file = media.image(image.data)
            files.keep(conversation_id, file)
        except media.Unusable as error:
            notes.append(f"[Image {number} can't be used: {error.reason}.]")
        except OSError as error:
            notes.append(f"[Image {number} can't be stored: {error.strerror}.]")
        else:
            blocks.append(file.block(""))
            if file.details.get("first_frame_only"):
                notes.append(f"[Image {number} has several frames or pages. Only the first is shown.]")
    return Kept(replace(outcome, text="\n".join(filter(None, [outcome.text, *notes]))), tuple(blocks))
