"""The tool process begins here. It is run by its path, and takes the server's `sys.path` first."""

import importlib
import json
import os
import signal
import socket
import sys

if __name__ == "__main__":
    # Ctrl+C and systemd signal the whole group, but the server decides when calls have had their time.
    # A handler, because the programs that a tool starts would inherit SIG_IGN.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: None)
    if hasattr(os, "register_at_fork"):  # So that a tool can `terminate()` its workers. Windows has no fork.
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    start = json.loads(os.environ.pop("TOOLTRAIL_TOOL_PROCESS"))
    server = socket.create_connection(("127.0.0.1", start["port"]))
    server.sendall(start["token"].encode())
    sys.path[:] = start["path"]
    importlib.import_module("tools.process.child").main(server, start["loader"])
