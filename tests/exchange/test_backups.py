import pytest

from tests.support import fetch
from tests.support.replies import call, reply, thinking
from tests.support.rules import unmarked
from tests.support.servers import PASSWORD, ServerProcess, missing
from tests.support.services import PostgreSQL, find
from tests.support.sub_agents import delegating

pytestmark = pytest.mark.slow


@pytest.fixture(params=["sqlite", "postgresql"])
def elsewhere(request, api, tmp_path_factory):
    if request.param == "postgresql" and not find("initdb"):
        missing("PostgreSQL's server is not installed.")
    server = PostgreSQL() if request.param == "postgresql" else None
    process = ServerProcess(
        tmp_path_factory.mktemp("new"), api, DATABASE_URL=server.new_database() if server else ""
    )
    yield process
    process.kill()
    if server:
        server.close()


def sign_in(server):
    with fetch.Client(base_url=server.url) as web:
        web.get("/accounts/login/")
        form = {"login": "admin", "password": PASSWORD, "csrfmiddlewaretoken": web.cookies["csrftoken"]}
        web.post("/accounts/login/", data=form)
        server.session = web.cookies["sessionid"]


def test_a_running_server_is_backed_up_and_restored_on_either_database(api, process, elsewhere):
    api.will(reply(thinking("Hm"), call("draw"), call("echo", value="Đường"), call("report")))
    for server in process, elsewhere:
        server.environment["TOOLTRAIL_TOOLS"] += ",tests.support.output_tools"
    tab, file = process.start().create_admin().tab().ask(), process.home / "backup.zip"
    deleted = process.tab().ask()
    cookies = {"sessionid": process.session, "csrftoken": "x" * 32}
    fetch.post(f"{process.url}/c/{deleted.id}/delete/", cookies=cookies, headers={"X-CSRFToken": "x" * 32})
    assert process.run("backup", file).returncode == 0
    assert file.stat().st_mode & 0o777 == 0o600
    restored = elsewhere.run("restore", file)
    assert restored.returncode == 0, restored.stderr
    assert "has users" in elsewhere.run("restore", file).stderr
    elsewhere.start()
    assert fetch.get(elsewhere.url, cookies=cookies).status_code == 302
    sign_in(elsewhere)

    def get(server, path):
        return fetch.get(server.url + path, cookies={"sessionid": server.session}).text

    path = f"/c/{tab.id}/export/tooltrail/"
    assert get(elsewhere, path) == get(process, path)
    assert "were deleted: 1 · $0.000070" in get(elsewhere, "/admin/chatapp/modelcall/")
    assert "<mark>Đường</mark>" in get(elsewhere, "/search/?q=duong")
    assert elsewhere.tab(tab.id).ask().text.endswith("OK.")
    assert unmarked(api.requests[-1]["messages"])[:3] == unmarked(api.requests[1]["messages"])


def test_a_restored_backup_runs_no_call_and_returns_waiting_messages(api, process, elsewhere):
    api.will(reply(call("read", "reading"), call("write", "writing")))
    tab, file = process.start().create_admin().tab(), process.home / "backup.zip"
    tab.send().has_calls(reading="running", writing="running").send("And then this")
    assert process.run("backup", file).returncode == 0
    assert elsewhere.run("restore", file).returncode == 0
    sign_in(elsewhere.start())
    restored = elsewhere.tab(tab.id).until("idle").has_calls(reading="interrupted", writing="interrupted")
    restored.ask("Again").shows("OK.")
    assert (len(api.raw), b"And then this" in api.raw[-1], elsewhere.marks.count("reading")) == (2, False, 0)


def test_a_restored_backup_has_its_sub_agents_and_resumes_none(api, process, elsewhere):
    api.will(delegating(api, a=[reply("Đường")], b=[reply(call("pay", "p"))]))
    tab, file = process.start().create_admin().tab(), process.home / "backup.zip"
    tab.send().until("waiting")
    assert process.run("backup", file).returncode == 0
    assert elsewhere.run("restore", file).returncode == 0
    sign_in(elsewhere.start())
    restored = elsewhere.tab(tab.id).until("idle").has_calls(a="success", b="interrupted")
    assert "p" not in restored.calls
    address = restored.row("a").select_one(".more a")["href"]
    assert "Đường" in fetch.get(elsewhere.url + address, cookies={"sessionid": elsewhere.session}).text
