"""Telling what an uploaded file is, and reading PDFs and text."""

import io
import unicodedata
import zipfile
from dataclasses import replace

from charset_normalizer import from_bytes

from chatapp.claude.media import excerpts, images, office
from chatapp.claude.media.stored import MOST_PAGES, PDF, TEXT, Media, Unusable
from tools.files import hash_of

# Python's name for each encoding that is read, and the name that people know it by.
ENCODINGS = {
    "utf_8": "UTF-8",
    "utf_16": "UTF-16",
    "utf_16_le": "UTF-16",
    "utf_32": "UTF-32",
    "cp1252": "Windows-1252",
    "cp1258": "Windows-1258",
}
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_ARCHIVES = (b"PK\x03\x04", b"PK\x05\x06", b"\x1f\x8b", b"7z\xbc\xaf", b"Rar!\x1a")
_OFFICE_FOLDERS = {"word/": "docx", "xl/": "xlsx", "ppt/": "pptx"}
_OFFICE_INDEX = "[Content_Types].xml"
# Excel's binary workbook, OpenDocument, and Pages, Numbers and Keynote.
_OTHER_OFFICE_PARTS = {"xl/workbook.bin", "content.xml", "Index/Document.iwa"}
_ENCRYPTED_OFFICE = "EncryptedPackage".encode("utf-16-le")  # A stream in the old container.


def prepare(data: bytes) -> Media:
    """Go by what the file holds, never by its name or its claimed type."""
    if (bare := data.removeprefix(b"\xef\xbb\xbf").lstrip()).startswith(b"%PDF-"):
        return _with_original(_pdf(bare), data, PDF)
    if data.startswith(_OLD_OFFICE):
        raise Unusable("encrypted_office" if _ENCRYPTED_OFFICE in data else "office_file")
    if data.startswith(_ARCHIVES):
        return excerpts.fitted(*office.converted(data, _office_kind(data)))
    try:
        file = images.image(data)
    except Unusable as error:  # Text can start as an image does: "BMI,age" has a bitmap's mark.
        if error.reason != "not_an_image":
            return _text(data, otherwise=error.reason)
        return _text(data, otherwise="unknown_type" if b"\0" in data else "unknown_encoding")
    if file.details.get("first_frame_only") and data.startswith((b"II", b"MM")):
        raise Unusable("tiff_with_pages")
    return _with_original(file, data, images.type_of(data))


def _with_original(file: Media, data: bytes, media_type: str) -> Media:
    if file.data == data:
        return file
    details = {**file.details, "uploaded_hash": hash_of(data), "uploaded_type": media_type}
    return replace(file, details=details, other_forms=(data,))


def text(content: str) -> Media:
    """A text file that is decoded already."""
    if not content.strip():
        raise Unusable("empty")
    return Media(content.encode(), TEXT)


def text_for_claude(data: bytes, encoding: str | None) -> str:
    """A stored text file's content. Stored requests are rebuilt with this, so its answers must not change."""
    if encoding is None:
        return data.decode(errors="replace")
    content = data.decode(encoding, errors="replace").removeprefix("\ufeff")
    # Windows-1258 writes a tone mark as a character of its own, and keyboards and databases don't.
    return unicodedata.normalize("NFC", content) if encoding == "cp1258" else content


def _encoding_of(data: bytes) -> str | None:
    # Valid UTF-8 is never guessed at: the library takes a short "✓ ok" for something else.
    if b"\0" not in data and data.decode(errors="ignore").encode() == data:
        return "utf_8"
    match = from_bytes(
        data,
        # Without cp932, short Shift JIS passes for Windows-1252. It is listed in order to be refused.
        cp_isolation=[*ENCODINGS, "cp932"],
        preemptive_behaviour=False,  # A declaration such as <meta charset> outlives saving in another.
        language_threshold=1.1,  # No guessing from letter counts, which takes Italian for Windows-1258.
    ).best()
    return match.encoding if match else None


def _text(data: bytes, otherwise: str) -> Media:
    if (encoding := _encoding_of(data)) not in ENCODINGS:
        raise Unusable(otherwise)
    content = text_for_claude(data, encoding)
    if "\0" in content:
        raise Unusable(otherwise)
    if not content.strip():
        raise Unusable("empty")
    details = {"encoding": encoding, "size": len(content.encode()), "uploaded_size": len(data)}
    return excerpts.fitted(Media(data, TEXT, details=details), content)


def _pdf(data: bytes) -> Media:
    import pypdf  # Here, because loading it would slow the start of every command.

    try:
        reader = pypdf.PdfReader(io.BytesIO(data))
        # A PDF that only restricts printing or editing opens with the empty password.
        if reader.is_encrypted and not reader.decrypt(""):
            raise Unusable("encrypted_pdf")
        if not (pages := len(reader.pages)):
            raise Unusable("damaged_pdf")
        if pages > MOST_PAGES:
            raise Unusable("too_many_pages")
        if reader.is_encrypted:  # The API takes no encrypted PDF.
            pypdf.PdfWriter(clone_from=reader).write(decrypted := io.BytesIO())
            data = decrypted.getvalue()
    except Unusable:
        raise
    except NotImplementedError:  # Encrypted for a certificate, or by a rights management server.
        raise Unusable("encrypted_pdf") from None
    except Exception:  # pypdf raises many kinds for a damaged file.
        raise Unusable("damaged_pdf") from None
    return Media(data, PDF, pages)


def _office_kind(data: bytes) -> str:
    """Any other archive is refused."""
    try:
        names = zipfile.ZipFile(io.BytesIO(data)).namelist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        is_office = any(name.encode() in data[:2000] for name in (_OFFICE_INDEX, "_rels/", "docProps/"))
        raise Unusable("damaged_office" if is_office else "archive") from None
    if _OTHER_OFFICE_PARTS.intersection(names):
        raise Unusable("office_file")
    for folder, kind in _OFFICE_FOLDERS.items():
        if _OFFICE_INDEX in names and any(name.startswith(folder) for name in names):
            return kind
    raise Unusable("archive")
