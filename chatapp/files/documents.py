"""Telling what an uploaded file is, and reading PDFs and text."""

import io
import re
import threading
import zipfile
from dataclasses import replace

from chatapp import charsets
from chatapp.claude.blocks import Json
from chatapp.claude.media import MOST_PAGES, PDF, READER, TEXT, Media, Unusable
from chatapp.files import child_process, images
from chatapp.files.office.package import INDEX, part_name
from tools.files import hash_of, id_of

LONGEST_WHOLE = 400_000  # Characters of text that go to Claude whole.
EXCERPT = 20_000
CONVERSION_SECONDS = 60
CONVERSION_MEMORY = 1_500_000_000
_conversions = threading.Semaphore(4)  # Bounds the memory that conversions take together.

_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_ARCHIVES = (b"PK\x03\x04", b"PK\x05\x06", b"\x1f\x8b", b"7z\xbc\xaf", b"Rar!\x1a")
_OFFICE_FOLDERS = {"word/": "docx", "xl/": "xlsx", "ppt/": "pptx"}
# Excel's binary workbook, OpenDocument, and Pages, Numbers and Keynote.
_OTHER_OFFICE_PARTS = {"xl/workbook.bin", "content.xml", "Index/Document.iwa"}
_ENCRYPTED_OFFICE = "EncryptedPackage".encode("utf-16-le")  # A stream in the old container.
_BEFORE_PDF = 4096  # Servers and mail programs put headers or warnings there, which PDF readers skip.
_CONTROLS = re.compile("[\x01-\x08\x0e-\x19]")  # Common in binary files, and rare in text.


def prepare(data: bytes, encoding: str = "", language: str = "") -> Media:
    """Go by what the file holds, never by its name or its claimed type.

    Text is read in `encoding` if one is named. Otherwise `language`, an Accept-Language header, is a hint.
    """
    if data.startswith(_OLD_OFFICE):
        raise Unusable("encrypted_office" if _ENCRYPTED_OFFICE in data else "office_file")
    if data.startswith(_ARCHIVES):
        return _fitted(*office_file(data, _office_kind(data)))
    if data.startswith(b"ustar\0", 257) or data.startswith(b"ustar  \0", 257):
        raise Unusable("archive")
    if pdf := _pdf_in(data):
        return _with_original(pdf, data, PDF)
    try:
        file = images.image(data)
    except Unusable as error:  # Text can start as an image does: "BMI,age" has a bitmap's mark.
        return _text(data, encoding, language, as_image=error.reason)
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


def whole_text(file: Media) -> str:
    """Of a text or an Office file that was prepared."""
    if "text_hash" in file.details:
        return file.other_forms[0].decode()
    return charsets.decoded(file.data, file.details["encoding"])


def _text(data: bytes, named: str, language: str, as_image: str) -> Media:
    """`as_image` is why it is no image."""
    try:
        encoding = charsets.encoding_of(data, named, language)
    except LookupError:
        raise Unusable("unknown_encoding") from None
    content = charsets.decoded(data, encoding)
    if "\0" in content:
        if as_image != "not_an_image":
            raise Unusable(as_image)
        is_text = ("\n" in content or "\r" in content) and not _CONTROLS.search(content)
        raise Unusable("nul_bytes" if is_text else "unknown_type")
    if not content.strip():
        raise Unusable("empty")
    details: Json = {"encoding": encoding, "size": len(content.encode()), "uploaded_size": len(data)}
    if sample := charsets.doubtful_words(data, encoding):
        details["sample"] = sample.hex()
    if unreadable := content.count("\ufffd"):
        details["unreadable"] = unreadable
    return _fitted(Media(data, TEXT, details=details), content)


def _pdf_in(data: bytes) -> Media | None:
    start = data.find(b"%PDF-", 0, _BEFORE_PDF)
    if start < 0:
        return None
    if not data[:start].removeprefix(b"\xef\xbb\xbf").strip():
        return _pdf(data[start:])
    body, end, after = data[start:].rpartition(b"%%EOF")
    is_text = b"\0" not in data and "\ufffd" not in body.decode(errors="replace")
    # A text about PDFs may quote both marks, or a whole small PDF.
    if not end or (is_text and len(after) > 100):
        return None
    try:
        return _pdf(body + end + b"\n")
    except Unusable as error:
        if error.reason == "damaged_pdf" and b"\0" not in data:
            return None
        raise


def _pdf(data: bytes) -> Media:
    import pypdf  # Here, because loading it would slow the start of every command.

    try:
        reader = pypdf.PdfReader(io.BytesIO(data))
        # A PDF that only restricts printing or editing opens with the empty password.
        if reader.is_encrypted and not reader.decrypt(""):
            raise Unusable("encrypted_pdf")
        pages = len(reader.pages)
        if not pages:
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


def office_file(data: bytes, kind: str) -> tuple[Media, str]:
    """The file with its text stored beside it, and that text. `kind` is docx, xlsx or pptx.

    A child process converts it, so that a converter which crashes, hangs or fills its memory harms nobody.
    """
    try:
        with _conversions:
            about, text = child_process.call(
                "chatapp.files.office.conversion:convert",
                data,
                kind,
                timeout=CONVERSION_SECONDS,
                max_memory=CONVERSION_MEMORY,
            )
    except child_process.TimedOut:
        raise Unusable("office_too_slow") from None
    except child_process.Failed:
        raise Unusable("converter_crashed") from None
    if "refused" in about:
        raise Unusable(about["refused"])
    encoded = text.encode()
    details = {
        "size": len(encoded),
        "uploaded_size": len(data),
        "uploaded_type": about["media_type"],
        "text_hash": hash_of(encoded),
        "leaves_out": about["leaves_out"],
    }
    for key in "hidden", "missed":
        if about[key]:
            details[key] = about[key]
    return Media(data, TEXT, details=details, other_forms=(encoded,)), text


def _office_kind(data: bytes) -> str:
    """Any other archive is refused."""
    try:
        names = [part_name(name) for name in zipfile.ZipFile(io.BytesIO(data)).namelist()]
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        is_office = any(name.encode() in data[:2000] for name in (INDEX, "_rels/", "docProps/"))
        raise Unusable("damaged_office" if is_office else "archive") from None
    if _OTHER_OFFICE_PARTS.intersection(names):
        raise Unusable("office_file")
    for folder, kind in _OFFICE_FOLDERS.items():
        if INDEX in names and any(name.startswith(folder) for name in names):
            return kind
    raise Unusable("archive")


def _fitted(file: Media, text: str) -> Media:
    """A text that would crowd the context window goes to Claude as its start, and a tool reads the rest.

    The excerpt is stored with its marks, so a request is rebuilt alike whatever changes here.
    """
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
