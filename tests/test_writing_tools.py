"""The examples of docs/writing-tools.md. tests/test_own_apps.py has more on the Django ones."""

import asyncio
import os
import subprocess
import sys

import pytest

from tests.support import services
from tests.support.authors import FILES, PAGE, write
from tests.support.replies import call, reply
from tests.support.servers import missing
from tools import ToolContext
from tools.execution import Executor
from tools.hosting import Host
from tools.python.loading import load_tools

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(tmp_path):
    write(tmp_path, FILES)
    return tmp_path


def at_once(executor, tool, count, **given):
    async def calls():
        return await asyncio.gather(*(executor.run(tool, given, ToolContext()) for _ in range(count)))

    return [outcome.text for outcome in asyncio.run(calls())]


def test_each_example_names_its_file():
    assert PAGE.count("```python") == PAGE.count("```python\n# ")


def test_tools_are_tested_with_no_django_and_no_data_folder(folder):
    (folder / "conftest.py").write_text("import sys\nsys.modules['django'] = sys.modules['chatapp'] = None")
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-q"]
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert "2 passed" in result.stdout


def test_parallel_calls_share_one_sqlite_connection(folder):
    counts = at_once(
        Executor(30, Host(1000).run), load_tools(["notes.py"], folder)["add_note"], 32, text="Hi"
    )
    assert sorted(map(int, counts)) == list(range(1, 33))


def test_parallel_calls_share_one_pool(folder, monkeypatch, request):
    if not services.find("initdb"):
        missing("PostgreSQL's server is not installed.")
    if not (server := services.suite_database):
        request.addfinalizer((server := services.PostgreSQL()).close)
    monkeypatch.setenv("WAREHOUSE_URL", server.new_database())
    monkeypatch.syspath_prepend(folder)
    tool = load_tools(["warehouse"], folder)["warehouse_size"]
    with sys.modules.pop("warehouse").pool as pool:
        assert {size[-1] for size in at_once(Executor(30, Host(1000).run), tool, 32)} == {"B"}
        assert pool.get_stats()["connections_num"] <= 4


def test_parallel_calls_share_one_async_client(folder, monkeypatch, api):
    monkeypatch.setenv("STATUS_URL", api.url)
    monkeypatch.syspath_prepend(folder)
    tool = load_tools(["status"], folder)["service_status"]
    del sys.modules["status"]
    assert at_once(Executor(30, Host(1000).run), tool, 8, path="/nowhere") == ["404"] * 8


def test_tools_use_the_authors_app_in_its_own_database(api, process, folder):
    process.environment |= {"TOOLTRAIL_TOOLS": "shop.tools"}
    (folder / ".env").write_text("DJANGO_SETTINGS_MODULE=mysite.tooltrail_settings")
    for command in "makemigrations shop", "migrate shop --database shop":
        assert process.run(*command.split()).returncode == 0
    sales = [call("sell", f"sale{number}", name="Tea") for number in range(16)]
    api.will(reply(*sales), reply(call("count_products", "count")))
    process.start().create_admin().tab().ask()
    assert sorted(int(api.results[f"sale{number}"]["content"]) for number in range(16)) == list(range(1, 17))
    assert api.results["count"]["content"] == "1"
