"""Running `tooltrail` in a real process that is forked from one which has imported the libraries already.

That takes a third of the time of a cold start. Tooltrail's own modules and settings still load afresh.
"""

import multiprocessing
import os
import subprocess
import sys

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.support.preloaded"])
_PATH = list(sys.path)  # Before tests load tools, which adds their folders.


def _main(arguments, environment, folder, stdout, stderr, path):
    sys.path[:] = path
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    for descriptor, path in (1, stdout), (2, stderr):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    sys.argv = ["tooltrail", *arguments]
    from django.contrib.auth.hashers import PBKDF2PasswordHasher

    from chatapp.cli import main

    PBKDF2PasswordHasher.iterations = 1000  # The real number takes 0.4 s at each sign-in.

    main()


class Forked:
    """As much of subprocess.Popen as the tests use. Output is added to the files named."""

    def __init__(self, arguments, environment, folder, stdout, stderr):
        given = [str(each) for each in arguments], environment, folder, stdout, stderr, _PATH
        self._process = _context.Process(target=_main, args=given, daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def wait(self, timeout):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("tooltrail", timeout)
        return self.poll()
