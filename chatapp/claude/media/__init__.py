"""Making a file into something that the API takes, or saying why it can't be."""

from chatapp.claude.media.documents import prepare, text
from chatapp.claude.media.excerpts import READER
from chatapp.claude.media.images import IMAGE_TYPES, image
from chatapp.claude.media.stored import PDF, TEXT, Media, Unusable, excess, hashes_in, most_bytes, sources_in
from tools.files import hash_of, id_of

__all__ = [
    "IMAGE_TYPES",
    "PDF",
    "READER",
    "TEXT",
    "Media",
    "Unusable",
    "excess",
    "hash_of",
    "hashes_in",
    "id_of",
    "image",
    "most_bytes",
    "prepare",
    "sources_in",
    "text",
]
