"""Calling a function in a new Python process, with a timeout.

It is for native code that can crash or hang, and for work so long that it would slow the server's other
threads. The arguments and the result travel as pickles. This module is also the child's main program.
"""

import contextlib
import logging
import math
import os
import pickle
import pkgutil
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

import psutil

logger = logging.getLogger(__name__)

_PACKAGES = Path(__file__).parents[2]


class Failed(Exception):
    """The child gave no result: the function raised an error, or the process crashed."""


class TimedOut(Failed):
    """The child was killed."""


def call(
    function: str,
    *arguments: object,
    timeout: float,
    max_memory: int | None = None,
    max_cpu: int | None = None,
    nice: bool = True,
) -> Any:
    """`function` is "module:name", so that the server needn't import it. Raises Failed.

    `max_memory` is in bytes, and `max_cpu` in seconds on the processor. A `nice` child gives way to the
    server when both want that, so on a busy machine it needs a `timeout` of many times its work.
    """
    job = (os.getpid(), timeout, max_memory, max_cpu, nice, function, arguments)
    try:
        child = subprocess.run(
            [sys.executable, "-m", __name__],
            input=pickle.dumps(job),
            capture_output=True,
            cwd=_PACKAGES,
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        logger.warning("%s was stopped after %g s", function, timeout)
        raise TimedOut(f"{function} took over {timeout:g} s") from None
    printed = child.stderr[-2000:].decode(errors="replace")
    if child.returncode:
        logger.warning("%s ended with status %d, and printed %r", function, child.returncode, printed)
        raise Failed(f"{function} ended with status {child.returncode}")
    if printed:
        logger.info("%s printed %r", function, printed)
    return pickle.loads(child.stdout)


def _main() -> None:
    server_pid, timeout, max_memory, max_cpu, nice, function, arguments = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_after, args=[server_pid], daemon=True).start()
    if sys.platform != "win32":
        import resource

        # Native code can keep that thread from running, so the kernel ends a child whose server has died.
        signal.alarm(math.ceil(timeout) + 1)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if max_cpu:
            resource.setrlimit(resource.RLIMIT_CPU, (max_cpu, max_cpu))
        if max_memory:
            # macOS refuses it, and so does a lower hard limit.
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_AS, (max_memory, max_memory))
        if nice:
            os.nice(10)
    with os.fdopen(os.dup(1), "wb") as to_server:
        os.dup2(2, 1)  # What Python or native code prints must not get into the pickle.
        pickle.dump(pkgutil.resolve_name(function)(*arguments), to_server)


def _exit_after(server_pid: int) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        psutil.Process(server_pid).wait()
    os._exit(1)


if __name__ == "__main__":
    _main()
