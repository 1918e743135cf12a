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
from tests.support.mcp_accounts import Service
from tests.support.replies import Refusal, call, reply, thinking
from tests.support.servers import ServerProcess
from tests.support.services import PostgreSQL, find
from tests.support.tab import eventually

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
ALLOW_MCP = """
from chatapp.models import CatalogTool
tools = CatalogTool.objects.filter(source="mcp")
tools.update(policy="allow")
print(tools.values("server").distinct().count())
"""
FILES = """
import json
from tests.support.files import pdf, picture
files = {"notes.txt": "Đường lên núi".encode(), "photo.png": picture(), "report.pdf": pdf()}
print(json.dumps({name: data.hex() for name, data in files.items()}))
"""


def with_every_kind_of_tool(home, services):
    """The environment of a server that has them. `services` gets its MCP servers."""
    started = {"shop": Service("calls"), "new": Service("nothing"), "old": Service("nothing", is_old=True)}
    services += started.values()
    config = {"mcpServers": {name: {"url": service.url} for name, service in started.items()}}
    (home / "mcp.json").write_text(json.dumps(config))
    return {
        "TOOLTRAIL_TOOLS": "tests.support.tools,tests.support.secret_tools",
        "TOOLTRAIL_MCP_CONFIG": str(home / "mcp.json"),
    }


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


def leave_unfinished(process, api):
    """A call that waits in each way, a run that sleeps, and one that has failed. Returns their chats."""
    api.offer_async_tools()
    calls = {
        "approval": call("pay", "approval"),
        "question": call("ask_user", "question", question="Which?", choices=["Red", "Blue"]),
        "secret": call("crm_fail", "secret"),
        "connection": call("shop__whoami", "connection"),
        "server_question": call("new__pay", "server_question", how="result"),
        "live_question": call("old__book", "live_question", tables=2),
    }
    eventually(lambda: process.run("shell", "-v0", "-c", ALLOW_MCP, check=True).stdout.strip() == "3", 60)
    tabs = {}
    for name, block in calls.items():
        api.will(reply(block))
        tabs[name] = process.tab().send().until("waiting")
    live = tabs["live_question"]
    live.do("answer", call=live.row("live_question")["data-execution"], text='{"guests": "2"}')
    live.shows("guests: 2").has_calls(live_question="awaiting_approval")
    api.will(Refusal(403))
    tabs["failed"] = process.tab().ask().shows("Retry")
    api.will(reply(call("build", "sleeping")), reply("Started, and cut", stop="max_tokens"))
    tabs["sleeping"] = process.tab().send().shows("You can go on chatting")
    return {name: str(tab.id) for name, tab in tabs.items()}


def make(path, database_url, use=use):
    api, services = MessagesServer(), []
    with tempfile.TemporaryDirectory() as home, ZipFile(path, "w", ZIP_DEFLATED) as archive:
        extra = with_every_kind_of_tool(Path(home), services) if use is leave_unfinished else {}
        process = ServerProcess(home, api, DATABASE_URL=database_url, **extra).start()
        try:
            facts = use(process.create_admin(), api)
        finally:
            process.kill(signal.SIGTERM)
            for service in services:
                service.close()
        process.run("shell", "-c", WITHOUT_PATHS, check=True)  # They name the checkout's folder.
        archive.writestr("facts.json", json.dumps(facts))
        process.run("backup", "backup.zip", check=True)
        archive.write(process.home / "backup.zip", "backup.zip")
        for key in facts if use is leave_unfinished else ["branched", "waiting"]:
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
    commit = subprocess.check_output(["git", "rev-parse", "--short=7", "HEAD"], text=True).strip()
    folder = Path(__file__).with_name(commit)
    folder.mkdir(exist_ok=True)
    make(folder / "sqlite.zip", "")
    make(folder / "unfinished-sqlite.zip", "", leave_unfinished)
    with closing(PostgreSQL()) as server:
        make(folder / "postgresql.zip", server.new_database())
        make(folder / "unfinished-postgresql.zip", server.new_database(), leave_unfinished)
