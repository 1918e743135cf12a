"""A backup opens no account, on the server that made it or on one that restores it."""

import hmac
import json
import sqlite3
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import pytest
from django.core.cache import cache
from django.utils.crypto import salted_hmac

from chatapp.models import ApiToken, Invitation
from chatapp.standalone import backups
from tests.support.servers import ServerProcess

pytestmark = pytest.mark.slow


def restored(file, folder, api, query):
    server = ServerProcess(folder, api, DATABASE_URL="")
    done = server.run("restore", file)
    assert done.returncode == 0, done.stderr
    assert "Revoke again whatever was revoked since" in done.stdout
    with closing(sqlite3.connect(folder / "tooltrail.sqlite3")) as database:
        return database.execute(query).fetchall()


def keeps_threads(folder, secret_key):
    key = bytes.fromhex((folder / "thread-key").read_text())
    return hmac.digest(key, b"7", "sha1") == salted_hmac("AG-UI threads", "7", secret_key).digest()


def test_it_holds_no_live_credential(owner, settings, tmp_path):
    cache.set("key", "zzcached")
    live = [owner.session.session_key, settings.SECRET_KEY, settings.TOOLTRAIL_CREDENTIALS_KEY, "zzcached"]
    live += [Invitation.objects.create(note="zzclass").token, ApiToken.issue(owner.user)]
    backups.write(tmp_path / "backup.zip")
    with ZipFile(tmp_path / "backup.zip") as backup:
        held = b"".join(map(backup.read, backup.namelist())).decode(errors="replace")
    assert [each for each in [*live, "zzclass"] if each in held] == ["zzclass"]


def test_invitations_are_restored_with_new_links_and_threads_keep_their_names(
    transactional_db, api, settings, tmp_path
):
    old = {Invitation.objects.create().token for _ in range(2)}
    backups.write(tmp_path / "backup.zip")
    rows = restored(tmp_path / "backup.zip", tmp_path / "new", api, "SELECT token FROM chatapp_invitation")
    assert len({token for (token,) in rows} - old) == 2
    assert keeps_threads(tmp_path / "new", settings.SECRET_KEY)


def test_a_released_backup_brings_back_neither_its_sessions_nor_its_secret_key(api, tmp_path):
    with ZipFile(Path(__file__).parents[1] / "released" / "1b66ac4" / "sqlite.zip") as released:
        file = released.extract("backup.zip", tmp_path)
    with ZipFile(file) as backup:
        assert backup.read("tables/django_session.jsonl")
        secret_key = json.loads(backup.read(backups.MANIFEST))["secret_key"]
    assert restored(file, tmp_path / "new", api, "SELECT * FROM django_session") == []
    assert (tmp_path / "new" / "secret-key").read_text() != secret_key
    assert keeps_threads(tmp_path / "new", secret_key)
