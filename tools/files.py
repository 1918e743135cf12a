"""A file that a tool hands to the user."""

import hashlib
import mimetypes
import re
from pathlib import Path, PurePath
from typing import IO, Any

from tools.encoding import ForTheUser
from tools.text import clean, shorten, without_surrogates

LARGEST_FILE = 50_000_000
UNKNOWN_TYPE = "application/octet-stream"

# Python's own table, without the machine's, so that a name has the same type on every server.
_TYPES = mimetypes.MimeTypes().types_map[True] | {
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".odp": "application/vnd.oasis.opendocument.presentation",
    ".ods": "application/vnd.oasis.opendocument.spreadsheet",
    ".odt": "application/vnd.oasis.opendocument.text",
    ".gz": "application/gzip",
    ".md": "text/markdown",
    ".ogg": "audio/ogg",
    ".wav": "audio/wav",
    ".webp": "image/webp",
}
# Controls, and the marks that reverse text so that "fdp.exe" reads as "exe.pdf".
_UNSEEN = re.compile("[\0-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


class File(ForTheUser):
    """A file for the user to download. A tool may return one, or a list that mixes files with other values.

    `data` is the content: bytes, text (saved as UTF-8), a `Path`, a `BytesIO` or an open file.
    With `for_claude`, Claude reads a PDF, an Office file or a text too, and can cite it.
    """

    is_in_trace = False  # If so, a hidden trace hides it too.

    def __init__(
        self,
        data: bytes | bytearray | memoryview | str | Path | IO[Any],
        name: str | PurePath = "",
        media_type: str = "",
        *,
        for_claude: bool = False,
    ) -> None:
        if not name and not isinstance(name := getattr(data, "name", ""), str):
            name = ""
        if not name:
            raise TypeError('File needs a name, as in File(data, name="report.xlsx").')
        self.name = safe_name(str(name))
        self.data = _bytes_of(data)
        if len(self.data) > LARGEST_FILE:
            raise ValueError(f"The file {self.name} is over the limit of 50 MB ({LARGEST_FILE:,} bytes).")
        stated = re.match(r"[\w.+-]{1,50}/[\w.+-]{1,100}", media_type, re.ASCII)
        by_name = type_named_by(self.name) or UNKNOWN_TYPE
        self.media_type = stated[0].lower() if stated else by_name
        self.for_claude = for_claude

    def __repr__(self) -> str:
        return f"<File {self.name}, {len(self.data):,} bytes>"

    def plain(self) -> "File":
        """A copy that is no subclass."""
        file = File.__new__(File)
        file.name = self.name
        file.data = self.data
        file.media_type = self.media_type
        file.for_claude = self.for_claude
        file.is_in_trace = self.is_in_trace
        return file


def hash_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def id_of(hash: str) -> str:
    """What Claude calls a file, since two can have one name."""
    return hash[:12]


def safe_name(name: str) -> str:
    """A name with no folder and nothing unseen in it. "Q1/Q2.csv" is no path, and becomes "Q1_Q2.csv"."""
    name = _UNSEEN.sub("_", clean(name)).strip().replace("\\", "/")
    is_path = re.match(r"/|\.\.?/|~/|[A-Za-z]:/", name)
    name = short_name(name.rpartition("/")[2] if is_path else name.replace("/", "_"))
    return name if name.strip(". ") else "file"


def short_name(name: str) -> str:
    """A long name loses its middle, so that it keeps its suffix."""
    return name if len(name) <= 200 else shorten(name, 180) + name[-20:]


def type_named_by(name: str) -> str | None:
    return _TYPES.get(PurePath(name).suffix.lower())


def suffix_for(media_type: str) -> str:
    return next((suffix for suffix, known in _TYPES.items() if known == media_type), "")


def _bytes_of(data: Any) -> bytes:
    if isinstance(data, Path):
        with data.open("rb") as file:
            return _bytes_of(file)
    if hasattr(data, "getvalue"):  # Reading would start where the last write ended.
        data = data.getvalue()
    elif hasattr(data, "read"):
        if hasattr(data, "seekable") and data.seekable():
            data.seek(0)
        parts = []
        size = 0
        while size <= LARGEST_FILE and (part := data.read(2**20)):
            parts.append(_bytes_of(part))
            size += len(parts[-1])
        data = b"".join(parts)
    if isinstance(data, str):
        return without_surrogates(data).encode()
    if not isinstance(data, bytes | bytearray | memoryview):
        kind = type(data).__name__
        raise TypeError(
            f"File takes bytes, text, a Path or an open file, not a {kind}. Save it to a BytesIO."
        )
    return bytes(data)
