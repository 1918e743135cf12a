import os
import subprocess
import sys

import psutil
import pytest

from chatapp.files import child_process
from tests.support.tab import eventually


def test_the_result_comes_from_another_process_whatever_that_prints():
    code = "print('noise') or __import__('os').getpid()"
    assert child_process.call("builtins:eval", code, timeout=60) > 0
    assert child_process.call("os:write", 1, b"native noise", timeout=60) == 12
    assert child_process.call("os:getppid", timeout=60) == os.getpid()


def test_an_error_is_logged_with_its_cause(caplog):
    with pytest.raises(child_process.Failed, match="status 1"):
        child_process.call("builtins:int", "seven", timeout=60)
    assert "invalid literal" in caplog.text


def test_a_child_is_killed_at_its_timeout():
    with pytest.raises(child_process.TimedOut):
        child_process.call("time:sleep", 600, timeout=0.05)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the limit")
def test_a_child_cannot_take_more_memory_than_it_is_given(caplog):
    with pytest.raises(child_process.Failed):
        child_process.call("builtins:exec", "bytes(2**30)", timeout=60, max_memory=2**29)
    assert "MemoryError" in caplog.text


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit")
def test_only_a_childs_own_work_counts_as_processor_time():
    child_process.call("time:sleep", 1.5, timeout=60, max_cpu=1)
    with pytest.raises(child_process.Failed, match="ended with status"):
        child_process.call("builtins:exec", "while True: pass", timeout=60, max_cpu=1, nice=False)


@pytest.mark.slow
def test_a_child_ends_with_a_server_that_is_killed(tmp_path):
    started = tmp_path / "started"
    work = f"import time; open({str(started)!r}, 'w').close(); time.sleep(600)"
    code = f"from chatapp.files.child_process import call; call('builtins:exec', {work!r}, timeout=600)"
    with subprocess.Popen([sys.executable, "-c", code]) as server:
        try:
            eventually(started.exists, 60)
            (child,) = psutil.Process(server.pid).children()
        finally:
            server.kill()

    def has_ended():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(has_ended, 60)
