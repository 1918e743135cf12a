"""These kill and restart a real server process."""

import signal
import time

import psutil
import pytest

from chatapp.runs import supervisor
from tests.support import fetch
from tests.support.inbox import APPROVER
from tests.support.replies import Gate, call, reply, text, thinking
from tests.support.sub_agents import delegating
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
    assert fetch.get(f"{process.url}/healthz").status_code == 503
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
    assert [fetch.get(process.url + link["href"], cookies=cookies).content for link in links] == api.raw
    assert api.requests[0]["tools"] != api.requests[-1]["tools"]


def test_killed_while_eight_sub_agents_work_and_one_waits(api, process):
    process.environment["TOOLTRAIL_TOOLS"] += ",tests.support.ruled_tools"
    tab = process.start().create_admin().tab()
    cookies = {"sessionid": process.run("shell", "-v0", "-c", APPROVER).stdout.strip(), "csrftoken": "x" * 32}
    names = [f"s{number}" for number in range(8)]
    scripts = {"payer": [reply(call("refund", "p", amount=900)), reply("Report of payer")]}
    for name in names:
        process.marks.release(f"{name}-done")
        working = call("write" if name < "s4" else "read", f"{name}-cut")
        scripts[name] = [reply(call("write", f"{name}-done")), reply(working), reply(f"Report of {name}")]
    api.will(delegating(api, **scripts))
    tab.send().has_calls(p="awaiting_approval")
    eventually(lambda: all(process.marks.count(f"{name}-cut") for name in names))
    process.kill()
    process.marks.release(*(f"{name}-cut" for name in names))
    tab = process.start().tab(tab.id).has_calls(**dict.fromkeys(names, "success"))
    form = {"verdict": "approve", "csrfmiddlewaretoken": cookies["csrftoken"]}
    fetch.post(f"{process.url}/approvals/1/", data=form, cookies=cookies)
    tab.has_calls(payer="success").until("idle")
    assert {id_: each["content"] for id_, each in api.results.items()} == {
        name: f"Report of {name}" for name in scripts
    }
    assert [process.marks.count(f"{name}-done") for name in names] == [1] * 8
    assert [process.marks.count(f"{name}-cut") for name in names] == [1] * 4 + [2] * 4
    assert process.marks.count("p") == 1


def test_a_deploy_hands_sub_agents_over(api, process, tab):
    api.will(delegating(api, a=[reply(call("write", "w")), reply("Written.")]))
    tab.send()
    eventually(lambda: process.marks.count("w"))
    process.process.send_signal(signal.SIGTERM)
    eventually(lambda: "Shutting down" in process.log.read_text())
    process.marks.release("w")
    assert process.process.wait(30) == 0
    process.start().tab(tab.id).until("idle")
    assert (api.result("w")["content"], api.result("a")["content"]) == ("result of w", "Written.")
