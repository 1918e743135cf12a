"""SIGKILL between a migration's changes and its record."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support import START_PATIENCE

KILLED = """
import os, signal
from django.db.migrations.recorder import MigrationRecorder
from chatapp.cli import main

record = MigrationRecorder.record_applied

def record_or_die(self, app, name):
    if name == "0019_credentials":
        os.kill(os.getpid(), signal.SIGKILL)
    record(self, app, name)

MigrationRecorder.record_applied = record_or_die
main()
"""


def dump(process):
    with closing(sqlite3.connect(process.home / "tooltrail.sqlite3")) as database:
        return list(database.iterdump())


@pytest.mark.skipif(sys.platform == "win32", reason="It has no SIGKILL.")
def test_a_killed_upgrade_is_undone_and_the_next_one_works(process):
    assert process.run("migrate", "chatapp", "0017").returncode == 0
    before = dump(process)
    command = [sys.executable, "-c", KILLED, "migrate"]
    killed = subprocess.run(command, env=process.environment, capture_output=True, timeout=START_PATIENCE)
    assert killed.returncode == -signal.SIGKILL
    if "DATABASE_URL" not in process.environment:
        assert dump(process) == before
    again = process.run("migrate")
    assert again.returncode == 0, again.stderr
    assert "0019_credentials... OK" in again.stdout
