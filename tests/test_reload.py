"""`tooltrail serve --reload`."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys

import psutil
import pytest

from chatapp.management.reloading import watch_configured_files
from chatapp.server.watching import Watcher
from tests.support.authors import write
from tests.support.replies import call, reply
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


def is_running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


@pytest.fixture
def start(tmp_path):
    """The reloader around tests/support/reloaded.py."""
    log, started = tmp_path / "log", []

    def start(files):
        write(tmp_path, files)
        with log.open("w") as output:
            command = [sys.executable, "-m", "tests.support.reloaded"]
            options = {"stdout": output, "stderr": output, "start_new_session": True}
            started.append(parent := subprocess.Popen(command, cwd=tmp_path, **options))
        parent.log = log.read_text
        parent.says = lambda text, times=1: eventually(lambda: log.read_text().count(text) == times)
        return parent

    yield start
    for parent in started:
        parent.terminate()
        parent.wait(30)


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


def test_a_failed_start_is_mended_by_an_edit_or_a_new_module(start, tmp_path):
    parent = start({"mine.py": "from helper import VALUE"})
    parent.says("It starts again when")
    write(tmp_path, {"helper.py": "VALUE = ("})
    parent.says("It starts again when", times=2)
    assert "SyntaxError" in parent.log()
    write(tmp_path, {"helper.py": "VALUE = 1"})
    parent.says("serving 1")


def test_an_atomic_save_in_the_same_second_counts_and_other_files_dont(start, tmp_path):
    parent = start({"mine.py": "VALUE = 1"})
    parent.says("serving 1")
    write(tmp_path, {"data.db": "", "unused.py": "", "__pycache__/x.pyc": "", "mine.py~": "VALUE = 2"})
    os.utime(tmp_path / "mine.py~", ns=(0, (tmp_path / "mine.py").stat().st_mtime_ns ^ 1024))
    (tmp_path / "mine.py~").replace(tmp_path / "mine.py")
    parent.says("serving 2")
    assert (parent.log().count("changed"), parent.log().count("mine.py changed")) == (1, 1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_server_drains_and_ends_with_its_parent(start, number):
    parent = start({"mine.py": "VALUE = 1"})
    parent.says("serving 1")
    family = [psutil.Process(parent.pid), *psutil.Process(parent.pid).children(recursive=True)]
    (os.killpg if number == signal.SIGINT else os.kill)(parent.pid, number)  # Ctrl+C reaches the group.
    eventually(lambda: not any(map(is_running, family)))
    assert parent.log() == "serving 1\ndrained\n"


def test_a_tools_process_pool_is_not_left_behind(start):
    pool = "from concurrent.futures import ProcessPoolExecutor\npool = ProcessPoolExecutor(1)\n"
    parent = start({"mine.py": pool + "import os\nVALUE = pool.submit(os.getpid).result()"})
    worker = psutil.Process(int(eventually(lambda: re.search(r"serving (\d+)\n", parent.log()))[1]))
    parent.kill()
    eventually(lambda: not is_running(worker))


def test_only_the_servers_in_an_mcp_config_count(settings, tmp_path):
    def changes_with(**content):
        settings.TOOLTRAIL_MCP_CONFIG.write_text(json.dumps(content))
        return [file.path for file in files if file.has_changed()]

    settings.TOOLTRAIL_MCP_CONFIG, files = tmp_path / ".claude.json", []
    watch_configured_files(Watcher(files.append))
    assert changes_with(mcpServers={"a": {"command": "a"}})
    assert not changes_with(mcpServers={"a": {"command": "a"}}, numStartups=2)
    assert changes_with(mcpServers={"a": {"command": "b"}})
