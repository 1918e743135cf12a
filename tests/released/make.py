"""Writes the fixtures of a released Tooltrail, into a folder named after its commit.

In a checkout of that commit, with its own environment:

    PYTHONPATH=. .venv/bin/python -P path/to/make.py
"""

import json
import signal
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import httpx2

from tests.support.api import MessagesServer
from tests.support.replies import call, reply, thinking
from tests.support.servers import ServerProcess
from tests.support.services import PostgreSQL, find

COMMIT = subprocess.check_output(["git", "rev-parse", "--short=7", "HEAD"], text=True).strip()
HERE = Path(__file__).with_name(COMMIT)
AUDITOR = """
from django.contrib.auth.models import Group, Permission, User
from tests.support.servers import PASSWORD
group = Group.objects.create(name="Auditors")
group.permissions.add(Permission.objects.get(codename__in=["view_reading", "view_accessrecord"]))
User.objects.create_user("auditor", password=PASSWORD, is_staff=True).groups.add(group)
"""
WITHOUT_PATHS = """
import os
from chatapp.models import CatalogTool
for tool in CatalogTool.objects.all():
    tool.origin = os.path.basename(tool.origin)
    tool.save()
"""
FILES = """
import json
from tests.support.files import pdf, picture
files = {"notes.txt": "Đường lên núi".encode(), "photo.png": picture(), "report.pdf": pdf()}
print(json.dumps({name: data.hex() for name, data in files.items()}))
"""


def use(process, api):
    """Returns what a later release must still show."""
    web = httpx2.Client(base_url=process.url, cookies={"sessionid": process.session})
    web.get("/")
    web.headers["X-CSRFToken"] = web.cookies["csrftoken"]
    files = json.loads(process.run("shell", "-v0", "-c", FILES, check=True).stdout)
    tab, waiting = process.tab(), process.tab()
    tickets = [
        web.post(f"/c/{tab.id}/files/", params={"name": name}, content=bytes.fromhex(data)).json()["ticket"]
        for name, data in files.items()
    ]
    api.will(reply(thinking("Hm"), call("draw", "drawn"), call("echo", "echoed", value="Đường")))
    api.will(reply("Three files."), reply("First answer."), reply("Second answer."))
    tab.ask("Read these", attachments=tickets).ask("First question")
    message = tab.page.select("[data-edit=edit]")[-1]["data-message"]
    tab.do("edit", message=message, text="Second question").shows("Second answer.").until("idle")
    share = web.post(f"/c/{tab.id}/share/", data={"public": "on"}, follow_redirects=True)
    api.will(reply(call("pay", "unpaid", to="the baker")))
    waiting.send("Pay the baker").until("waiting")
    process.run("shell", "-c", AUDITOR, check=True)
    return {
        "branched": str(tab.id),
        "waiting": str(waiting.id),
        "share": "/s/" + share.text.split("/s/")[1].split("/")[0] + "/",
        "files": files,
        "requests": [body.decode() for body in api.raw],
    }


def make(name, database_url):
    api = MessagesServer()
    with tempfile.TemporaryDirectory() as home, ZipFile(HERE / f"{name}.zip", "w", ZIP_DEFLATED) as archive:
        process = ServerProcess(home, api, DATABASE_URL=database_url).start()
        try:
            facts = use(process.create_admin(), api)
        finally:
            process.kill(signal.SIGTERM)
        process.run("shell", "-c", WITHOUT_PATHS, check=True)  # They name the checkout's folder.
        archive.writestr("facts.json", json.dumps(facts))
        process.run("backup", "backup.zip", check=True)
        archive.write(process.home / "backup.zip", "backup.zip")
        for key in "branched", "waiting":
            exported = process.run("export", facts[key], "--format=tooltrail", check=True).stdout
            archive.writestr(f"{key}.json", exported)
        for file in [process.home / "secret-key", *process.home.glob("files/*/*")]:
            archive.write(file, f"home/{file.relative_to(home)}")
        if database_url:
            dump = [find("pg_dump"), "--inserts", "--no-owner", database_url]
            lines = subprocess.check_output(dump, text=True).split("\n")
            archive.writestr("database.sql", "\n".join(each for each in lines if not each.startswith("\\")))
        else:
            with closing(sqlite3.connect(process.home / "tooltrail.sqlite3")) as database:
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            archive.write(process.home / "tooltrail.sqlite3", "home/tooltrail.sqlite3")


if __name__ == "__main__":
    HERE.mkdir(exist_ok=True)
    make("sqlite", "")
    with closing(PostgreSQL()) as server:
        make("postgresql", server.new_database())
