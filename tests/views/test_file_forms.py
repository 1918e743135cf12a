"""Attachments in the forms that people's programs save them in."""

import base64
import io
import json
import struct
import tarfile
import uuid

import pytest
from PIL import Image
from pypdf import PdfReader

from chatapp.claude import media, request
from chatapp.claude.providers import PROVIDERS, Provider
from chatapp.exchange.bundle import Unreadable
from chatapp.files import documents, uploads
from chatapp.models import Message, ModelCall, stored_files
from chatapp.runs import results
from tests.support.files import attach, imported, pdf, picture, upload, zipped
from tests.support.replies import Gate, call, reply

FRENCH = "produit;prix\r\nthé à la menthe;4 €\r\n"
VIETNAMESE = "món;giá\r\nPhở bò Hà Nội;50\r\nCà phê sữa đá;30\r\n"
# Windows-1258 has no single byte for most toned vowels.
WINDOWS_1258 = "món;giá\r\nPhơ\u0309 bo\u0300 Hà Nô\u0323i;50\r\nCà phê sư\u0303a đá;30\r\n".encode("cp1258")


def tarred(data):
    entry = tarfile.TarInfo("report.pdf")
    entry.size = len(data)
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        archive.addfile(entry, io.BytesIO(data))
    return file.getvalue()


def frames(kind, **options):
    first, second = (Image.new("RGB", (4, 4), colour) for colour in ("red", "blue"))
    second.encoderinfo = options
    first.save(file := io.BytesIO(), kind, save_all=True, append_images=[second])
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "text", "encoding"),
    [
        (FRENCH.encode("cp1252"), FRENCH, "Windows-1252"),
        (WINDOWS_1258, VIETNAMESE, "Windows-1258"),
        (VIETNAMESE.encode("utf-8-sig"), VIETNAMESE, "UTF-8"),
        (VIETNAMESE.encode("utf-16"), VIETNAMESE, "UTF-16"),
    ],
    ids=["1252", "1258", "bom", "utf16"],
)
def test_a_csv_is_read_labelled_and_comes_back_as_uploaded(api, tab, owner, data, text, encoding):
    chip = upload(owner, tab.id, data, "menu.csv")
    link = tab.ask(attachments=[chip["ticket"]]).page.select_one("a.file")
    assert api.messages[0]["content"][0]["source"]["data"] == text
    assert chip["note"].partition(" · ")[0] == encoding
    assert link.small.text == f"{len(data)}\xa0bytes · {encoding}"
    assert owner.get(link["href"]).content == data
    copy = imported(owner, owner.get(f"/c/{tab.id}/export/tooltrail/").content).conversation
    assert copy.model_calls.get().rebuild() == api.requests[0]


def test_a_text_file_stored_with_no_encoding_is_sent_as_it_always_was(api, tab, owner):
    text = "\ufeffPhơ\u0309 cafÃ©"
    upload(owner, tab.id, b"Makes the conversation")
    stored_files.keep(tab.id, old := media.Media(text.encode(), media.TEXT))
    tab.ask(attachments=[uploads.ticket(tab.id, old.block("old.txt"))])
    assert "encoding" not in Message.objects.get(kind="user").blocks[0]["source"]
    assert api.messages[0]["content"][0]["source"]["data"] == text
    assert request.digest(ModelCall.objects.get().rebuild()) == ModelCall.objects.get().body_hash


def test_an_export_that_names_an_unknown_encoding_is_refused(tab, owner):
    tab.ask(attachments=attach(owner, tab, b"Plain"))
    document = owner.get(f"/c/{tab.id}/export/tooltrail/").json()
    document["messages"][0]["blocks"][0]["source"]["encoding"] = "zlib"
    with pytest.raises(Unreadable, match=r"messages\.0\.blocks\.0"):
        imported(owner, document)


def test_a_returned_file_keeps_its_note(api, tab, owner):
    api.will([Gate()])
    tab.send().send(attachments=attach(owner, tab, FRENCH.encode("cp1252"))).stop()
    (chip,) = json.loads(tab.page.select_one("[data-returned]")["data-attachments"])
    assert (chip["note"], len(chip["readings"])) == ("Windows-1252 · “thé à €”", 32)


@pytest.mark.parametrize(
    ("data", "advice"),
    [
        (b"part,count\r\nHinge\0\0\0,4\r\n", "holds NUL bytes"),
        ("id\tcity\r\n".encode("utf-16-le"), "UTF-16 with no byte order mark"),
        (FRENCH.encode("utf-32"), "or UTF-32"),
        (b"Warning: headers already sent\n" + pdf(password="x"), "needs a password"),
        (tarred(pdf()), "Unpack it"),
        (zipped("[Content_Types].xml", "xl/workbook.bin"), "Save it as DOCX, XLSX, PPTX or PDF"),
        (zipped("mimetype", "content.xml"), "Save it as DOCX, XLSX, PPTX or PDF"),
        (zipped("word/list.txt"), "Unpack it"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500), "older or another kind"),
        (zipped("notes.txt"), "Unpack it"),
        (zipped("notes.txt")[:40], "Unpack it"),
        (frames("TIFF"), "several pages"),
        (pdf(password="x", algorithm="AES-256"), "needs a password"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_says_what_the_file_is_and_what_to_do(owner, data, advice):
    assert advice in upload(owner, uuid.uuid4(), data)["error"]


@pytest.mark.parametrize("algorithm", ["RC4-128", "AES-128", "AES-256"])
def test_a_pdf_that_opens_without_a_password_reaches_claude_decrypted(api, tab, owner, algorithm):
    data = pdf(2, password="", owner_password="x", algorithm=algorithm, padding=9)
    tab.ask(attachments=attach(owner, tab, data))
    sent = PdfReader(io.BytesIO(base64.b64decode(api.messages[0]["content"][0]["source"]["data"])))
    assert (sent.is_encrypted, len(sent.pages), sent.attachments["padding"]) == (False, 2, [bytes(9)])


@pytest.mark.parametrize(
    ("mode", "pixels"),
    [
        ("I;16B", struct.pack(">3H", 0, 0x8000, 0xFFFF)),
        ("I;16", struct.pack("<3H", 0, 0x8000, 0xFFFF)),
        ("I", struct.pack("=3i", -50_000, 0, 50_000)),
        ("F", struct.pack("=3f", 0, 0.5, 1)),
    ],
    ids=["big-endian", "little-endian", "32-bit", "float"],
)
def test_a_deep_grey_tiff_keeps_its_shades(mode, pixels):
    Image.frombytes(mode, (3, 1), pixels).save(file := io.BytesIO(), "TIFF")
    shades = Image.open(io.BytesIO(documents.prepare(file.getvalue()).data)).convert("L").tobytes()
    assert list(shades) == pytest.approx([0, 128, 255], abs=1)


def test_only_real_frames_are_marked_as_left_out(owner):
    animation, with_preview, phone = frames("GIF"), frames("TIFF", tiffinfo={254: 1}), frames("MPO")
    notes = [upload(owner, uuid.uuid4(), data)["note"] for data in (animation, with_preview, phone)]
    assert notes == ["First frame only", "", ""]


@pytest.mark.parametrize(
    ("data", "name", "downloaded"),
    [
        (picture(kind="HEIF"), "IMG_1.HEIC", "IMG_1.jpg"),
        (picture(kind="TIFF"), "scan.tif", "scan.png"),
        (picture(kind="JPEG"), "photo.JPEG", "photo.JPEG"),
        (picture(), "chart v1.2", "chart v1.2.png"),
        (pdf(), "invoice", "invoice.pdf"),
        (b"a,b", "n" * 300 + ".csv", "n.csv"),
    ],
    ids=lambda value: value[-12:] if isinstance(value, str) else "",
)
def test_a_downloads_name_fits_its_content(tab, owner, data, name, downloaded):
    tab.ask(attachments=[upload(owner, tab.id, data, name)["ticket"]])
    disposition = owner.get(tab.page.select_one(".attached a")["href"])["Content-Disposition"]
    assert disposition.rstrip('"').endswith(downloaded)


@pytest.mark.parametrize(
    "before", [b"\xef\xbb\xbf\r\n", b"<b>Notice</b>: Undefined index\n" * 50, bytes(128)]
)
def test_a_pdf_is_read_from_its_header_on(before):
    file = documents.prepare(before + pdf(2))
    assert (file.media_type, file.pages, file.data) == (media.PDF, 2, pdf(2))


@pytest.mark.parametrize("after", [b"<p>Footer</p>\n" * 500, bytes(3000)], ids=["page", "padding"])
def test_a_pdf_is_taken_out_of_what_a_server_put_around_it(after):
    file = documents.prepare(b"<b>Warning</b>: Undefined index\n" + pdf(2) + after)
    assert (file.media_type, file.data) == (media.PDF, pdf(2))


def test_a_text_that_quotes_a_whole_pdf_stays_text():
    text = f"A small PDF:\n{pdf().decode('latin-1')}\n{'And so on. ' * 20}"
    assert documents.prepare(text.encode()).media_type == media.TEXT


@pytest.mark.slow
def test_two_large_pdfs_go_in_one_message(api, tab, owner):
    contents = [pdf(pages, padding=11_000_000) for pages in (1, 2)]
    assert tab.ask(attachments=attach(owner, tab, *contents)).text.endswith("OK.")
    sent = [base64.b64decode(block["source"]["data"]) for block in api.messages[0]["content"][:2]]
    assert sent == contents


def test_claude_is_told_each_photos_name(api, tab, owner):
    files = {'the "before".png': picture(), "sau khi sửa.gif": frames("GIF")}
    tab.ask(
        "Compare", attachments=[upload(owner, tab.id, data, name)["ticket"] for name, data in files.items()]
    )
    assert [block.get("text", block["type"]) for block in api.messages[0]["content"]] == [
        '[Attached image "the \\"before\\".png"]',
        "image",
        '[Attached image "sau khi sửa.gif", of which this is only the first frame]',
        "image",
        "Compare",
    ]
    assert "Attached image" not in tab.text
    copy = imported(owner, owner.get(f"/c/{tab.id}/export/tooltrail/").content).conversation
    assert copy.model_calls.get().rebuild() == api.requests[0]


def test_a_photo_stored_with_no_caption_is_sent_as_it_always_was(api, tab, owner):
    attach(owner, tab, picture())
    tab.ask("", attachments=[uploads.ticket(tab.id, documents.prepare(picture()).block("old.png"))])
    assert [block["type"] for block in api.messages[0]["content"]] == ["image"]


def test_files_must_fit_the_providers_own_limit(tab, owner, settings, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    large = pdf(padding=16_000_000)
    tickets = attach(owner, tab, large)
    settings.TOOLTRAIL_PROVIDER = "bedrock"
    assert "13 MB at most" in upload(owner, uuid.uuid4(), large)["error"]
    assert "13 MB at most" in tab.act("send", text="", attachments=tickets)["message"]
    block = {"type": "document", "source": {"type": "base64", "data": base64.b64encode(large).decode()}}
    assert "13 MB at most" in imported(owner, [{"role": "user", "content": [block]}]).repairs[0]


@pytest.mark.parametrize("provider", PROVIDERS.values(), ids=PROVIDERS)
def test_a_full_allowance_of_files_leaves_room_for_text(provider):
    assert media.most_bytes(provider) * 4 / 3 + 2_000_000 < provider.max_request_bytes


def test_a_tools_images_must_fit_the_providers_own_limit(api, tab, monkeypatch):
    room_for_one = Provider("", "", "", max_request_bytes=2 * len(picture((50, 40))))
    monkeypatch.setattr(results, "provider", lambda: room_for_one)
    api.will(reply(call("draw", "a", width=50, count=2)))
    tab.ask()
    _text, image, note = api.results["a"]["content"]
    assert image["type"] == "image"
    assert "left out" in note["text"]
