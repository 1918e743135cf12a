"""Real servers, beside tools that would take their process down."""

import contextlib
import os
import pty
import signal
import subprocess
import time
import uuid

import psutil
import pytest

from tests.support import fetch, services
from tests.support.replies import call, reply
from tests.support.servers import ServerProcess, missing
from tests.support.tab import eventually

pytestmark = pytest.mark.slow

TOOLS = "tests.support.tools,tests.support.hostile_tools"


def is_running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def start(api, node, *calls):
    """A new chat, with a script that no other chat's request can take."""
    question = uuid.uuid4().hex
    api.will_answer(question, reply(*calls))
    return node.tab().send(question)


def result_of(api, node, name, **given):
    """Of one call in a new chat."""
    id_ = f"call_{uuid.uuid4().hex}"
    tab = start(api, node, call(name, id_, **given))
    eventually(lambda: tab.state == "idle", 60)  # It may have to wait for a new process.
    tab.has_calls(**{id_: "success"})
    return api.result(id_)["content"]


def health(node):
    answer = fetch.get(f"{node.url}/healthz")
    return answer.status_code, answer.text


@pytest.fixture
def node(process):
    process.environment["TOOLTRAIL_TOOLS"] = TOOLS
    return process.start().create_admin()


@pytest.fixture(scope="module")
def shared_services():
    if not (services.find("initdb") and services.find("redis-server")):
        missing("Two nodes need PostgreSQL and Redis.")
    database, redis = services.PostgreSQL(), services.Redis()
    yield database, redis
    database.close()
    redis.stop()


@pytest.fixture
def two_nodes(shared_services, tmp_path, api):
    database, redis = shared_services
    environment = {"DATABASE_URL": database.new_database(), "REDIS_URL": redis.url, "TOOLTRAIL_TOOLS": TOOLS}
    first, second = (ServerProcess(tmp_path, api, **environment) for _ in range(2))
    second.log = tmp_path / "second.log"
    second.session = first.start().create_admin().session
    yield [first, second.start()]
    for each in first, second:
        each.kill()


@pytest.fixture(params=["one server", "two nodes"])
def nodes(request):
    if request.param == "two nodes":
        return request.getfixturevalue("two_nodes")
    return [request.getfixturevalue("node")]


def test_whatever_a_tool_does_only_its_own_call_suffers(api, nodes):
    marks = nodes[0].marks
    harms = {
        "lock": (call("harm", "lock", how="lock"), "error", 1),
        "hang": (call("harm", "hang", how="hang"), "error", 1),
        "loop": (call("block_the_loop", "loop"), "interrupted", 1),
        "exit": (call("harm", "exit", how="exit"), "interrupted", 2),
        "segfault": (call("harm", "segfault", how="segfault"), "interrupted", 2),
        "memory": (call("take_memory", "memory"), "success", 1),
    }
    for id_, (block, state, starts) in harms.items():
        tab = start(api, nodes[0], block)
        eventually(lambda: marks.count(id_), 60)  # noqa: B023
        if starts == 2:  # A call that starts in a process as it dies would be run again too.
            eventually(lambda: tab.state == "idle", 60)  # noqa: B023
        for each in nodes:
            assert health(each) == (200, "ok\n")
            assert fetch.get(each.url, cookies={"sessionid": each.session}).status_code == 200
            assert result_of(api, each, "echo", value="still here") == "still here"
        if id_ == "memory":
            marks.release(id_)
        tab.until("idle").has_calls(**{id_: state})
        assert marks.count(id_) == starts
        marks.release(id_)
    for each in nodes:  # Only a tool process and its guard are left.
        eventually(lambda: len(psutil.Process(each.process.pid).children()) == 2, 30)  # noqa: B023


def test_beside_a_tool_that_exits_a_write_is_not_repeated_and_a_read_is(api, node):
    api.will(
        reply(
            call("write", "write"), call("read", "read"), call("harm", "exit", how="exit", after="read write")
        )
    )
    tab = node.tab().send()
    eventually(lambda: node.marks.count("read") == 2, 60)
    node.marks.release("read")
    tab.until("idle").has_calls(write="interrupted", read="success", exit="interrupted")
    assert [node.marks.count(id_) for id_ in ("write", "read", "exit")] == [1, 2, 2]
    assert "outcome is unknown" in api.results["write"]["content"]
    assert "exit status 7" in api.results["exit"]["content"]


def test_a_replaced_process_finishes_its_calls(api, node):
    patient = start(api, node, call("write", "patient"))
    eventually(lambda: node.marks.count("patient"))
    first = result_of(api, node, "pid")
    blocking = start(api, node, call("block_the_loop_patiently", "loop"))
    eventually(lambda: node.marks.count("loop"))
    assert result_of(api, node, "pid") != first
    node.marks.release("patient", "loop")
    patient.has_calls(patient="success")
    blocking.has_calls(loop="success")
    eventually(lambda: not psutil.pid_exists(int(first)))


def test_a_tool_can_end_its_own_workers(api, node):
    assert result_of(api, node, "give_up_on_a_worker") == "Gave up"


def test_breakpoint_stops_in_the_tool_at_the_servers_terminal_and_outlasts_its_timeout(api, process):
    source = "from tools import tool\n@tool(read_only=True, timeout=1)\ndef debug():\n"
    (process.home / "mine.py").write_text(
        source + "    'Stop.'\n    mine = 6 * 7\n    breakpoint()\n    return 1\n"
    )
    process.environment["TOOLTRAIL_TOOLS"] = str(process.home / "mine.py")
    keyboard, terminal = pty.openpty()
    with process.log.open("w") as log:
        command = process.command("serve", "--port", "0")
        process.process = subprocess.Popen(
            command, env=process.environment, stdin=terminal, stdout=log, stderr=log
        )
    api.will(reply(call("debug", "a")))
    tab = process.wait_until_ready().create_admin().tab().send()
    eventually(lambda: "(Pdb)" in process.log.read_text(), 60)
    time.sleep(2.5)  # Past its timeout, and the overtime after which its process would be replaced.
    os.write(keyboard, b"p mine\n")
    eventually(lambda: "42\n(Pdb)" in process.log.read_text())
    os.write(keyboard, b"c\n")
    tab.has_calls(a="success")
    for each in keyboard, terminal:
        os.close(each)


def test_tools_are_imported_once_and_not_by_the_server_and_can_print(api, node):
    assert int(result_of(api, node, "pid")) != node.process.pid
    assert (node.marks.count("imported"), "Printed by a tool" in node.log.read_text()) == (1, True)


@pytest.mark.parametrize("is_frozen", [False, True])
def test_no_process_is_left_after_sigkill(api, node, is_frozen):
    result_of(api, node, "start_a_program")
    if is_frozen:
        api.will(reply(call("harm", "lock", how="lock")))
        node.tab().send()
        eventually(lambda: node.marks.count("lock"))
    family = psutil.Process(node.process.pid).children(recursive=True)
    assert len(family) == 3
    node.kill(signal.SIGKILL)
    eventually(lambda: not any(map(is_running, family)))


def test_a_process_that_keeps_dying_is_started_ever_later_and_named(api, node):
    node.marks.note("die at start")
    psutil.Process(int(result_of(api, node, "pid"))).kill()
    eventually(lambda: health(node) == (503, "The tool process keeps dying, or can't load the tools.\n"), 60)
    assert node.marks.count("imported") <= 4
    node.marks.forget("die at start")
    eventually(lambda: health(node)[0] == 200, 90)
    assert result_of(api, node, "echo", value="back") == "back"


def test_the_largest_file_and_table_cross(api, node):
    api.will(reply(call("large", "large")))
    tab = node.tab().send()
    eventually(lambda: tab.calls.get("large") == "success", 60)
    tab.until("idle")
    assert "50,000,000 bytes" in api.results["large"]["content"]
    assert "500,000" in api.results["large"]["content"]


def test_parallel_tools_read_and_write_in_ordinary_transactions(api, node):
    api.will(reply(*(call("add_one", f"n{number}") for number in range(20))))
    assert set(node.tab().ask().calls.values()) == {"success"}


def test_on_postgresql_tools_cant_use_up_the_pages_connections(api, two_nodes, shared_services):
    node, ids = two_nodes[0], [f"n{number}" for number in range(30)]
    two_nodes[1].kill()
    api.will(reply(*(call("add_one", id_, wait=True) for id_ in ids)))
    tab = node.tab().send()
    eventually(lambda: sum(map(node.marks.count, ids)) == 6)
    assert fetch.get(node.url, cookies={"sessionid": node.session}).status_code == 200
    assert result_of(api, node, "echo", value="no query") == "no query"
    assert sum(map(node.marks.count, ids)) == 6
    node.marks.release(*ids)
    assert set(tab.until("idle").calls.values()) == {"success"}
