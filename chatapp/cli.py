"""The `tooltrail` command, and `manage.py`."""

import argparse
import os
import sys
from importlib.metadata import version

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, handle_default_options

from chatapp import environment
from chatapp.errors import statuses_of_replay


def main() -> None:
    """Like `manage.py`, but it serves when no command is named."""
    if len(sys.argv) == 1 or sys.argv[1].startswith(("--host", "--port", "--reload", "--settings")):
        sys.argv.insert(1, "serve")
    manage()


def manage() -> None:
    if sys.argv[1:2] == ["serve"] and "--reload" in sys.argv:
        from chatapp.standalone.reloader import Reloader

        sys.exit(Reloader(_run_command).run())
    if sys.argv[1:] in (["--version"], ["version"]):  # Django would give its own.
        print(version("tooltrail"))
    elif sys.argv[1:2] == ["replay"]:
        with statuses_of_replay():
            _run_command()
    else:
        _run_command()


def _run_command() -> None:
    try:
        _load_settings()  # Django would report a bad setting as an unknown command.
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    if sys.argv[1:2] == ["serve"]:
        from chatapp.toolbox import tool_process

        tool_process.first()
    try:
        execute_from_command_line(sys.argv)
        sys.stdout.flush()
    except BrokenPipeError:  # Whoever read our output has left, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it again at the exit.
        sys.exit(1)


def _load_settings() -> None:
    """Raises ImproperlyConfigured."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--settings")
    parser.add_argument("--pythonpath")
    handle_default_options(parser.parse_known_args()[0])
    if not environment.text("DJANGO_SETTINGS_MODULE"):
        environment.open_home()  # A .env file may name the module.
    module = environment.text("DJANGO_SETTINGS_MODULE", "chatapp.settings")
    os.environ["DJANGO_SETTINGS_MODULE"] = module
    if module == "chatapp.settings":
        settings.INSTALLED_APPS  # noqa: B018
    else:
        from chatapp.standalone import own_settings

        own_settings.load()
