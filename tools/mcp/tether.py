"""Run a command, and kill it and its children when our parent dies, even by SIGKILL.

A server should exit when its input closes, but not all do. The MCP SDK starts this script as the
leader of a new process group.
"""

import os
import signal
import subprocess
import sys

if __name__ == "__main__":
    parent = int(sys.argv[1])
    server = subprocess.Popen(sys.argv[2:])
    while os.getppid() == parent:
        try:
            server.wait(timeout=0.5)
            break
        except subprocess.TimeoutExpired:
            pass
    os.killpg(os.getpid(), signal.SIGKILL)
