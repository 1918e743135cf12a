"""`--tools-only` runs what was read-only when it was recorded and is so today, and nothing else."""

import json
import sys

import pytest

from chatapp.models import CatalogTool, ToolCall
from chatapp.toolbox import catalog, credentials
from tests.support.files import upload
from tests.support.replies import call, reply
from tests.support.tab import eventually
from tools import Table


def test_a_changed_result_is_shown(api, tab, replay, change_tool):
    api.will(reply(call("echo", value={"a": 1, "b": 2}), call("draw")))
    tab.ask()
    assert replay(tab.id, "--tools-only").status == 0
    change_tool("echo", function=lambda *_: {"a": 1, "b": 3})
    done = replay(tab.id, "--tools-only")
    assert (done.status, '- "b": 2\n    + "b": 3' in done.text, len(api.raw)) == (1, True, 2)
    assert replay(tab.id, "--tools-only", "--skip", "echo").status == 0


def test_a_row_that_claude_never_saw_counts(api, tab, replay, change_tool, settings):
    rows = [{"n": n} for n in range(5000)]
    change_tool("echo", function=lambda *_: Table(rows))
    api.will(reply(call("echo", value=1)))
    tab.ask()
    folders = set(settings.MEDIA_ROOT.iterdir())
    assert replay(tab.id, "--tools-only").status == 0
    rows[2500] = {"n": 2501}
    assert (replay(tab.id, "--tools-only").status, set(settings.MEDIA_ROOT.iterdir())) == (1, folders)


@pytest.mark.parametrize("case", ["then", "today", "off", "replaced", "skip"])
def test_nothing_else_runs(api, tab, replay, marks, change_tool, case):
    marks.release("a")
    change_tool("read", read_only=case != "then")
    api.will(reply(call("read", "a")))
    tab.ask()
    change_tool("read", read_only=case != "today")
    CatalogTool.objects.filter(name="read").update(policy="off" if case == "off" else "")
    ToolCall.objects.update(origin="replaced" if case == "replaced" else "")
    done = replay(tab.id, "--tools-only", *["--skip", "read"] * (case == "skip"))
    assert (done.status, "nothing to compare" in done.text, marks.count("a")) == (2, True, 1)


def test_a_tool_that_is_gone_differs_and_the_servers_catalogue_stays(api, tab, replay, monkeypatch):
    api.will(reply(call("echo", value=1)))
    tab.ask()
    before = list(CatalogTool.objects.values())
    monkeypatch.delitem(catalog.installed_tools(), "echo")
    done = replay(tab.id, "--tools-only")
    assert (done.status, "no such tool" in done.text, list(CatalogTool.objects.values())) == (1, True, before)


def test_a_tool_gets_the_recorded_context(api, tab, owner, replay, export, change_tool):
    change_tool("echo", function=lambda _, context: [str(context.timezone), context.files[0].text()])
    api.will(reply(call("echo", value=1)))
    tab.ask(attachments=[upload(owner, tab.id, b"a,b", "a.csv")["ticket"]])
    assert "a,b" in ToolCall.objects.get().result
    assert replay(tab.id, export(tab), "--tools-only").status == 0


def test_an_mcp_tool_runs_only_while_an_admin_says_that_it_changes_nothing(
    api, server, tab, replay, settings, tmp_path
):
    def configure(command):
        servers = {"time": {"command": command, "args": ["-m", "mcp_server_time"]}}
        settings.TOOLTRAIL_MCP_CONFIG = tmp_path / "mcp.json"
        settings.TOOLTRAIL_MCP_CONFIG.write_text(json.dumps({"mcpServers": servers}))

    configure(sys.executable)
    server.crash()
    row = CatalogTool.objects.filter(origin="convert_time")
    eventually(lambda: row.update(policy="allow", read_only=True))
    api.will(reply(call(row.get().name, source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo")))
    assert replay(tab.ask().id, "--tools-only").status == 0
    configure(str(tmp_path / "absent"))
    done = replay(tab.id, "--tools-only")
    assert (done.status, "server time is down" in done.text) == (2, True)
    row.update(read_only=False)
    assert "isn't read-only today" in replay(tab.id, "--tools-only").text


def test_a_damaged_input_is_an_error(api, tab, replay):
    api.will(reply(call("echo", value=1)))
    tab.ask()
    ToolCall.objects.update(input="{")
    done = replay(tab.id, "--tools-only")
    assert (done.status, "input is damaged" in done.text) == (2, True)


def test_a_call_gets_its_owners_secret_or_is_skipped(api, tab, owner, replay, change_tool):
    api.will(reply(call("echo", value=1)))
    tab.ask()
    change_tool("echo", secrets=("KEY",), function=lambda _, context: f"With {context.secret('KEY')}")
    assert "It would wait for a person: secret." in replay(tab.id, "--tools-only").text
    credentials.keep_secret(owner.user, "KEY", "zzsecret")
    assert "With [masked]" in replay(tab.id, "--tools-only").text
