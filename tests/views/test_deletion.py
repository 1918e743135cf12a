import os
import subprocess
import uuid
from datetime import timedelta
from pathlib import Path

import pytest
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from chatapp.conversations import deletion
from chatapp.db import scrubbing
from chatapp.files import cleanup
from chatapp.models import Conversation, Erasure, Message, Rating, stored_files
from tests.support.files import attach, imported, upload
from tests.support.replies import call, reply
from tests.support.tab import soup

WORD = "qxzzyplugh"
on_sqlite = pytest.mark.skipif(connection.vendor != "sqlite", reason="About SQLite's files.")


def on_disk(word=WORD):
    """The files that hold the word. The index stores a word without the start that it shares with another."""
    found = [*Path(settings.MEDIA_ROOT).glob("*/*")]
    if connection.vendor == "sqlite":
        found += [Path(f"{connection.settings_dict['NAME']}{suffix}") for suffix in ("", "-wal")]
    # Another process reads them: closing a file would drop this one's SQLite locks on it.
    grep = ["grep", "-lsF", word[2:], os.devnull, *found]
    return subprocess.run(grep, capture_output=True, text=True).stdout.split()


def stored(conversation_id):
    return sorted(file.read_text() for file in Path(settings.MEDIA_ROOT).glob(f"{conversation_id}/*"))


def in_admin(boss, model, pk):
    return boss.post(f"/admin/{model}/{pk}/delete/", {"post": "yes"})


WAYS = {
    "page": lambda owner, boss, id_: owner.post(f"/c/{id_}/delete/"),
    "admin": lambda owner, boss, id_: in_admin(boss, "chatapp/conversation", id_),
    "admin list": lambda owner, boss, id_: boss.post(
        "/admin/chatapp/conversation/", {"action": "delete_selected", "_selected_action": id_, "post": "yes"}
    ),
    "prune": lambda owner, boss, id_: call_command("prune", "--older-than=1"),
    "user in the admin": lambda owner, boss, id_: in_admin(boss, "auth/user", owner.user.pk),
    "user in code": lambda owner, boss, id_: owner.user.delete(),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_deleted_conversation_leaves_no_word_on_the_disk(api, tab, owner, boss, way):
    imported(boss, [{"role": "user", "content": "A survivor"}])
    api.will(reply(call("echo", value=WORD)), reply(WORD))
    tab.ask(WORD, attachments=attach(owner, tab, WORD.encode())).close()
    Conversation.objects.filter(pk=tab.id).update(updated_at=timezone.now() - timedelta(days=2))
    assert on_disk()
    WAYS[way](owner, boss, tab.id)
    assert on_disk() == []
    assert [each.title for each in Conversation.with_hidden.all()] == ["A survivor"]
    imported(boss, [{"role": "user", "content": "A later survivor"}])
    assert boss.get("/search/?q=survivor").text.count("<mark>") == 2


@pytest.mark.parametrize("way", WAYS)
def test_figures_outlive_a_conversation_but_its_title_and_errors_dont(api, tab, owner, boss, way):
    def figures():
        cells = soup(boss.get("/admin/").text).select(".totals b, #tools td, .spending td")
        return [cell.text.strip() for cell in cells]

    api.will(reply(call("fail", message=WORD)))
    tab.ask(WORD).close()
    Rating.objects.create(conversation_id=tab.id, message=Message.objects.last(), is_good=False, comment=WORD)
    imported(
        owner, owner.get(f"/c/{tab.id}/export/tooltrail/").content
    )  # It counts neither before nor after.
    Conversation.objects.filter(pk=tab.id).update(updated_at=timezone.now() - timedelta(days=2))
    before = figures()
    assert before[:5] == ["1", "2", "1", "0", "$0.00014"]
    WAYS[way](owner, boss, tab.id)
    assert not Conversation.with_hidden.filter(pk=tab.id).exists()
    assert figures() == before
    deletion.delete(list(Conversation.objects.values_list("pk", flat=True)))
    assert (figures(), on_disk()) == (before, [])
    assert ("Deleted users" in boss.get("/admin/").text) == way.startswith("user")


@on_sqlite
def test_a_large_index_is_renewed_by_the_sweep(owner, monkeypatch):
    monkeypatch.setattr(scrubbing, "_SMALL_INDEX_PAGES", 0)
    words = [" ".join(f"w{number}x{each}" for each in range(300)) for number in range(120)]
    imported(owner, [{"role": ("user", "assistant")[n % 2], "content": each} for n, each in enumerate(words)])
    deletion.delete([imported(owner, [{"role": "user", "content": WORD}]).conversation.pk])
    assert on_disk()
    deletion.sweep()
    assert (on_disk(), Erasure.objects.count()) == ([], 0)
    assert "<mark>w119x299</mark>" in owner.get("/search/?q=w119x299").text


def test_a_deletion_that_was_cut_short_shows_nothing_and_is_finished_by_the_sweep(api, tab, owner):
    api.will(reply(call("pay")))
    tab.send(WORD).until("waiting").close()
    deletion.hide(tab.id)
    assert owner.get(f"/c/{tab.id}/").status_code == 404
    assert "<mark>" not in owner.get(f"/search/?q={WORD}").text
    deletion.sweep()
    assert (Message.objects.count(), on_disk()) == (0, [])


def test_an_upload_to_a_conversation_that_is_being_deleted_is_gone(tab, owner):
    tab.ask().close()
    deletion.hide(tab.id)
    assert owner.post(f"/c/{tab.id}/files/", b"late", content_type="text/plain").status_code == 410


def test_erasing_spares_a_conversation_that_is_not_hidden(tab):
    deletion.erase([tab.ask().id])
    assert Conversation.objects.get().messages.count() == 2


def test_a_file_removed_in_the_composer_is_deleted_unless_something_else_needs_it(tab, owner):
    sent, twice, removed = attach(owner, tab, b"sent", b"twice", b"removed")
    tab.ask(attachments=[sent])
    kept = upload(owner, tab.id, b"twice", name="again")["ticket"]
    for ticket in sent, twice, removed:
        assert owner.post(f"/c/{tab.id}/files/discard/", {"ticket": ticket, "kept": kept}).status_code == 204
    assert stored(tab.id) == ["sent", "twice"]
    assert owner.post(f"/c/{tab.id}/files/discard/", {"ticket": "forged"}).status_code == 404


def test_uploads_that_are_never_sent_go_after_a_day_with_their_empty_conversation(api, tab, owner):
    api.will(reply(call("draw")))
    tab.ask(attachments=attach(owner, tab, b"sent", b"left")[:1])
    abandoned, revisited, long_ago = uuid.uuid4(), uuid.uuid4(), timezone.now() - timedelta(days=2)
    for id_ in abandoned, revisited:
        upload(owner, id_, b"left")
    Conversation.objects.update(created_at=long_ago)
    for file in Path(settings.MEDIA_ROOT).glob("*/*"):
        os.utime(file, (long_ago.timestamp(),) * 2)
    upload(owner, revisited, b"left")
    cleanup.sweep()
    assert set(Conversation.objects.values_list("pk", flat=True)) == {tab.id, revisited}
    assert (stored_files.may_have_any(abandoned), stored(revisited)) == (False, ["left"])
    contents = sorted(file.read_bytes()[:4] for file in Path(settings.MEDIA_ROOT).glob(f"{tab.id}/*"))
    assert contents == [b"sent", b"\x89PNG"]
