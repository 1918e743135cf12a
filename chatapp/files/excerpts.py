"""A text that would crowd the context window goes to Claude as its start, and a tool reads the rest."""

from dataclasses import replace

from chatapp.claude.media import READER, Media
from tools.files import hash_of, id_of

LONGEST_WHOLE = 400_000
EXCERPT = 20_000


def fitted(file: Media, text: str) -> Media:
    """The excerpt is stored with its marks, so a request is rebuilt alike whatever changes here."""
    if len(text) <= LONGEST_WHOLE:
        return file
    lines = text.count("\n") + (not text.endswith("\n"))
    sent = (
        f"[Only the first {EXCERPT:,} of this file's {len(text):,} characters ({lines:,} lines) follow.]\n"
        f"{text[:EXCERPT]}\n"
        f'[Cut here. To read on or search, call {READER} with file="{id_of(file.hash)}". '
        "If you have no tool that reads it, tell the user that you saw only its start.]"
    ).encode()
    details = {**file.details, "size": len(sent), "excerpt": EXCERPT, "excerpt_hash": hash_of(sent)}
    return replace(file, details=details, other_forms=(*file.other_forms, sent))
