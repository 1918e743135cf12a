"""What our commands share."""

import sys
from typing import Any

import filelock
from django.conf import settings
from django.core.management import BaseCommand, call_command


def migrate() -> None:
    with filelock.FileLock(settings.TOOLTRAIL_HOME / "migrate.lock", mode=0o600):
        call_command("migrate", verbosity=0, interactive=False)


def printable(value: object) -> str:
    """Text from a file or a user, without the control characters that a terminal would obey."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(value))


class DataCommand(BaseCommand):
    """Works on a database that is up to date, and writes UTF-8 whatever the locale."""

    def run_from_argv(self, argv: list[str]) -> None:
        stdout: Any = sys.stdout
        stdout.reconfigure(encoding="utf-8")
        migrate()
        super().run_from_argv(argv)
