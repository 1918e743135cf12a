import gettext
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import django
import polib

from chatapp.folders import ROOT
from tests.support.files import imported
from tests.support.servers import missing

CATALOG = ROOT / "chatapp/locale/vi/LC_MESSAGES/django.po"
VIETNAMESE = {"Accept-Language": "vi-VN,vi;q=0.9,en;q=0.8"}


def test_every_string_is_translated_and_compiled():
    with CATALOG.with_suffix(".mo").open("rb") as file:
        compiled = gettext.GNUTranslations(file)
    for entry in polib.pofile(CATALOG):
        assert entry.translated(), entry.msgid
        key = entry.msgid_with_context
        found = compiled.ngettext(key, "", 2) if entry.msgid_plural else compiled.gettext(key)
        assert found == (entry.msgstr or entry.msgstr_plural[0])


def test_it_changes_none_of_djangos_words_in_a_site():
    theirs = defaultdict(list)  # Django itself translates a few strings in two ways.
    for app in "conf", "contrib/admin", "contrib/auth":
        for entry in polib.mofile(Path(django.__file__).parent / app / "locale/vi/LC_MESSAGES/django.mo"):
            theirs[entry.msgid_with_context].append(entry.msgstr or entry.msgstr_plural)
    shared = [entry for entry in polib.pofile(CATALOG) if entry.msgid_with_context in theirs]
    assert shared
    for entry in shared:
        assert (entry.msgstr or entry.msgstr_plural) in theirs[entry.msgid_with_context]


def test_the_catalog_has_every_string_in_the_source(tmp_path):
    if not shutil.which("xgettext"):
        missing("GNU gettext is not installed.")
    for folder in "chatapp", "templates":
        shutil.copytree(
            ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("locale"), symlinks=True
        )
    (tmp_path / "locale").mkdir()
    command = [sys.executable, "-m", "django", "makemessages", "-l", "vi"]
    subprocess.run(command, cwd=tmp_path, env={"PATH": os.environ["PATH"]}, check=True)
    found = polib.pofile(tmp_path / "locale/vi/LC_MESSAGES/django.po")
    assert {entry.msgid for entry in found} == {entry.msgid for entry in polib.pofile(CATALOG)}
    subprocess.run(["msgfmt", "--check-format", "-o", tmp_path / "checked.mo", CATALOG], check=True)


def test_a_short_password_is_refused_in_vietnamese(owner):
    page = owner.post("/accounts/password/change/", {"password1": "x", "password2": "x"}, headers=VIETNAMESE)
    assert "quá ngắn" in page.text
    assert "This password" not in page.text


def test_the_page_follows_the_browser_until_the_switch_is_used(owner):
    use = {"type": "tool_use", "id": "a", "name": "n", "input": {"x": "y" * 12_337}}
    url = imported(owner, [{"role": "assistant", "content": [use]}]).conversation.get_absolute_url()
    assert "Tổng cộng 12.345 ký tự." in owner.get(url, headers=VIETNAMESE).text
    owner.post("/language/", {"language": "en"})
    assert "12,345 characters in all." in owner.get(url, headers=VIETNAMESE).text
