"""Request bodies, sent to the real server."""

import asyncio
import errno
import http.client
import io
import json
import os
import tempfile
import uuid
from urllib.parse import urlsplit

import pytest
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from chatapp.models import Conversation, stored_files
from chatapp.models.storage import storage
from tests.support import PATIENCE
from tests.support.files import picture

UPLOAD = f"/c/{uuid.UUID(int=1)}/files/"
TOKEN = "x" * 32
GIGABYTE = {"Content-Length": str(10**9)}
LIMITS = [
    (UPLOAD, "over 200,000 bytes (TOOLTRAIL_MAX_ATTACHMENT_BYTES)"),
    ("/import/", "over 300,000 bytes (TOOLTRAIL_MAX_IMPORT_BYTES)"),
    ("/accounts/login/", "over 2,621,440 bytes"),
    ("/nowhere", "over 2,621,440 bytes"),
]


@pytest.fixture
def post(server, owner):
    def post(path, body=b"", headers=None, signed_in=True):
        """Sends only `body`, whatever length the headers promise."""
        cookie = f"csrftoken={TOKEN}; sessionid={owner.session.session_key if signed_in else ''}"
        headers = {"Cookie": cookie, "X-CSRFToken": TOKEN, **(headers or {})}
        connection = http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=PATIENCE)
        connection.request("POST", path, body, headers)
        with connection.getresponse() as response:
            answer = response.status, response.read().decode()
        connection.close()
        return answer

    return post


@pytest.fixture
def small_limits(limit):
    limit(max_attachment_bytes=200_000, max_import_bytes=300_000)


def import_form(padding, content="Hi"):
    with tempfile.NamedTemporaryFile() as file:
        file.write(json.dumps([{"role": "user", "content": content}]).encode() + b" " * padding)
        file.seek(0)
        return encode_multipart(BOUNDARY, {"file": file}), {"Content-Type": MULTIPART_CONTENT}


def no_space(*args, **options):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize(("path", "reason"), LIMITS)
@pytest.mark.parametrize("signed_in", [True, False])
def test_a_long_body_is_refused_from_its_header(post, small_limits, path, reason, signed_in):
    status, text = post(path, headers=GIGABYTE, signed_in=signed_in)
    assert status == 413
    assert reason in text


@pytest.mark.parametrize(("path", "reason"), LIMITS)
def test_a_chunked_body_is_refused_before_it_ends(post, small_limits, path, reason):
    chunks = (b"10000\r\n" + b"x" * 0x10000 + b"\r\n") * 41
    status, text = post(path, chunks, {"Transfer-Encoding": "chunked"})
    assert status == 413
    assert reason in text


def test_a_client_that_sends_everything_before_it_reads_gets_the_reason(post, small_limits):
    assert "TOOLTRAIL_MAX_ATTACHMENT_BYTES" in json.loads(post(UPLOAD, bytes(30_000_000))[1])["error"]


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_body_of_just_the_limit_arrives_whole(post, small_limits, is_chunked):
    text = b"0123456 " * 25_000
    assert post(UPLOAD, iter([text[:9], text[9:]]) if is_chunked else text)[0] == 200
    conversation = Conversation.objects.get()
    (name,) = storage().listdir(str(conversation.pk))[1]
    assert stored_files.read(conversation.pk, name) == text
    assert post("/import/", *import_form(300_000 - 35))[0] == 302


def test_the_event_loop_never_reads_a_large_body_back(post, monkeypatch):
    readers = []

    class Spool(io.BufferedRandom):
        def read(self, *size):
            readers.append(asyncio._get_running_loop())
            return super().read(*size)

    make = tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: Spool(make(buffering=0)))
    assert post("/import/", *import_form(3_000_000))[0] == 302
    assert set(readers) == {None}


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="Needs /dev/full")
@pytest.mark.parametrize("path", [UPLOAD, "/import/"])
@pytest.mark.parametrize("spool", [no_space, lambda: open("/dev/full", "r+b")])  # noqa: PTH123, SIM115
def test_a_body_that_cant_be_spooled_names_the_cause(post, monkeypatch, caplog, path, spool):
    monkeypatch.setattr(tempfile, "TemporaryFile", spool)
    status, text = post(path, b"word " * 100_000)
    assert status == 507
    assert "No space left on device" in text
    assert "No space left on device" in caplog.text
    caplog.clear()


def test_a_forms_file_that_cant_be_spooled_names_the_cause(post, monkeypatch, caplog):
    monkeypatch.setattr("django.core.files.temp.NamedTemporaryFile", no_space)
    assert "No space left on device" in post("/import/", *import_form(3_000_000))[1]
    caplog.clear()


def test_an_upload_on_a_full_disk_leaves_nothing_and_works_later(post, monkeypatch, caplog):
    with monkeypatch.context() as full:
        full.setattr(os, "fsync", no_space)
        status, text = post(path := f"/c/{(id_ := uuid.uuid4())}/files/", picture())
    assert status == 507
    assert "No space left on device" in json.loads(text)["error"]
    assert storage().listdir(str(id_)) == ([], [])
    assert post(path, picture())[0] == 200
    caplog.clear()


def test_an_import_whose_file_cant_be_stored_imports_nothing(post, monkeypatch, caplog):
    source = {"type": "text", "media_type": "text/plain", "data": "Notes"}
    monkeypatch.setattr(os, "fsync", no_space)
    status, text = post("/import/", *import_form(0, [{"type": "document", "source": source}]))
    assert (status, Conversation.objects.count()) == (507, 0)
    assert "No space left on device" in text
    caplog.clear()
