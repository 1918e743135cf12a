"""The reloader, around a program that starts faster than a server: it imports `mine`, and waits."""

import importlib
import os
import signal
import sys
import time


def drain(*_):
    os.write(1, b"drained\n")
    sys.exit()


def serve():
    sys.path.append(os.curdir)
    signal.signal(signal.SIGTERM, drain)
    mine = importlib.import_module("mine")
    os.write(1, f"serving {mine.VALUE}\n".encode())
    while True:
        time.sleep(0.02)


if __name__ == "__main__":
    from chatapp.server.reloader import Reloader

    sys.exit(Reloader(serve).run())
