"""Stored files, as a transcript shows them."""

from collections.abc import Iterable
from dataclasses import dataclass
from uuid import UUID

from django.urls import reverse
from django.utils.translation import gettext as _

from chatapp.claude import media
from chatapp.claude.blocks import Json
from chatapp.render.viewer import Viewer


@dataclass(frozen=True)
class Attachment:
    name: str
    size: int
    url: str
    is_image: bool


def is_attachment(block: Json) -> bool:
    return block["type"] != "tool_result" and any(media.sources_in([block]))


def describe(conversation_id: UUID, viewer: Viewer, blocks: Iterable[Json]) -> list[Attachment]:
    route, place = ("shared-file", viewer.share) if viewer.share else ("file", str(conversation_id))
    return [
        Attachment(
            source["name"] or _("Image"),
            source["size"],
            reverse(route, args=[place, source["hash"]], query={"name": source["name"]}),
            source["media_type"].startswith("image/"),
        )
        for source in media.sources_in(filter(is_attachment, blocks))
    ]
