"""Kill a tool process, and what it has started, once this one's input closes. It is run by its path.

The server holds the other end, so that happens even after SIGKILL. The tool process can't watch for it
itself: a tool that holds the interpreter lock lets no other thread run.

`tools/mcp/kill_with_parent.py` can't do this job: it needs a process group of its own, which Windows lacks,
and in which a tool's `breakpoint()` couldn't read the terminal.
"""

import contextlib
import signal
import sys

import psutil

EXIT_SECONDS = 1  # A process that isn't frozen exits by itself, which runs its tools' `atexit` functions.


def kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_IGN)
    with contextlib.suppress(psutil.NoSuchProcess):
        guarded = psutil.Process(int(sys.argv[1]))
        sys.stdin.buffer.read()
        family = [guarded, *guarded.children(recursive=True)]
        kill(psutil.wait_procs(family, timeout=EXIT_SECONDS)[1])
