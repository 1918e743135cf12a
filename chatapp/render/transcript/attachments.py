"""Stored files, as a transcript shows them."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from uuid import UUID

from django.utils.translation import gettext as _
from django.utils.translation import ngettext, pgettext

from chatapp import charsets
from chatapp.claude import media
from chatapp.claude.blocks import Json
from chatapp.files import uploads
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


def note(source: Json, sample: str = "") -> str:
    """What a file's chip says about how the file was read."""
    if source.get("first_frame_only"):
        return _("First frame only")
    notes = [charsets.NAMES.get(source.get("encoding") or "", ""), sample]
    if unreadable := source.get("unreadable"):
        words = ngettext("%s unreadable character", "%s unreadable characters", unreadable)
        notes.append(words % count(unreadable))
    if source.get("text_hash"):
        notes += _office_notes(source)
    if length := source.get("excerpt"):
        notes.append(_("Claude gets the first %s characters, and a tool to read the rest") % count(length))
    return " · ".join(filter(None, notes))


def _office_notes(source: Json) -> list[str]:
    hidden = {
        "text": _("Claude also gets its hidden text"),
        "sheets": _("Claude also gets its hidden sheets"),
        "cells": _("Claude also gets its hidden rows or columns"),
        "slides": _("Claude also gets its hidden slides"),
    }
    notes = [_("As text, without pictures, charts or objects") if source.get("leaves_out") else _("As text")]
    notes += [hidden[kind] for kind in source.get("hidden", [])]
    if missed := source.get("missed"):
        words = ngettext(
            "%s passage couldn't be put in its place, and is quoted at the end",
            "%s passages couldn't be put in their places, and are quoted at the end",
            missed,
        )
        notes.append(words % count(missed))
    return notes


def chip(conversation_id: UUID, block: Json) -> Json:
    """What the composer holds for an attachment that is not sent yet.

    `readings` are the other encodings that its user can pick, each with the same words as it reads them.
    """
    source = block["source"]
    sample = ""
    readings = []
    if source.get("sample"):
        sample = _sample(source, source.get("encoding"))
        for encoding in charsets.CHOICES:
            if encoding != source.get("encoding"):
                readings.append({"encoding": charsets.NAMES[encoding], "sample": _sample(source, encoding)})
        readings.sort(key=lambda each: "\ufffd" in each["sample"])
    return {
        "name": source["name"],
        "note": note(source, sample),
        "ticket": uploads.ticket(conversation_id, block),
        "readings": readings,
    }


def _sample(source: Json, encoding: str | None) -> str:
    words = charsets.decoded(bytes.fromhex(source["sample"]), encoding)
    # A wrong encoding gives control characters, which would show as nothing.
    seen = "".join("\ufffd" if unicodedata.category(each) == "Cc" else each for each in words)
    return f"“{seen}”"


def describe(conversation_id: UUID, viewer: Viewer, blocks: Iterable[Json]) -> list[Attachment]:
    return [
        Attachment(
            source["name"] or pgettext("kind of file", "Image"),
            source.get("uploaded_size") or source["size"],
            viewer.url("file", source["hash"], within=conversation_id, name=source["name"]),
            source["media_type"].startswith("image/"),
            note(source),
        )
        for source in media.sources_in(filter(is_attachment, blocks))
    ]
