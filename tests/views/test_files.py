import base64
import contextlib
import io
import math
import random
import sqlite3
import uuid

import pytest
from django.db import OperationalError
from PIL import Image

from chatapp.conversations import deletion
from chatapp.db import full_disk
from chatapp.files import documents
from chatapp.models import Conversation
from tests.support.files import attach, pdf, picture, upload
from tests.support.replies import Gate

SVG = b'<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'


def test_each_kind_is_sent_as_the_apis_own_block(api, tab, owner):
    tab.ask("", attachments=attach(owner, tab, picture(), pdf(), "Hà Nội\r\n".encode("utf-16")))
    sources = [(block["type"], *block["source"].values()) for block in api.messages[0]["content"][1:]]
    assert sources == [
        ("image", "base64", "image/png", base64.b64encode(picture()).decode()),
        ("document", "base64", "application/pdf", base64.b64encode(pdf()).decode()),
        ("document", "text", "text/plain", "Hà Nội\r\n"),
    ]
    tab.do("edit", message=tab.page.select_one("[data-edit]")["data-message"], text="Look").until("idle")
    assert len(api.messages[0]["content"]) == 5


@pytest.mark.parametrize("kind", ["JPEG", "HEIF"])
def test_a_phone_photo_is_turned_upright_shrunk_and_stripped(kind):
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "A phone"  # Lying on its side.
    file = documents.prepare(picture((2400, 600), kind, exif=exif.tobytes()))
    fitted = Image.open(io.BytesIO(file.data))
    assert (file.media_type, fitted.size, dict(fitted.getexif())) == ("image/jpeg", (500, 2000), {})


@pytest.mark.parametrize("data", [b"BMI,age\n" * 40, b"A PDF runs from %PDF-1.7 to %%EOF."])
def test_text_that_resembles_another_type_is_text(data):
    assert documents.prepare(data).media_type == "text/plain"


def test_a_model_that_cant_take_the_branch_is_refused_on_regenerate_too(tab, owner, settings):
    settings.TOOLTRAIL_MODELS = ["claude-haiku-4-5"]
    message = tab.ask(attachments=attach(owner, tab, pdf(150))).page.select_one("[data-edit]")["data-message"]
    assert "100 PDF pages" in tab.act("regenerate", message=message, model="claude-haiku-4-5")["message"]


def test_a_png_with_a_damaged_note_is_read_as_browsers_read_it():
    damaged = picture()[:33] + b"\0\0\0\1tEXtx\0\0\0\0" + picture()[33:]
    assert documents.prepare(damaged).data == picture()


def test_an_image_over_the_limits_never_blocks_later_messages(api, tab, owner):
    noise = io.BytesIO()
    Image.frombytes("RGB", (1800, 1800), random.Random(1).randbytes(1800 * 1800 * 3)).save(noise, "PNG")
    tab.ask(attachments=attach(owner, tab, noise.getvalue(), picture((9000, 10), "BMP")))
    assert tab.ask().text.endswith("OK.")


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"\x7fELF\2\1\1\0\0\0\xff", "images, PDFs, text, DOCX"),
        (picture((300, 300), "JPEG")[:900], "damaged or cut off"),
        (pdf()[:200], "PDF is damaged"),
        (pdf(password="x"), "password"),
        (pdf(101), "100 PDF pages"),
        ("東京 ".encode() * 130_000, "more text than"),
        (b"x" * 1_000_001, "TOOLTRAIL_MAX_ATTACHMENT_BYTES"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_claude_cant_take_is_refused_with_the_reason(owner, limit, data, reason):
    limit(max_attachment_bytes=1_000_000)
    assert reason in upload(owner, uuid.uuid4(), data, model="claude-haiku-4-5")["error"]


def test_a_branch_never_holds_more_than_fits_one_request(api, tab, open_tab, owner):
    first, second, image = attach(owner, tab, pdf(400), pdf(300), picture())
    tab.ask(attachments=[first])
    assert "600 PDF pages" in tab.act("send", text="", attachments=[second])["message"]
    assert "TOOLTRAIL_MAX_ATTACHMENTS" in tab.act("send", text="", attachments=[image] * 11)["message"]
    assert "isn't this conversation's" in open_tab().act("send", text="", attachments=[image])["message"]


def test_stop_returns_a_waiting_messages_files_too(api, tab, owner):
    api.will([Gate()])
    tickets = attach(owner, tab, picture())
    tab.send().send(attachments=tickets).stop()
    assert tickets[0] in tab.page.select_one("[data-returned]")["data-attachments"]


def test_a_file_is_never_served_as_active_content(tab, owner):
    tab.ask(attachments=[upload(owner, tab.id, SVG, 'a"\r\n.svg')["ticket"]])
    response = owner.get(tab.page.select_one("a.file")["href"])
    assert (response.content, response["Content-Type"]) == (SVG, "application/octet-stream")
    assert response["Content-Disposition"] == 'attachment; filename="a\\" .svg"'
    assert "sandbox" in response["Content-Security-Policy"]


def test_a_truncated_file_is_never_sent_and_the_same_file_heals_it(api, tab, owner, settings):
    tickets = attach(owner, tab, text := b"0123456789" * 10)
    (stored,) = (settings.MEDIA_ROOT / str(tab.id)).iterdir()
    stored.write_bytes(text[:40])
    tab.ask(attachments=tickets)
    assert "is damaged in the server's storage" in api.messages[0]["content"][0]["text"]
    assert owner.get(tab.page.select_one("a.file")["href"]).status_code == 404
    attach(owner, tab, text)
    tab.ask()
    assert api.messages[0]["content"][0]["source"]["data"] == text.decode()
    assert list(stored.parent.iterdir()) == [stored]
    assert (stored.stat().st_mode & 0o777, stored.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_a_full_database_is_named_too(owner, monkeypatch):
    def fill(*args, **options):
        with contextlib.closing(sqlite3.connect(":memory:")) as tiny:
            try:
                tiny.executescript("PRAGMA max_page_count = 1; CREATE TABLE t (a)")
            except sqlite3.OperationalError as error:
                raise OperationalError(*error.args) from error

    monkeypatch.setattr(Conversation, "save", fill)
    monkeypatch.setattr(full_disk, "_failed_at", -math.inf)  # So that later tests find /healthz well.
    assert "disk is full" in upload(owner, uuid.uuid4(), picture())["error"]


def test_an_upload_from_a_stale_tab_doesnt_bring_a_deleted_chat_back(tab, owner):
    deletion.delete([tab.ask().id])
    assert "was deleted" in upload(owner, tab.id, b"Words")["error"]
    assert not Conversation.with_hidden.exists()
