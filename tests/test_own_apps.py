"""Commands with a settings module of the author's."""

import contextlib
import shutil
import sqlite3

import pytest

from tests.support.authors import FILES, write
from tests.support.servers import ServerProcess, migrated_database

pytestmark = pytest.mark.slow

SETTINGS = "mysite/tooltrail_settings.py"
NOTES = """
from django.db import models

class Note(models.Model):
    written = models.DateTimeField(auto_now_add=True)
    scan = models.BinaryField()
    took = models.DurationField()

class Memo(Note):
    file = models.FileField(upload_to="memos/2026")
    readers = models.ManyToManyField("auth.Group")
"""
FILL = """
from datetime import timedelta
from django.core.files.base import ContentFile
memo = Memo.objects.create(scan=b"\\x00\\xff", took=timedelta(-1, 5), file=ContentFile(b"Hi", "a.txt"))
memo.readers.create(name="All")
"""
DATA_MIGRATION = """
from django.db import migrations

def stock(apps, editor):
    apps.get_model("shop", "Product").objects.create(name="Tea")

class Migration(migrations.Migration):
    dependencies = [("shop", "0001_initial")]
    operations = [migrations.RunPython(stock)]
"""
TELLS_ITS_PARENT = """
import os
from django.db import migrations

class Migration(migrations.Migration):
    operations = [migrations.RunPython(lambda *_: print("Migrated by a child of", os.getppid()))]
"""


@pytest.fixture
def author(process):
    write(process.home, FILES)
    process.environment |= {"DJANGO_SETTINGS_MODULE": "mysite.tooltrail_settings", "DATABASE_URL": ""}
    return process


def query(file, sql):
    with contextlib.closing(sqlite3.connect(file)) as database:
        return database.execute(sql).fetchall()


def test_a_backup_holds_the_apps_in_our_database_and_never_touches_another(author, api):
    home, new = author.home, ServerProcess(author.home / "new", api, DATABASE_URL="")
    shutil.copy(migrated_database(), home)
    write(home, {SETTINGS: FILES[SETTINGS] + 'INSTALLED_APPS += ["memos"]', "memos/models.py": NOTES})
    assert author.run("makemigrations", "shop", "memos").returncode == 0
    write(home, {"shop/migrations/0002_stock.py": DATA_MIGRATION})
    script = f"from django.core.management import call_command as do\ndo('migrate')\n{FILL}"
    filled = author.run("shell", "-c", f"{script}\ndo('migrate', database='shop')")
    assert filled.returncode == 0, filled.stderr
    assert 'It doesn\'t hold the database "shop".' in author.run("backup", "all.zip").stderr
    assert "apps that aren't installed: memos." in new.run("restore", home / "all.zip").stderr
    options = "--settings", "mysite.tooltrail_settings", "--pythonpath", home
    restored = new.run("restore", home / "all.zip", *options)
    assert restored.returncode == 0, restored.stderr
    everything = "SELECT * FROM memos_note, memos_memo, memos_memo_readers"
    assert (
        query(new.home / "tooltrail.sqlite3", everything)
        == query(home / "tooltrail.sqlite3", everything)
        != []
    )
    assert (new.home / "files/memos/2026/a.txt").read_text() == "Hi"
    assert query(home / "shop.sqlite3", "SELECT name FROM shop_product") == [("Tea",)]
    assert query(home / "shop.sqlite3", "SELECT name FROM sqlite_master WHERE name LIKE 'chatapp%'") == []


def test_a_file_of_tools_imports_its_apps_models_relatively(author):
    write(author.home, {"shop/tools.py": FILES["shop/tools.py"].replace("shop.models", ".models")})
    author.environment["TOOLTRAIL_TOOLS"] = "shop/tools.py"
    assert "sell (may have side effects" in author.run("tools").stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("DEBUG = True", 'must begin with "from chatapp.settings import *"'),
        ("{}INSTALLED_APPS += ['shpo']", "No module named 'shpo'"),
        ("{}INSTALLED_APPS = ['shop']", "Add yours with +="),
        ("{}DATABASES['default'] = DATABASES['shop']", "Give yours another name"),
        ("{}AUTH_USER_MODEL = 'shop.Product'", "AUTH_USER_MODEL to stay 'auth.User'"),
        ("{}class All: db_for_read = lambda *_: 'shop'\nDATABASE_ROUTERS = [All()]", "keeps chatapp."),
    ],
)
def test_settings_that_cant_work_are_refused_with_the_cause(author, text, message):
    write(author.home, {SETTINGS: text.format(FILES[SETTINGS])})
    result = author.run("tools")
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert message in result.stderr


def test_a_start_migrates_in_a_child_that_has_the_settings_of_the_env_file(author):
    del author.environment["DJANGO_SETTINGS_MODULE"]
    shutil.copy(migrated_database(), author.home)
    files = {
        ".env": "DJANGO_SETTINGS_MODULE=mysite.tooltrail_settings",
        SETTINGS: FILES[SETTINGS] + 'INSTALLED_APPS += ["memos"]',
        "memos/migrations/__init__.py": "",
        "memos/migrations/0001_tell.py": TELLS_ITS_PARENT,
    }
    write(author.home, files)
    author.start()
    assert f"Migrated by a child of {author.process.pid}\n" in author.log.read_text()
