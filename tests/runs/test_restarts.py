"""These kill and restart a real server process."""

import signal
import time

import httpx2
import psutil
import pytest

from chatapp.runs import supervisor
from tests.support.replies import Gate, call, reply, text, thinking
from tests.support.tab import eventually


@pytest.fixture
def tab(process):
    return process.start().create_admin().tab()


def test_killed_in_a_stream_the_run_goes_on_with_no_tab_open(api, process, tab):
    api.will(reply(text("Once", Gate())), reply("Once and for all."))
    tab.send().shows("Once")
    process.kill()
    process.start()
    eventually(lambda: len(api.requests) == 2)
    tab.connect()
    assert tab.shows("for all").until("idle").text == "HelloOnce and for all."
    assert api.raw[0] == api.raw[1]


def test_killed_in_tools_only_read_only_calls_run_again(api, process, tab):
    api.will(reply(call("write", "done"), call("write", "unsafe"), call("read", "safe")))
    process.marks.release("done")
    tab.send().has_calls(done="success", unsafe="running", safe="running")
    eventually(lambda: process.marks.count("unsafe") and process.marks.count("safe"))
    process.kill()
    process.marks.release("unsafe", "safe")
    process.start()
    eventually(lambda: len(api.requests) == 2)
    assert [process.marks.count(id_) for id_ in ("done", "unsafe", "safe")] == [1, 1, 2]
    assert "outcome is unknown" in api.results["unsafe"]["content"]
    process.tab(tab.id).has_calls(done="success", unsafe="interrupted", safe="success")


def test_an_approval_waits_through_a_restart(api, process, tab):
    api.will(reply(call("pay", "a")))
    tab.send().until("waiting")
    process.kill()
    process.start().tab(tab.id).until("waiting").click("Approve").until("idle").has_calls(a="success")
    assert process.marks.count("a") == 1


def test_a_write_ends_during_a_deploy_and_the_next_server_sends_its_result(api, process, tab):
    api.will(reply(call("write", "long"), call("read", "safe")))
    tab.send().has_calls(long="running", safe="running")
    eventually(lambda: process.marks.count("long"))
    for each in psutil.Process(process.process.pid).children(recursive=True):
        each.terminate()  # As systemd does.
    process.process.send_signal(signal.SIGTERM)
    eventually(lambda: "Shutting down" in process.log.read_text())
    time.sleep(supervisor.DRAIN_SECONDS + 1)
    assert httpx2.get(f"{process.url}/healthz").status_code == 503
    process.marks.release("long")
    assert process.process.wait(30) == 0
    assert "Traceback" not in process.log.read_text()
    assert len(api.requests) == 1
    process.marks.release("safe")
    process.start().tab(tab.id).until("idle").has_calls(long="success", safe="success")
    assert (api.results["long"]["content"], process.marks.count("long")) == ("result of long", 1)


@pytest.mark.parametrize(("seconds", "signals"), [("1", 1), ("600", 2)])
def test_the_wait_ends_at_its_limit_or_at_a_second_signal(api, process, seconds, signals):
    process.environment["TOOLTRAIL_DRAIN_SECONDS"] = seconds
    api.will(reply(call("write", "stuck")))
    tab = process.start().create_admin().tab().send().has_calls(stuck="running")
    eventually(lambda: process.marks.count("stuck"))
    for _ in range(signals):
        process.process.send_signal(signal.SIGTERM)
        eventually(lambda: "Shutting down" in process.log.read_text())
    assert process.process.wait(30) == 0
    assert "Traceback" not in process.log.read_text()
    process.start().tab(tab.id).until("idle").has_calls(stuck="interrupted")
    assert process.marks.count("stuck") == 1


def test_a_request_stays_exact_after_a_restart_with_other_tools(api, process, tab):
    api.will(reply(thinking("Hm"), call("echo", value=1)))
    tab.ask()
    process.kill()
    process.environment["TOOLTRAIL_TOOLS"] = ""
    links = process.start().tab(tab.id).ask().page.select("a[data-request-body]")
    cookies = {"sessionid": process.session}
    assert [httpx2.get(process.url + link["href"], cookies=cookies).content for link in links] == api.raw
    assert api.requests[0]["tools"] != api.requests[-1]["tools"]
