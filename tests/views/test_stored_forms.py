"""An upload's original, its text and its excerpt go wherever the upload goes, except into a share."""

from datetime import timedelta

import pytest
from PIL import Image

from chatapp.conversations import deletion
from chatapp.exchange.bundle import Unreadable
from chatapp.files import cleanup, documents
from chatapp.models import Share, stored_files
from tests.support.files import attach, imported, picture
from tests.support.office import docx, paragraph
from tests.support.tab import soup
from tools.files import hash_of

EXIF = Image.Exif()
EXIF[0x010F] = "Taken at home"
PHOTO = picture(kind="JPEG", exif=EXIF.tobytes())
LONG_DOCUMENT = docx(paragraph("word " * 90_000))


@pytest.fixture
def stored(settings):
    return lambda id_: {file.name for file in settings.MEDIA_ROOT.glob(f"{id_}/*")}


def test_they_outlast_the_sweep_follow_an_export_and_are_deleted(api, tab, owner, stored, monkeypatch):
    tab.ask(attachments=attach(owner, tab, PHOTO, LONG_DOCUMENT, picture(kind="BMP"))[:2]).close()
    monkeypatch.setattr(cleanup, "KEPT_FOR", timedelta(days=-1))
    cleanup.sweep()
    copy = imported(owner, owner.get(f"/c/{tab.id}/export/tooltrail/").content).conversation
    assert (len(stored(tab.id)), stored(copy.pk)) == (5, stored(tab.id))
    assert copy.model_calls.get().rebuild() == api.requests[0]
    deletion.delete([tab.id])
    assert not stored_files.may_have_any(tab.id)


def test_they_go_when_the_composer_discards_the_upload(tab, owner, stored):
    removed, kept = attach(owner, tab, LONG_DOCUMENT, PHOTO)
    owner.post(f"/c/{tab.id}/files/discard/", {"ticket": removed, "kept": kept})
    assert stored(tab.id) == {hash_of(PHOTO), documents.prepare(PHOTO).hash}


def test_a_shares_reader_cant_get_the_original_photo(tab, owner, client):
    tab.ask(attachments=attach(owner, tab, PHOTO))
    owner.post(f"/c/{tab.id}/share/", {"public": "on"})
    link = soup(client.get(Share.objects.get().get_absolute_url()).text).select_one(".attached a")["href"]
    shown = client.get(link).content
    assert (shown[:2], b"Taken at home" in shown) == (b"\xff\xd8", False)
    assert client.get(link.replace(hash_of(shown), hash_of(PHOTO))).status_code == 404


def test_an_export_that_names_one_by_anything_but_a_hash_is_refused(tab, owner):
    tab.ask(attachments=attach(owner, tab, PHOTO))
    document = owner.get(f"/c/{tab.id}/export/tooltrail/").json()
    document["messages"][0]["blocks"][0]["source"]["uploaded_hash"] = "../other"
    with pytest.raises(Unreadable, match=r"messages\.0\.blocks\.0"):
        imported(owner, document)
