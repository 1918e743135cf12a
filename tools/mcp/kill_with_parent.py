"""Run a command, and kill it and its children when our parent dies, even by SIGKILL.

A server should exit when its input closes, but not all do. The MCP SDK starts this script as the
leader of a new process group.

`tools/process/guard.py` can't do this job: it needs a process id, which the SDK keeps to itself.
"""

import contextlib
import os
import signal
import subprocess
import sys


def run(parent: int, command: list[str]) -> str:
    """Returns how the command ended, if it ended badly."""
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        return f"It can't be started: {error}"
    while os.getppid() == parent and server.returncode is None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            server.wait(timeout=0.5)
    status = server.returncode
    if not status:
        return ""
    if status > 0:
        return f"Exit status {status}"
    return f"Ended by signal {-status}"


if __name__ == "__main__":
    try:
        if ending := run(int(sys.argv[1]), sys.argv[2:]):
            print(f"\n{ending}", file=sys.stderr, flush=True)
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)
