"""Storing what a tool returned besides text. docs/tables-and-files.md describes the records."""

import io
import json
from dataclasses import dataclass, replace
from urllib.parse import urljoin
from uuid import UUID

from PIL import Image

from chatapp.claude import media
from chatapp.claude.blocks import Json
from chatapp.conf import config
from chatapp.files import cleanup, documents, images, tables
from chatapp.models import stored_files
from tools import File, Source, Table, sources
from tools.results import Outcome


@dataclass(frozen=True)
class Kept:
    outcome: Outcome
    images: tuple[Json, ...] = ()  # Pictures and PDFs, which go to Claude with a successful result's text.
    outputs: tuple[Json, ...] = ()  # What is shown to the user.
    sources: tuple[Json, ...] = ()  # Where they lie in the outcome's text.


def keep(conversation_id: UUID, outcome: Outcome) -> Kept:
    """Store a result's images, files and tables, and add to its text what Claude is told of them.

    It is slow, so call it on a thread, outside any transaction. A file from elsewhere than a tool goes
    the same way: `keep(id, Outcome("success", "", outputs=(File(data, name=name),)))`.
    """
    keeper = _Keeper(conversation_id)
    limit = config().max_result_chars
    for number, image in enumerate(outcome.images, 1):
        keeper.add_image(image.data, f"Image {number}")
    is_long = len(outcome.text) > limit // 2
    room = limit - min(len(outcome.text), limit // 2)
    for done, output in enumerate(outcome.outputs):
        left = room - sum(len(note) + 1 for note in keeper.notes)
        keeper.add(output, left // (len(outcome.outputs) - done))
    if keeper.images and outcome.state != "success":  # The API refuses anything but text in an error.
        keeper.notes.append("[Pictures or PDFs came with this error. They are kept, but you can't see them.]")
    cleanup.drop_files_if_erased(conversation_id)
    # A text that may be cut goes last, so that Claude still learns what the user was given.
    if is_long and outcome.outputs:
        texts = [*keeper.notes, outcome.text]
    else:
        texts = [outcome.text, *keeper.notes]
    found = [Source(each.text, each.title, _absolute(each.url)) for each in outcome.sources]
    unpacked = [Source(outcome.mask(each.text), each.title) for each in keeper.sources]
    text, places = sources.append("\n".join(filter(None, texts)), [*found, *unpacked])
    told = replace(outcome, text=text, images=(), outputs=(), sources=())
    # Those that a hidden trace hides come last, so that the others have the same numbers for every reader.
    outputs = sorted(keeper.outputs, key=lambda each: "is_in_trace" in each)
    return Kept(told, tuple(keeper.images), tuple(outputs), tuple(places))


def _absolute(url: str) -> str:
    """For a path on the site, as `get_absolute_url()` gives."""
    return urljoin(config().url, url) if url.startswith("/") else url


class _Keeper:
    def __init__(self, conversation_id: UUID) -> None:
        self._conversation_id = conversation_id
        self.notes: list[str] = []
        self.images: list[Json] = []
        self.outputs: list[Json] = []
        self.sources: list[Source] = []

    def add(self, output: File | Table, room: int) -> None:
        """`room` is how many characters Claude may be told of it."""
        try:
            if isinstance(output, File):
                self._add_file(output)
            else:
                stored = self._store(media.Media(b"".join(output.read().lines), ""))
                self.outputs.append(tables.record(output, stored))
                self.notes.append(tables.for_claude(output, room))
        except OSError as error:
            what = f"The file {output.name}" if isinstance(output, File) else "A table"
            self.notes.append(f"[{what} can't be stored, so the user did not get it: {error.strerror}.]")

    def add_image(self, data: bytes, label: str, name: str = "") -> Json | None:
        """Returns the source of the copy that fits Claude. A file, which has a name, needn't be an image."""
        try:
            image = images.image(data)
            width, height = Image.open(io.BytesIO(image.data)).size
            self._store(image)
        except media.Unusable as error:
            if not (name and error.reason == "not_an_image"):
                self.notes.append(f"[{label} can't be used: {error.reason}.]")
        except OSError as error:
            self.notes.append(f"[{label} can't be stored: {error.strerror}.]")
        else:
            if image.details.get("first_frame_only"):
                self.notes.append(f"[{label} has several frames or pages. Only the first is shown.]")
            self.images.append(
                replace(image, details={**image.details, "width": width, "height": height}).block(name)
            )
            return dict(self.images[-1]["source"])
        return None

    def _add_file(self, file: File) -> None:
        stored = self._store(media.Media(file.data, ""))
        name = json.dumps(file.name, ensure_ascii=False)
        self.notes.append(
            f"[The user can download the file {name}: {file.media_type}, {len(file.data):,} bytes.]"
        )
        may_be_picture = file.media_type.startswith(("image/", "application/octet-stream"))
        if may_be_picture:
            picture = self.add_image(file.data, f"The picture in {name}", file.name)
        else:
            picture = None
        if file.for_claude and not picture:
            self._add_document(file, name)
        details = {"name": file.name, "media_type": file.media_type, "size": len(file.data)}
        if file.is_in_trace:
            details["is_in_trace"] = True
        self.outputs.append({"type": "file", "hash": stored, **details, "picture": picture})

    def _add_document(self, file: File, label: str) -> None:
        """Any but a PDF goes as a source, so that the limits on a result hold for its text."""
        try:
            document = documents.prepare(file.data)
        except media.Unusable as error:
            self.notes.append(f"[You don't get the content of {label}: {error.reason}.]")
            return
        if document.media_type == media.TEXT:
            self.sources.append(Source(documents.whole_text(document), title=file.name))
        else:
            self._store(replace(document, other_forms=()))
            self.images.append(replace(document, details={}).block(file.name))

    def _store(self, file: media.Media) -> str:
        stored_files.keep(self._conversation_id, file)
        hash = file.hash
        cleanup.note_upload(self._conversation_id, hash)
        return hash
