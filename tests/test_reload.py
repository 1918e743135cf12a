"""`tooltrail serve --reload`."""

import json
import os
import signal

import psutil
import pytest

from chatapp.standalone.reloadable import servers_in
from tests.runs.test_tool_process import is_running
from tests.support.authors import write
from tests.support.replies import Gate, call, reply, text
from tests.support.tab import eventually

pytestmark = pytest.mark.slow

TOOLS = '''
import os, pathlib, time
from tools import tool

@tool(read_only=True)
def word() -> str:
    """Say the word, once there is one."""
    pathlib.Path(__file__).with_name("output.txt").write_text("Started")
    while "WORD" not in os.environ:
        time.sleep(0.05)
    return os.environ["WORD"]
'''


SAYS = '''
from helper import VALUE
from tools import tool

@tool(read_only=True)
def say() -> int:
    """Say the value."""
    return VALUE
'''


@pytest.fixture
def reloading(process):
    process.environment["TOOLTRAIL_TOOLS"] = str(process.home / "tools_of_mine/mine.py")
    process.reloads, process.folder = True, process.home / "tools_of_mine"
    process.says = lambda words, times=1: eventually(
        lambda: process.log.read_text().count(words) == times, 60
    )
    return process


def said(api, process):
    id_ = f"call{len(api.requests)}"
    api.will(reply(call("say", id_)))
    process.tab().ask()
    return api.results[id_]["content"]


def test_a_run_goes_on_with_the_new_settings_on_the_same_port(api, process):
    write(process.home, {"my_tools.py": TOOLS})
    process.environment["TOOLTRAIL_TOOLS"] = str(process.home / "my_tools.py")
    process.reloads = True
    api.will(reply(call("word", "a")))
    tab = process.start().create_admin().tab().send()
    eventually((process.home / "output.txt").exists)
    write(process.home, {".env": "WORD=new"})
    eventually(lambda: f"running at {process.url}/" in process.log.read_text(), 60)
    process.tab(tab.id).until("idle").has_calls(a="success")
    assert api.results["a"]["content"] == "new"
    assert process.log.read_text().count("Restarting") == 1
    assert "with 1 runs to hand over" in process.log.read_text()
    assert process.kill(signal.SIGTERM) == 0


def test_a_saved_tool_is_swapped_in_while_a_chat_streams_and_a_broken_one_is_not(api, reloading):
    folder = reloading.folder
    write(folder, {"mine.py": SAYS, "helper.py": "VALUE = 1"})
    reloading.start().create_admin()
    api.will(reply(text("Once", gate := Gate(), " and for all.")))
    streaming = reloading.tab().send().shows("Once")
    assert said(api, reloading) == "1"

    # An atomic save in the same second, of the same size.
    write(folder, {"data.db": "", "__pycache__/x.pyc": "", "helper.py~": "VALUE = 2"})
    os.utime(folder / "helper.py~", ns=(0, (folder / "helper.py").stat().st_mtime_ns ^ 1024))
    (folder / "helper.py~").replace(folder / "helper.py")
    reloading.says("helper.py changed. Loading the tools again.")
    reloading.says("The tools are loaded again")
    assert said(api, reloading) == "2"

    write(folder, {"helper.py": "VALUE = ("})
    reloading.says("so the old ones stay")
    assert ("SyntaxError" in reloading.log.read_text(), said(api, reloading)) == (True, "2")

    write(folder, {"helper.py": "VALUE = 3", "mine.py": SAYS.replace("Say the value", "Tell the value")})
    eventually(lambda: "The tools are loaded again" in reloading.log.read_text().rpartition("stay")[2], 60)
    assert (said(api, reloading), api.tools["say"]["description"]) == ("3", "Tell the value.")
    gate.open()
    assert streaming.until("idle").text == "HelloOnce and for all."
    assert "Restarting" not in reloading.log.read_text()


def test_a_failed_start_is_mended_by_a_new_module_or_an_edit(api, reloading):
    write(reloading.folder, {"mine.py": SAYS})
    reloading.launch()
    reloading.says("It starts again when")
    write(reloading.folder, {"helper.py": "VALUE = ("})
    reloading.says("It starts again when", times=2)
    assert "SyntaxError" in reloading.log.read_text()
    write(reloading.folder, {"helper.py": "VALUE = 1"})
    assert said(api, reloading.wait_until_ready().create_admin()) == "1"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_server_drains_and_ends_with_its_parent_and_so_does_a_tools_process_pool(reloading, number):
    pool = "from concurrent.futures import ProcessPoolExecutor\npool = ProcessPoolExecutor(1)\n"
    write(reloading.folder, {"mine.py": SAYS, "helper.py": pool + "VALUE = pool.submit(int).result()"})
    parent = psutil.Process(reloading.start().process.pid)
    family = [parent, *parent.children(recursive=True)]
    for each in family if number == signal.SIGINT else [parent]:  # Ctrl+C reaches them all.
        each.send_signal(number)
    eventually(lambda: not any(map(is_running, family)), 30)
    assert "Shutting down" in reloading.log.read_text()
    assert "Traceback" not in reloading.log.read_text()


def test_only_the_servers_in_an_mcp_config_count(tmp_path):
    def summary(**content):
        (tmp_path / ".claude.json").write_text(json.dumps(content))
        return servers_in(tmp_path / ".claude.json")

    first = summary(mcpServers={"a": {"command": "a"}})
    assert summary(mcpServers={"a": {"command": "a"}}, numStartups=2) == first
    assert summary(mcpServers={"a": {"command": "b"}}) != first
