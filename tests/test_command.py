"""The `tooltrail` command, as a process."""

import os
import socket
import stat
import subprocess
from pathlib import Path

import pytest
from django.core.management import call_command

from tests.support import fetch
from tests.support.replies import call, reply

MY_TOOLS = '''
from tools import tool

@tool
def shout(text: str) -> str:
    """Shout the text."""
    return text.upper()
'''


def test_the_data_is_private_even_in_an_open_folder(process):
    process.is_cold = True
    process.environment["DATABASE_URL"] = ""
    process.home.chmod(0o755)
    process.start().create_admin().tab().ask()
    files = [*process.home.glob("tooltrail.sqlite3*"), process.home / "secret-key"]
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}
    assert len(files) == 4
    assert fetch.get(f"{process.url}/healthz").status_code == 200
    assert fetch.get(process.link).status_code == 404


def test_a_second_server_on_the_same_data_is_refused(process):
    second = process.start().run("serve", "--port", "0")
    assert second.returncode == 1
    assert "Another Tooltrail server" in second.stderr


def test_the_version_is_our_own_and_heads_the_changelog(process):
    ours = process.run("--version").stdout.strip()
    assert Path("CHANGELOG.md").read_text().split("\n## ")[1].split()[0] == ours


def test_output_that_nobody_reads_leaves_no_traceback(process):
    reading, writing = os.pipe()
    os.close(reading)
    ended = process.run("tools", capture_output=False, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (ended.returncode, ended.stderr) == (1, "")


def test_a_port_in_use_is_an_error(process):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = process.run("--port", str(taken.getsockname()[1]))
    assert result.returncode == 1
    assert "Address already in use" in result.stderr


def test_a_file_of_tools_is_offered_with_no_other_change(api, process):
    process.is_cold = True
    (process.home / "my_tools.py").write_text(MY_TOOLS)
    (process.home / ".env").write_text(
        'export TOOLTRAIL_TOOLS = "my_tools.py" # mine\r\n', encoding="utf-8-sig"
    )
    del process.environment["TOOLTRAIL_TOOLS"]
    listing = process.run("tools", cwd=None).stdout
    assert '"description": "Shout the text."' in listing
    assert "get_weather (read-only" in listing
    api.will(reply(call("shout", "a", text="hi")))
    process.start().create_admin().tab().ask()
    assert api.results["a"]["content"] == "HI"


def test_the_working_folder_is_not_trusted(process, tmp_path_factory):
    folder = tmp_path_factory.mktemp("elsewhere")
    (folder / ".env").write_text("TOOLTRAIL_MAX_STEPS=nonsense")
    (folder / "tools.py").write_text("raise SystemExit(9)")
    assert process.run("tools", cwd=folder).returncode == 0


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"TOOLTRAIL_TOOLS": "bad.py"}, 'bad.py: Tool "shout": it needs a docstring'),
        ({"TOOLTRAIL_MAX_STEPS": "many"}, 'TOOLTRAIL_MAX_STEPS must be a whole number from 1 up, not "many"'),
        ({"DATABASE_URL": "mysql://db/x"}, "DATABASE_URL must look like"),
        ({"TOOLTRAIL_URL": "chat.example"}, "TOOLTRAIL_URL must look like"),
        ({"ANTHROPIC_API_KEY": "", "ANTHROPIC_PROFILE": "gone"}, "Config file not found"),
    ],
)
def test_a_bad_setting_stops_the_start_and_is_named(process, setting, message):
    (process.home / "bad.py").write_text(MY_TOOLS.replace('"""Shout the text."""', ""))
    process.environment.update(setting)
    result = process.run("--port", "0")
    assert result.returncode == 1
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_the_migrations_match_the_models(transactional_db, capsys):
    call_command("makemigrations", "--check", "--dry-run")
    assert "No changes" in capsys.readouterr().out
