"""What a released Tooltrail wrote still opens whole. Every migration must pass this.

The fixtures come from make.py. Today's Tooltrail is driven only from outside.
"""

import hashlib
import json
from contextlib import ExitStack
from pathlib import Path
from zipfile import ZipFile

import httpx2
import psycopg
import pytest

from tests.support.servers import PASSWORD, ServerProcess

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
            web = clients.enter_context(httpx2.Client(base_url=process.url, timeout=30))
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
    assert "Second answer." in httpx2.get(process.url + facts["share"]).text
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
