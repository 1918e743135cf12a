"""Two real server processes on one PostgreSQL and one Redis."""

import json
import signal
import uuid

import httpx2
import pytest

from tests.support import PATIENCE, fetch
from tests.support.mcp_accounts import Service
from tests.support.nginx import nginx
from tests.support.replies import Gate, call, reply, text
from tests.support.servers import ServerProcess, missing
from tests.support.services import PostgreSQL, Redis, find, free_port, wait_for_port
from tests.support.sub_agents import delegating
from tests.support.tab import eventually, open_socket, soup

pytestmark = pytest.mark.slow

TAKEOVER_SECONDS = 15


class Nodes:
    def __init__(self, home, api):
        self.postgresql, self.redis, self.https_port = PostgreSQL(), Redis(), free_port()
        self.crm = Service(guards="calls")
        (home / "mcp.json").write_text(json.dumps({"crm": {"url": self.crm.url}}))
        shared = {
            "TOOLTRAIL_MCP_CONFIG": str(home / "mcp.json"),
            "DATABASE_URL": self.postgresql.new_database(),
            "REDIS_URL": self.redis.url,
            "TOOLTRAIL_MAX_RUNS": "50",
            "TOOLTRAIL_MAX_SENDS_PER_MINUTE": "999",
        }
        self.a, self.b = self.both = [ServerProcess(home, api, **shared) for _ in "ab"]
        self.b.log = home / "b.log"
        self.marks = self.a.marks


@pytest.fixture(scope="module")
def started(tmp_path_factory, messages_server):
    if not (find("initdb") and find("redis-server")):
        missing("PostgreSQL's server and redis-server are not both installed.")
    nodes = Nodes(tmp_path_factory.mktemp("nodes"), messages_server)
    try:
        for node in nodes.both:  # Together, on a database that has no tables yet.
            node.launch()
        for node in nodes.both:
            node.wait_until_ready()
        for node in nodes.both:  # A node that is paused as it starts would hold up the other for a while.
            eventually(lambda node=node: "'crm' is connected" in node.log.read_text())
        nodes.b.session = nodes.a.create_admin().session
        yield nodes
    finally:
        for node in nodes.both:
            node.kill()
        nodes.redis.stop()
        nodes.postgresql.close()
        nodes.crm.close()


@pytest.fixture
def nodes(started, api):
    for node in started.both:
        if node.process.poll() is not None:
            node.start()
    return started


def owned_by(node, other, send):
    """Start a run while the other node is paused, so that it is known which of them owns it."""
    other.process.send_signal(signal.SIGSTOP)
    try:
        return send(node.tab())
    finally:
        other.process.send_signal(signal.SIGCONT)


def test_a_tab_on_one_node_watches_stops_and_approves_a_run_on_the_other(api, nodes):
    api.will(
        reply(text("one tw", first := Gate(), "o three", second := Gate())),
        reply(call("pay", "p"), call("read", "r")),
    )
    here = owned_by(nodes.a, nodes.b, lambda tab: tab.send().shows("one tw"))
    there = nodes.b.tab(here.id).shows("one tw")
    first.open()
    there.shows("one two three").stop()
    assert second.abandoned.wait(PATIENCE)
    here.until("idle").send().has_calls(r="running")
    there.click("Approve").has_calls(p="success", r="running")
    nodes.marks.release("r")
    assert here.until("idle").shown == there.until("idle").shown
    assert nodes.marks.count("p") == 1


def test_a_sign_in_begins_on_one_node_and_ends_on_the_other_and_both_use_it(api, nodes):
    def visit(node, path):  # As through a load balancer, which has one address for both.
        headers = {"Host": "127.0.0.1:8000", "Cookie": f"sessionid={node.session}"}
        return fetch.get(node.url + path, headers=headers)

    api.will(reply(call("crm__whoami", "first")))
    tab = owned_by(nodes.a, nodes.b, lambda tab: tab.send().until("waiting").click("Approve"))
    leaving = visit(nodes.a, eventually(lambda: tab.page.select_one(".need a.button"))["href"])
    callback = fetch.get(soup(leaving.text).select_one("a[rel=noreferrer]")["href"]).headers["location"]
    assert visit(nodes.b, httpx2.URL(callback).raw_path.decode()).headers["location"] == f"/c/{tab.id}/"
    tab.has_calls(first="success").until("idle")
    for node, other in nodes.both, nodes.both[::-1]:
        nodes.crm.provider.access.clear()  # Each node refreshes the token that the other has stored.
        api.will(reply(call("crm__whoami", "next")))
        owned_by(node, other, lambda tab: tab.send().until("waiting").click("Approve").until("idle"))
        assert api.results["next"]["content"] == "an with [masked]"
    assert nodes.crm.ran == ["an"] * 3


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_the_other_node_takes_over_and_no_side_effect_repeats(api, nodes, how):
    unsafe, safe = f"unsafe{how}", f"safe{how}"
    api.will(reply(call("write", unsafe), call("read", safe)))
    here = owned_by(nodes.a, nodes.b, lambda tab: tab.send().has_calls(**{unsafe: "running"}))
    eventually(lambda: nodes.marks.count(unsafe) and nodes.marks.count(safe))
    nodes.a.process.send_signal(how)
    there = nodes.b.tab(here.id)
    eventually(lambda: nodes.marks.count(safe) == 2, TAKEOVER_SECONDS)
    nodes.marks.release(unsafe, safe)
    there.until("idle").has_calls(**{unsafe: "interrupted", safe: "success"})
    if how == signal.SIGSTOP:
        nodes.a.process.send_signal(signal.SIGCONT)
        eventually(lambda: "taken over" in nodes.a.log.read_text())
        here.until("idle")
        eventually(lambda: here.shown == there.shown)  # It may yet store the result that its tool had.
    assert (nodes.marks.count(unsafe), len(api.requests)) == (1, 2)


def test_tabs_catch_up_when_redis_restarts(api, nodes):
    api.will(reply(text("one", first := Gate(), " two", second := Gate(), " three")))
    here = owned_by(nodes.a, nodes.b, lambda tab: tab.send().shows("one"))
    there = nodes.b.tab(here.id).shows("one")
    nodes.redis.stop()
    first.open()
    here.shows("one two")
    nodes.redis.start()
    there.shows("one two")
    nodes.redis.stop()
    second.open()
    try:
        assert there.until("idle").text == "Helloone two three"
    finally:
        nodes.redis.start()


def test_a_result_that_comes_while_postgresql_is_down_is_kept(api, nodes):
    api.will(reply(call("write", "outage")))
    tab = nodes.a.tab().send().has_calls(outage="running")
    eventually(lambda: nodes.marks.count("outage"))
    nodes.postgresql.stop()
    nodes.marks.release("outage")
    eventually(lambda: any("can't write" in node.log.read_text() for node in nodes.both), 30)
    assert fetch.get(f"{nodes.b.url}/healthz").status_code == 503
    nodes.postgresql.start()
    eventually(lambda: len(api.requests) == 2, 30)
    assert (api.results["outage"]["content"], nodes.marks.count("outage")) == ("result of outage", 1)
    eventually(lambda: all(fetch.get(f"{node.url}/healthz").is_success for node in nodes.both), 30)
    assert tab.until("idle").shown == nodes.b.tab(tab.id).shown


def test_limits_hold_across_nodes_and_connections_stay_bounded(api, nodes):
    gate = Gate()
    api.default = lambda body: reply(text("Busy", gate))
    tabs = [nodes.both[number % 2].tab() for number in range(56)]
    for tab in tabs:
        tab.socket.send(f'{{"type": "send", "id": "{uuid.uuid4()}", "text": "Hello"}}')
    eventually(lambda: all(tab.state == "running" or tab.frames[-1]["type"] == "error" for tab in tabs), 60)
    assert sum(tab.state == "running" for tab in tabs) == 50
    # The database would allow 200, and each pool 20. So only a bound well below those shows anything.
    ((connections,),) = nodes.postgresql.query(
        "SELECT count(*) FROM pg_stat_activity WHERE datname LIKE 'db%'"
    )
    assert 2 <= connections <= 25
    gate.open()
    for tab in tabs:
        tab.until("idle").close()


def test_logs_name_the_run_and_the_call_but_hold_no_text_or_key(api, nodes):
    api.will(reply(call("echo", "logged", value="result of it")))
    nodes.a.tab().ask()
    logs = "".join(node.log.read_text() for node in nodes.both)
    assert "toolUseId=logged tool=echo success" in logs
    assert not [word for word in ("Hello", "result of", "test-key") if word in logs]


def test_a_chat_works_through_the_nginx_config(api, nodes, tmp_path, monkeypatch, request):
    url = f"https://localhost:{nodes.https_port}"
    for node in nodes.both:
        node.kill()
        monkeypatch.setitem(node.environment, "TOOLTRAIL_URL", url)
        monkeypatch.setitem(node.environment, "TOOLTRAIL_PROXIES", "1")
        node.launch()
        request.addfinalizer(node.kill)  # The next test needs nodes that don't redirect to HTTPS.
    assert "no issues" in nodes.a.run("check", "--deploy", "--fail-level=WARNING").stdout
    upstream = f"upstream both {{ server {nodes.a.url[7:]}; server {nodes.b.url[7:]}; }}"
    with nginx(tmp_path, nodes.https_port, {"nodes:8000": "both"}, upstream) as trust:
        for node in nodes.both:
            wait_for_port(int(node.port))
        login = fetch.get(f"{url}/accounts/login/", verify=trust)
        assert "Secure" in login.headers["set-cookie"]
        assert "max-age" in login.headers["strict-transport-security"]
        for _ in nodes.both:
            with open_socket(url, nodes.a.session, uuid.uuid4(), ssl=trust) as socket:
                socket.send(f'{{"type": "send", "id": "{uuid.uuid4()}", "text": "Hello"}}')
                assert '"text":"OK."' in next(frame for frame in socket if '"type":"done"' in frame)


def test_a_program_streams_from_another_node_and_asks_again_after_a_drain(api, nodes):
    api.will(reply(text("one ", gate := Gate(), "two", Gate())), reply("Again."))
    headers = {"Authorization": f"Bearer {nodes.a.run('token', 'admin').stdout.split()[-1]}"}
    tab = owned_by(nodes.a, nodes.b, lambda tab: tab.send(id=str(uuid.UUID(int=1))).shows("one"))
    body = {"threadId": str(tab.id), "runId": "1", "messages": []}
    with httpx2.stream(
        "POST", f"{nodes.b.url}/api/ag-ui", json=body, headers=headers, timeout=PATIENCE
    ) as stream:
        lines = stream.iter_lines()
        assert any('"delta":"one "' in line for line in lines)
        gate.open()
        assert any('"delta":"two"' in line for line in lines)
        nodes.a.kill(signal.SIGTERM)
        assert any('"delta":"Again."' in line for line in lines)
    url, message = f"{nodes.b.url}/api/conversations/{tab.id}/messages", {"id": f"{1:032}", "text": "Hello"}
    assert fetch.post(url, json=message, headers=headers).json()["text"] == "Again."


def test_a_sub_agent_goes_on_on_another_node_than_its_parent(api, nodes):
    slow = [reply(call("read", "sub_read")), reply("Read.")]
    api.will(delegating(api, slow=slow, payer=[reply(call("pay", "sub_pay")), reply("Paid.")]))
    here = owned_by(nodes.a, nodes.b, lambda tab: tab.send().has_calls(sub_pay="awaiting_approval"))
    eventually(lambda: nodes.marks.count("sub_read"))
    there = nodes.b.tab(here.id)
    owned_by(
        nodes.b,
        nodes.a,
        lambda _tab: there.click("Approve") and eventually(lambda: nodes.marks.count("sub_pay")),
    )
    here.has_calls(payer="success")
    nodes.a.kill()
    eventually(lambda: nodes.marks.count("sub_read") == 2, TAKEOVER_SECONDS)
    nodes.marks.release("sub_read")
    there.until("idle")
    assert [each["content"] for each in api.results.values()] == ["Read.", "Paid."]
    assert nodes.marks.count("sub_pay") == 1
