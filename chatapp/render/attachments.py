"""Stored files, as a transcript shows them."""

from collections.abc import Iterable
from dataclasses import dataclass
from uuid import UUID

from django.utils.translation import gettext as _

from chatapp.claude import media
from chatapp.claude.blocks import Json
from chatapp.conversations import uploads
from chatapp.render.usage import count
from chatapp.render.viewer import Viewer


@dataclass(frozen=True)
class Attachment:
    name: str
    size: int
    url: str
    is_image: bool
    note: str


def is_attachment(block: Json) -> bool:
    return block["type"] != "tool_result" and any(media.sources_in([block]))


def note(source: Json) -> str:
    """What a file's chip says about how the file was read."""
    if source.get("first_frame_only"):
        return _("First frame only")
    notes = [media.ENCODINGS.get(source.get("encoding") or "", "")]
    if source.get("text_hash"):
        notes.append(
            _("As text, without pictures, charts or objects") if source.get("leaves_out") else _("As text")
        )
    if length := source.get("excerpt"):
        notes.append(_("Claude gets the first %s characters, and a tool to read the rest") % count(length))
    return " · ".join(filter(None, notes))


def chip(conversation_id: UUID, block: Json) -> Json:
    """What the composer holds for an attachment that is not sent yet."""
    source = block["source"]
    return {"name": source["name"], "note": note(source), "ticket": uploads.ticket(conversation_id, block)}


def describe(conversation_id: UUID, viewer: Viewer, blocks: Iterable[Json]) -> list[Attachment]:
    return [
        Attachment(
            source["name"] or _("Image"),
            source.get("uploaded_size") or source["size"],
            viewer.url("file", source["hash"], within=conversation_id, name=source["name"]),
            source["media_type"].startswith("image/"),
            note(source),
        )
        for source in media.sources_in(filter(is_attachment, blocks))
    ]
