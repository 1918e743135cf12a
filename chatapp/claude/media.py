"""A file that is ready to store, the block that names it, and how many files fit one request."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from chatapp.claude.blocks import Json
from chatapp.claude.providers import Provider
from tools.files import hash_of

PDF = "application/pdf"
TEXT = "text/plain"
IMAGE_TYPES = {"JPEG": "image/jpeg", "PNG": "image/png", "GIF": "image/gif", "WEBP": "image/webp"}
READER = "read_attachment"  # The built-in tool that reads a long text.
MOST_IMAGES = 100
MOST_PAGES = 600
# The keys of a source that name stored files. `hash` is the one that people download.
_FORMS = (
    "hash",
    "uploaded_hash",  # An image or a PDF before it was changed for the API. Only tools get it.
    "text_hash",  # An Office file's text.
    "excerpt_hash",  # What Claude gets of a long text.
)


class Unusable(ValueError):
    """`reason` is a code that the pages put into words."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


@dataclass(frozen=True)
class Media:
    data: bytes
    media_type: str
    pages: int = 0
    # More keys for the block's source. Text has `encoding`, `size` in UTF-8 as Claude gets it, and
    # `uploaded_size`. It may have `sample`, the bytes of its doubtful words in hex, and a count of
    # `unreadable` characters. An image with several frames has `first_frame_only`. A file that was converted
    # has `uploaded_type`. An Office file has `leaves_out`, the kinds of `hidden` parts, and a count of
    # `missed` passages. A long text has `excerpt`, the characters sent.
    details: Json = field(default_factory=dict)
    other_forms: tuple[bytes, ...] = ()  # Stored too. `details` has their hashes.

    @property
    def hash(self) -> str:
        return hash_of(self.data)

    def block(self, name: str) -> Json:
        """Like the API's block, but its source only names the file. `files.inline` fills that in."""
        source: Json = {"type": "stored", "media_type": self.media_type, "hash": self.hash}
        source |= {"size": len(self.data), "pages": self.pages, "name": name, **self.details}
        if self.media_type.startswith("image/"):
            return {"type": "image", "source": source}
        return {"type": "document", "source": source, "title": name or "document"}


def sources_in(blocks: Iterable[Json]) -> Iterator[Json]:
    """The stored files that blocks refer to, those inside tool results included."""
    for block in blocks:
        if block["type"] == "tool_result" and isinstance(block.get("content"), list):
            yield from sources_in(block["content"])
        elif block["type"] in ("image", "document") and block["source"]["type"] == "stored":
            yield block["source"]


def hashes_in(blocks: Iterable[Json]) -> set[str]:
    """All that is stored for these blocks. Not for a share: an original photo says where it was taken."""
    return {source[form] for source in sources_in(blocks) for form in _FORMS if source.get(form)}


def most_bytes(provider: Provider) -> int:
    """Of files in one request. An eighth of a request is left for text, and base64 makes 4 bytes of 3."""
    return provider.max_request_bytes * 7 // 8 * 3 // 4


def excess(sources: Iterable[Json], provider: Provider, most_pages: int = MOST_PAGES) -> str | None:
    """Why one request to `provider` can't hold all these files, if it can't."""
    sources = list(sources)
    if sum(source["media_type"].startswith("image/") for source in sources) > MOST_IMAGES:
        return "too_many_images"
    if sum(source["pages"] for source in sources) > most_pages:
        return "too_many_pages"
    if sum(source["size"] for source in sources) > most_bytes(provider):
        return "too_many_bytes"
    return None
