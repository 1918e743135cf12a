"""Making an image fit the API's types and limits."""

import io
from dataclasses import replace
from typing import cast

import pillow_heif
from PIL import Image, ImageFile, ImageOps, ImageSequence, TiffImagePlugin, UnidentifiedImageError

from chatapp.claude.media import IMAGE_TYPES, Media, Unusable

_PNG = b"\x89PNG\r\n\x1a\n"
_READ = [*IMAGE_TYPES, "AVIF", "BMP", "TIFF"]
# The API's limits. Past 20 images in a request it allows 2,000 px, so no image is kept larger.
LONGEST_SIDE = 2_000
LARGEST_IMAGE = 3_700_000  # 5 MB once in base64.
MOST_PIXELS = 110_000_000
_TIFF_SUBFILE_TYPE = 254  # A tag. Its bits 1 and 4 mark a preview and a mask, which are no pages.


def _opened(data: bytes) -> ImageFile.ImageFile:
    """Registering the HEIF reader would change what a site's own image fields take."""
    if pillow_heif.get_file_mimetype(data).startswith("image/hei"):
        return pillow_heif.HeifImageFile(io.BytesIO(data))  # type: ignore[no-untyped-call]
    return Image.open(io.BytesIO(data), formats=_READ)


def image(data: bytes) -> Media:
    try:
        picture = _opened(data)
        if picture.width * picture.height > MOST_PIXELS:
            raise Unusable("too_many_pixels")
        details = {"first_frame_only": True} if _has_more_frames(picture) else {}
        fits = max(picture.size) <= LONGEST_SIDE and len(data) <= LARGEST_IMAGE
        if fits and picture.format in IMAGE_TYPES and not picture.getexif():
            picture.load()  # A cut-off file must fail here, not at the API.
            return Media(data, IMAGE_TYPES[picture.format], details=details)
        return replace(_shrunk(picture), details=details)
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
    except (OSError, ValueError, SyntaxError, EOFError, TypeError):
        raise Unusable("damaged_image") from None


def type_of(data: bytes) -> str:
    """Of a file that `image` has taken."""
    if data.startswith(_PNG):  # Pillow may not open it as it is.
        return "image/png"
    picture = _opened(data)
    if picture.format == "MPO":
        return "image/jpeg"
    return picture.get_format_mimetype() or ""


def _has_more_frames(picture: Image.Image) -> bool:
    if not isinstance(picture, TiffImagePlugin.TiffImageFile):
        # A phone's JPEG keeps depth or brightness in a second frame.
        return picture.format != "MPO" and getattr(picture, "is_animated", False)
    kinds = (picture.tag_v2.get(_TIFF_SUBFILE_TYPE, 0) for _frame in ImageSequence.Iterator(picture))
    next(kinds)
    has_more = any(not kind & 5 for kind in kinds)
    picture.seek(0)
    return has_more


def _without_notes(png: bytes) -> bytes:
    kept = [_PNG]
    at = len(_PNG)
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
    picture = _in_eight_bits(ImageOps.exif_transpose(picture)).convert("RGBA")
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    picture.info.clear()
    if not is_photo and len(data := _encoded(picture, "PNG")) <= LARGEST_IMAGE:
        return Media(data, "image/png")
    flat = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
    return Media(_encoded(flat, "JPEG"), "image/jpeg")


def _in_eight_bits(picture: Image.Image) -> Image.Image:
    """Pillow's own conversion of deeper greys clips them, which leaves a white or a black picture."""
    if picture.mode.startswith("I;16"):
        return picture.convert("I").point(lambda value: value / 256)
    if picture.mode in ("I", "F"):  # Measurements have no fixed white, so the highest value becomes it.
        low, high = cast(tuple[float, float], picture.getextrema())
        return picture.convert("F").point(lambda value: (value - low) * (255 / (high - low or 1)))
    return picture


def _encoded(picture: Image.Image, kind: str) -> bytes:
    file = io.BytesIO()
    picture.save(file, kind, quality=85)
    return file.getvalue()
