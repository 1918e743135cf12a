"""The reloader, around a program that starts faster than a server: it imports `mine`, and waits."""

import importlib
import os
import signal
import sys
import time


def serve():
    sys.path.append(os.curdir)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(print("drained", flush=True)))
    print("serving", importlib.import_module("mine").VALUE, flush=True)
    while True:
        time.sleep(0.02)


if __name__ == "__main__":
    from chatapp.server.reloader import Reloader

    sys.exit(Reloader(serve).run())
