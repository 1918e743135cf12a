"""Stored files, as a transcript shows them."""

from collections.abc import Iterable
from dataclasses import dataclass
from uuid import UUID

from django.urls import reverse
from django.utils.translation import gettext as _

from chatapp.claude import media
from chatapp.claude.blocks import Json


@dataclass(frozen=True)
class Attachment:
    name: str
    size: int
    url: str
    is_image: bool


def is_attachment(block: Json) -> bool:
    return block["type"] != "tool_result" and any(media.sources_in([block]))


def describe(conversation_id: UUID, blocks: Iterable[Json]) -> list[Attachment]:
    return [
        Attachment(
            source["name"] or _("Image"),
            source["size"],
            reverse("file", args=[conversation_id, source["hash"]], query={"name": source["name"]}),
            source["media_type"].startswith("image/"),
        )
        for source in media.sources_in(filter(is_attachment, blocks))
    ]


def explain(reason: str) -> str:
    """Why Claude can't take a file, from a code of chatapp.claude.media."""
    return {
        "empty": _("It is empty."),
        "unknown_type": _("Claude takes images, PDFs and UTF-8 text, and this is none of them."),
        "not_an_image": _("It is not an image of a known type."),
        "damaged_image": _("The image is damaged or cut off."),
        "too_many_pixels": _("The image has more than 110 million pixels."),
        "encrypted_pdf": _("The PDF is encrypted or protected by a password."),
        "damaged_pdf": _("The PDF is damaged."),
        "too_many_pages": _("One request can't hold this many PDF pages."),
        "too_many_images": _("One request can't hold more than 100 images."),
        "too_many_bytes": _("One request can't hold more than 21 MB of files."),
    }[reason]
