import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from chatapp.models import CatalogTool, McpServer
from chatapp.toolbox import servers as mcp_servers
from tests.support.admin import post_form
from tests.support.mcp_setup import state_of, write_config
from tests.support.replies import call, reply
from tests.support.services import free_port
from tests.support.tab import eventually, soup
from tools.mcp import connection
from tools.mcp.definitions import describe

SERVER = str(Path(__file__).parents[1] / "support" / "mcp_server.py")
TIME = {"command": sys.executable, "args": ["-m", "mcp_server_time"]}


def ours(marks):
    return {
        "command": sys.executable,
        "args": [SERVER],
        "env": {"MARKS": str(marks.folder), "GIVEN": "blue-harbour"},
    }


def is_alive(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        os.kill(pid, 0)
        return not Path("/proc").exists() or ") Z" not in Path(f"/proc/{pid}/stat").read_text()
    return False


def test_mcp_server_time_asks_first_and_then_answers(api, tab, connect):
    connect(
        allow=False,
        time=TIME,
        missing={"command": "no-such-program"},
        mute={"command": "sleep", "args": ["99"]},
    )
    api.will(reply(call("time__get_current_time", "a", timezone="Asia/Ho_Chi_Minh")))
    tab.send().until("waiting").click("Approve").until("idle")
    assert json.loads(api.results["a"]["content"])["datetime"].endswith("+07:00")
    assert (state_of("missing"), state_of("mute")) == ("down", "connecting")
    assert "no-such-program" in McpServer.objects.get(name="missing").error
    assert not CatalogTool.objects.get(name="time__get_current_time").read_only  # Whatever it says of itself.


def test_odd_tools_get_names_that_map_back_and_a_bad_one_fails_nothing(api, tab, connect, marks, boss):
    connect(s=ours(marks))
    names = dict(CatalogTool.objects.filter(source="mcp").values_list("origin", "name"))
    odd = ["a.b", "a_b", "n" * 200]
    api.will(
        reply(
            *(call(names[name]) for name in odd),
            call("s__either", y=2),
            call("s__leak"),
            call("s__mixed", "m"),
        )
    )
    tab.ask()
    *texts, mixed = (result["content"] for result in api.results.values())
    assert texts == [*(f"I am {name}" for name in odd), "2", "Error: No: [masked]"]
    assert [block.get("text", block["type"]) for block in mixed] == ['{"n": 1}', "image"]
    assert tab.row("m").img
    assert "s__broken" not in [tool["name"] for tool in api.requests[0]["tools"]]
    assert "not valid JSON Schema" in boss.get("/admin/chatapp/catalogtool/?q=broken").text


def test_a_server_that_dies_is_reconnected(api, tab, connect, marks):
    connect(s=ours(marks))
    api.will(reply(call("s__die", "a")))
    tab.ask().has_calls(a="interrupted")
    eventually(lambda: state_of("s") == "down")
    tab.ask()
    assert api.requests[-1]["tools"] == api.requests[0]["tools"]
    eventually(lambda: state_of("s") == "connected")
    api.will(reply(call("s__a_b", "b")))
    tab.ask().has_calls(b="success")


@pytest.fixture
def over_http(marks):
    port = free_port()
    process = subprocess.Popen([sys.executable, SERVER, str(port)], env={"MARKS": str(marks.folder)})
    yield {"url": f"http://127.0.0.1:{port}/mcp", "headers": {"X-Token": "${MCP_TEST_VALUE}"}}
    process.kill()
    process.wait()


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_calls_overlap_with_progress_and_cancellation(
    api, tab, connect, marks, request, monkeypatch, transport
):
    monkeypatch.setenv("MCP_TEST_VALUE", "sesame")
    connect(s=request.getfixturevalue("over_http") if transport == "http" else ours(marks))
    api.will(reply(call("s__hold", "a", name="a"), call("s__hold", "b", name="b"), call("s__about", "c")))
    tab.send()
    eventually(lambda: [each.text for each in tab.page.select(".progress")] == ["Holding (1 / 4)"] * 2)
    marks.release("b")
    tab.has_calls(a="running", b="success", c="success").stop().has_calls(a="cancelled").ask()
    eventually(lambda: marks.count("a.cancelled"))
    assert api.results["b"]["content"] == "b"
    assert json.loads(api.results["c"]["content"])["token"] == ("sesame" if transport == "http" else None)


def test_an_admin_can_try_an_mcp_tool(connect, boss):
    connect(time=TIME)
    url = f"/admin/chatapp/catalogtool/{CatalogTool.objects.get(name='time__get_current_time').pk}/try/"
    page = boss.post(url, {"input-timezone": "UTC"}, follow=True)
    assert '"timezone":"UTC"' in soup(page.text).select_one("#result").text


def test_a_child_gets_no_secret_and_ends_with_us_even_on_sigkill(api, process):
    process.environment["TOOLTRAIL_MCP_CONFIG"] = str(write_config(process.home, {"s": ours(process.marks)}))
    assert "s__about (MCP server s)" in process.run("tools").stdout
    process.start().create_admin()
    eventually(lambda: "'s' is connected" in process.log.read_text())
    api.will(reply(call("s__about", "a")))
    process.tab().send().click("Approve").until("idle")
    about = json.loads(api.results["a"]["content"])
    assert not [name for name in about["env"] if name.startswith(("ANTHROPIC", "TOOLTRAIL"))]
    assert is_alive(about["pid"])
    process.kill()
    eventually(lambda: not is_alive(about["pid"]))


def test_a_server_that_hangs_shows_as_slow_and_is_restarted(api, tab, connect, marks, monkeypatch):
    monkeypatch.setattr(connection, "CHECK_SECONDS", 0.2)
    monkeypatch.setattr(connection, "SLOW_SECONDS", 1)
    connect(s=ours(marks))
    api.will(reply(call("s__about", "a")))
    tab.ask()
    os.kill(json.loads(api.results["a"]["content"])["pid"], signal.SIGSTOP)
    for state in "slow", "down", "connected":
        eventually(lambda state=state: state_of("s") == state)


def test_a_servers_instructions_reach_claude_and_its_last_error_outlives_its_recovery(api, tab, boss, server):
    tool = describe("shop", "find", "Find.", {"properties": {"$top": {"type": "integer"}}})
    for health in (
        connection.Health("down", "HTTP 401 Unauthorized"),
        connection.Health("connected", tools=[tool], instructions="Always give a small top."),
        connection.Health("connecting"),
    ):
        server.on_loop(mcp_servers.McpServers().report("shop", health))
    assert "HTTP 401 Unauthorized" in boss.get("/admin/chatapp/mcpserver/").text
    tab.ask()
    assert list(api.tools["shop__find"]["input_schema"]["properties"]) == ["top"]
    assert "Always give a small top." in api.system
    tab.ask(tools_off=["shop__find"])
    assert "Always give" not in api.system


def test_a_tool_that_an_admin_has_ticked_goes_on_in_the_background(async_api, connect, tab, marks, boss):
    connect(ours=ours(marks))
    row = CatalogTool.objects.get(origin="hold")
    form = {"policy": "allow", "background": "on", "for_everyone": "on"}
    assert post_form(boss, f"/admin/chatapp/catalogtool/{row.pk}/change/", form).status_code == 302
    async_api.will(reply(call(row.name, "a", name="held")))
    tab.send().shows("Running in the background")
    marks.release("held")
    tab.until("idle").has_calls(a="success")
    assert async_api.results["a"]["status"] == "completed"
