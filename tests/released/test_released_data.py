"""What a released Tooltrail wrote still opens whole. Every migration must pass this.

The fixtures come from make.py. Today's Tooltrail is driven only from outside.
"""

import hashlib
import json
import shutil
from contextlib import ExitStack
from pathlib import Path
from zipfile import ZipFile

import psycopg
import pytest

from tests.released.make import with_every_kind_of_tool
from tests.support import fetch
from tests.support.servers import PASSWORD, ServerProcess
from tests.support.tab import soup

pytestmark = pytest.mark.slow


@pytest.fixture
def process(tmp_path, api):
    process = ServerProcess(tmp_path / "home", api)
    yield process
    process.kill()


@pytest.fixture
def sign_in(process):
    with ExitStack() as clients:

        def sign_in(name):
            web = clients.enter_context(fetch.Client(base_url=process.url))
            web.get("/accounts/login/")
            form = {"login": name, "password": PASSWORD, "csrfmiddlewaretoken": web.cookies["csrftoken"]}
            web.post("/accounts/login/", data=form)
            process.session = web.cookies["sessionid"]
            return web

        yield sign_in


@pytest.fixture(params=["1b66ac4", "bcd870e"])
def unpack(request):
    def unpack(database, folder):
        with ZipFile(Path(__file__).with_name(request.param) / f"{database}.zip") as archive:
            archive.extractall(folder)
        return json.loads((folder / "facts.json").read_text())

    return unpack


def run(process, *arguments):
    done = process.run(*arguments)
    assert done.returncode == 0, done.stderr
    return done


def check_conversations(process, web, facts):
    def requests(tab):
        return {web.get(link["href"]).content for link in tab.page.select("a[data-request-body]")}

    tab = process.tab(facts["branched"]).shows("Second answer.").has_calls(drawn="success", echoed="success")
    for data in map(bytes.fromhex, facts["files"].values()):
        assert web.get(f"/c/{tab.id}/files/{hashlib.sha256(data).hexdigest()}/").content == data
    assert web.get(tab.row("drawn").img["src"]).content.startswith(b"\x89PNG")
    assert "<mark>Đường</mark>" in web.get("/search/?q=duong").text
    rebuilt = requests(tab) | requests(tab.click("Previous version").shows("First answer."))
    assert rebuilt == {body.encode() for body in facts["requests"][:-1]}
    return requests


def check_installation(process, sign_in, facts):
    auditor = sign_in("auditor")
    assert auditor.get("/admin/chatapp/accessrecord/").status_code == 200
    assert auditor.get("/admin/chatapp/conversation/").status_code == 403
    assert "Second answer." in fetch.get(process.url + facts["share"]).text
    web = sign_in("admin")
    query = {"made": "here", "owner__isnull": False, "assistant": 0}
    assert web.get("/admin/chatapp/modelcall/", params=query).text.count("field-call") == len(
        facts["requests"]
    )
    return check_conversations(process, web, facts)


def check_stopped(process, api, facts, requests):
    tab = process.tab(facts["waiting"]).until("idle").has_calls(unpaid="interrupted")
    assert requests(tab) == {facts["requests"][-1].encode()}
    assert api.raw == []
    tab.ask().shows("OK.")
    assert api.results["unpaid"]["is_error"]
    assert process.marks.count("unpaid") == 0


def test_a_released_database_is_upgraded_and_its_waiting_call_can_be_approved(
    api, process, sign_in, unpack, tmp_path
):
    url = process.environment.get("DATABASE_URL")
    facts = unpack("postgresql" if url else "sqlite", tmp_path)
    if url:
        with psycopg.connect(url) as database:
            database.execute((tmp_path / "database.sql").read_text(encoding="utf-8"))
    requests = check_installation(process.start(), sign_in, facts)
    tab = process.tab(facts["waiting"]).until("waiting").click("Approve").shows("OK.").until("idle")
    assert (tab.calls, process.marks.count("unpaid")) == ({"unpaid": "success"}, 1)
    assert requests(tab) == {facts["requests"][-1].encode(), *api.raw}


@pytest.mark.parametrize("made_on", ["sqlite", "postgresql"])
def test_a_released_backup_is_restored_with_its_run_stopped(api, process, sign_in, unpack, tmp_path, made_on):
    facts = unpack(made_on, tmp_path / "released")
    run(process, "restore", tmp_path / "released" / "backup.zip")
    check_stopped(process, api, facts, check_installation(process.start(), sign_in, facts))


def test_released_exports_are_imported_with_their_run_stopped(api, process, sign_in, unpack, tmp_path):
    facts = unpack("sqlite", tmp_path / "released")
    process.start().create_admin()
    for key in "branched", "waiting":
        facts[key] = run(
            process, "import", tmp_path / "released" / f"{key}.json", "--user=admin"
        ).stdout.strip()
    check_stopped(process, api, facts, check_conversations(process, sign_in("admin"), facts))


@pytest.fixture
def unfinished(process, api, tmp_path):
    """Unpacks chats that bcd870e left unfinished, and returns their ids. 1b66ac4 had only approvals."""
    database = "postgresql" if process.environment.get("DATABASE_URL") else "sqlite"
    with ZipFile(Path(__file__).with_name("bcd870e") / f"unfinished-{database}.zip") as archive:
        archive.extractall(tmp_path / "released")
    services = []
    process.environment |= with_every_kind_of_tool(tmp_path, services)
    api.offer_async_tools()
    yield json.loads((tmp_path / "released" / "facts.json").read_text())
    process.kill()
    for service in services:
        service.close()


def test_after_an_upgrade_each_kind_of_wait_goes_on_and_a_sleeping_run_wakes(
    api, process, sign_in, unfinished, tmp_path
):
    shutil.copytree(tmp_path / "released" / "home", process.home, dirs_exist_ok=True)
    if url := process.environment.get("DATABASE_URL"):
        with psycopg.connect(url) as database:
            database.execute((tmp_path / "released" / "database.sql").read_text(encoding="utf-8"))
    process.start()
    web = sign_in("admin")
    tabs = {name: process.tab(id_) for name, id_ in unfinished.items()}

    tabs["approval"].click("Approve").has_calls(approval="success")
    tabs["question"].shows("Which?").click("Blue").has_calls(question="success")
    asking = tabs["server_question"].shows("Pay here.")
    asking.do("answer", call=asking.row("server_question")["data-execution"], text="{}")
    asking.has_calls(server_question="success")
    tabs["secret"].shows("CRM_TOKEN")
    form = {"secret-CRM_TOKEN": "a long secret", "csrfmiddlewaretoken": web.cookies["csrftoken"]}
    web.post("/account/secrets/", data=form)
    tabs["secret"].has_calls(secret="error").shows("Bad token=[masked]")
    link = tabs["connection"].shows("shop needs you to sign in").page.select_one(".need a.button")["href"]
    provider = soup(web.get(link).text).select_one("a[rel=noreferrer]")["href"]
    web.get(fetch.get(provider).headers["location"])
    tabs["connection"].has_calls(connection="success")
    tabs["live_question"].has_calls(live_question="interrupted").shows("guests: 2")
    tabs["sleeping"].has_calls(sleeping="interrupted").shows("cut off at its length limit")
    tabs["failed"].shows("may not be used").click("Retry")

    for tab in tabs.values():
        tab.shows("OK.").until("idle")
    assert (api.result("question")["content"], api.result("server_question")["content"]) == ("Blue", "accept")
    assert "may not be used" not in tabs["failed"].text


@pytest.mark.parametrize("source", ["backup", "exports"])
def test_a_copy_of_each_kind_of_wait_is_stopped_and_can_go_on(
    api, process, sign_in, unfinished, tmp_path, source
):
    if source == "backup":
        run(process, "restore", tmp_path / "released" / "backup.zip")
        process.start()
    else:
        process.start().create_admin()
        for name in unfinished:
            file = tmp_path / "released" / f"{name}.json"
            unfinished[name] = run(process, "import", file, "--user=admin").stdout.strip()
    sign_in("admin")
    tabs = {name: process.tab(id_).until("idle") for name, id_ in unfinished.items()}
    tabs.pop("failed").shows("may not be used").shows("Retry")
    tabs["question"].shows("Which?")
    tabs["live_question"].shows("guests: 2")
    tabs["sleeping"].shows("cut off at its length limit")
    assert api.raw == []
    for name, tab in tabs.items():
        tab.has_calls(**{name: "interrupted"}).ask().shows("OK.")
