"""What our commands share."""

import sys
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import BaseCommand, CommandError, call_command

from chatapp import usernames
from chatapp.models.storage import NotStored


def migrate() -> None:
    call_command("migrate", verbosity=0, interactive=False)


def printable(value: object) -> str:
    """Text from a file or a user, without the control characters that a terminal would obey."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(value))


def user_named(name: str) -> User:
    """In any case, as on the login page."""
    user = User.objects.filter(username=usernames.stored_spelling(printable(name))).first()
    if user is None:
        raise CommandError(f'There is no user named "{printable(name)}".')
    return user


class DataCommand(BaseCommand):
    """Works on a database that is up to date, and writes UTF-8 whatever the locale."""

    def run_from_argv(self, argv: list[str]) -> None:
        stdout: Any = sys.stdout
        stdout.reconfigure(encoding="utf-8")
        migrate()
        try:
            super().run_from_argv(argv)
        except NotStored as error:
            sys.exit(f"A file can't be stored in {settings.MEDIA_ROOT}: {error.strerror}")
