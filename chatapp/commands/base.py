"""What our commands share."""

import sys
from typing import Any

from django.contrib.auth import get_user_model
from django.core.management import BaseCommand, CommandError, call_command

from chatapp import usernames
from chatapp.conf import is_standalone
from chatapp.models.storage import NotStored
from chatapp.users import User


def migrate() -> None:
    call_command("migrate", verbosity=0, interactive=False)


def printable(value: object) -> str:
    """Text from a file or a user, without the control characters that a terminal would obey."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(value))


def user_named(name: str) -> User:
    """In any case, as on the login page."""
    model = get_user_model()
    stored = usernames.stored_spelling(printable(name))
    user = model._default_manager.filter(**{model.USERNAME_FIELD: stored}).first()
    if user is None:
        raise CommandError(f'There is no user named "{printable(name)}".')
    return user


class DataCommand(BaseCommand):
    """It writes UTF-8 whatever the locale."""

    def run_from_argv(self, argv: list[str]) -> None:
        stdout: Any = sys.stdout
        stdout.reconfigure(encoding="utf-8")
        if is_standalone():  # A site decides for itself when to migrate.
            migrate()
        try:
            super().run_from_argv(argv)
        except NotStored as error:
            sys.exit(f"A file can't be stored: {error.strerror}")
