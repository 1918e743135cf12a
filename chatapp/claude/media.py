"""Making a file into something that the API takes, or saying why it can't be."""

import hashlib
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pillow_heif
import pypdf
from PIL import Image, ImageOps, UnidentifiedImageError

from chatapp.claude.blocks import Json

pillow_heif.register_heif_opener()

PDF = "application/pdf"
TEXT = "text/plain"
_PNG = b"\x89PNG\r\n\x1a\n"
IMAGE_TYPES = {"JPEG": "image/jpeg", "PNG": "image/png", "GIF": "image/gif", "WEBP": "image/webp"}
# The API's limits. Past 20 images in a request it allows 2,000 px, so no image is kept larger.
LONGEST_SIDE = 2_000
LARGEST_IMAGE = 3_700_000  # 5 MB once in base64.
MOST_PIXELS = 110_000_000
MOST_IMAGES = 100
MOST_PAGES = 600
MOST_BYTES = 21_000_000  # 28 MB once in base64, which leaves 4 MB of a request for text.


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

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    def block(self, name: str) -> Json:
        """Like the API's block, but its source only names the file. `inline` fills that in."""
        source = {"type": "stored", "media_type": self.media_type, "hash": self.hash}
        source |= {"size": len(self.data), "pages": self.pages, "name": name}  # type: ignore[dict-item]
        if self.media_type.startswith("image/"):
            return {"type": "image", "source": source}
        return {"type": "document", "source": source, "title": name or "document"}


def prepare(data: bytes) -> Media:
    """Go by what the file holds, never by its name or its claimed type."""
    if data.lstrip().startswith(b"%PDF-"):
        return _pdf(data)
    try:
        return image(data)
    except Unusable as error:  # Text can start as an image does: "BMI,age" has a bitmap's mark.
        return _text(data, otherwise="unknown_type" if error.reason == "not_an_image" else error.reason)


def image(data: bytes) -> Media:
    try:
        picture = Image.open(io.BytesIO(data), formats=[*IMAGE_TYPES, "HEIF", "AVIF", "BMP", "TIFF"])
        if picture.width * picture.height > MOST_PIXELS:
            raise Unusable("too_many_pixels")
        fits = max(picture.size) <= LONGEST_SIDE and len(data) <= LARGEST_IMAGE
        if fits and picture.format in IMAGE_TYPES and not picture.getexif():
            picture.load()  # A cut-off file must fail here, not at the API.
            return Media(data, IMAGE_TYPES[picture.format])
        return _shrunk(picture)
    except UnidentifiedImageError:
        if data.startswith(_PNG):  # Browsers skip a damaged colour profile or comment. Pillow gives up.
            bare = _without_notes(data)
            if bare == data:
                raise Unusable("damaged_image") from None
            return image(bare)
        raise Unusable("not_an_image") from None
    except Image.DecompressionBombError:
        raise Unusable("too_many_pixels") from None
    except Unusable:
        raise
    except (OSError, ValueError, SyntaxError, EOFError):
        raise Unusable("damaged_image") from None


def sources_in(blocks: Iterable[Json]) -> Iterator[Json]:
    """The stored files that blocks refer to, those inside tool results included."""
    for block in blocks:
        if block["type"] == "tool_result" and isinstance(block.get("content"), list):
            yield from sources_in(block["content"])
        elif block["type"] in ("image", "document") and block["source"]["type"] == "stored":
            yield block["source"]


def excess(sources: Iterable[Json], most_pages: int = MOST_PAGES) -> str | None:
    """Why one request can't hold all these files, if it can't."""
    sources = list(sources)
    if sum(source["media_type"].startswith("image/") for source in sources) > MOST_IMAGES:
        return "too_many_images"
    if sum(source["pages"] for source in sources) > most_pages:
        return "too_many_pages"
    return "too_many_bytes" if sum(source["size"] for source in sources) > MOST_BYTES else None


def _without_notes(png: bytes) -> bytes:
    kept, at = [_PNG], len(_PNG)
    while at < len(png):
        end = at + 12 + int.from_bytes(png[at : at + 4])
        if png[at + 4 : at + 8] in (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND"):
            kept.append(png[at:end])
        at = end
    return b"".join(kept)


def _shrunk(picture: Image.Image) -> Media:
    """Upright, within the limits, and without its metadata, which may say where it was taken."""
    is_photo = picture.format in ("JPEG", "MPO", "HEIF", "AVIF")
    picture.draft("RGB", (LONGEST_SIDE, LONGEST_SIDE))
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I;16"):  # Converting would clip these to white.
        picture = picture.point(lambda value: value / 256)
    picture = picture.convert("RGBA")
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    picture.info.clear()
    if not is_photo and len(data := _encoded(picture, "PNG")) <= LARGEST_IMAGE:
        return Media(data, "image/png")
    flat = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
    return Media(_encoded(flat, "JPEG"), "image/jpeg")


def _encoded(picture: Image.Image, kind: str) -> bytes:
    file = io.BytesIO()
    picture.save(file, kind, quality=85)
    return file.getvalue()


def _pdf(data: bytes) -> Media:
    try:
        reader = pypdf.PdfReader(io.BytesIO(data))
        pages = 0 if reader.is_encrypted else len(reader.pages)
    except pypdf.errors.DependencyError:
        raise Unusable("encrypted_pdf") from None
    except Exception:  # pypdf raises many kinds for a damaged file.
        raise Unusable("damaged_pdf") from None
    if not pages:
        raise Unusable("encrypted_pdf" if reader.is_encrypted else "damaged_pdf")
    if pages > MOST_PAGES:
        raise Unusable("too_many_pages")
    return Media(data, PDF, pages)


def _text(data: bytes, otherwise: str) -> Media:
    try:
        text = decode(data)
    except UnicodeError:
        raise Unusable(otherwise) from None
    if "\0" in text:
        raise Unusable(otherwise)
    if not text.strip():
        raise Unusable("empty")
    return Media(text.encode(), TEXT)


def decode(data: bytes) -> str:
    """UTF-8, or the UTF-16 and byte order marks that Windows programs write."""
    return data.decode(json.detect_encoding(data))
