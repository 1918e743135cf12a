from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User
from django.core.management import CommandError

from chatapp import usernames
from chatapp.management.base import DataCommand, printable
from chatapp.models import ApiToken


class Command(DataCommand):
    help = "Make an API token for a user, and print it. It can't be shown again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user", help="A user name.")
        parser.add_argument("--name", default="", help="What it is for, as shown under Account.")

    def handle(self, *args: Any, user: str, name: str, **options: Any) -> None:
        found = User.objects.filter(username=usernames.stored_spelling(printable(user))).first()
        if found is None:
            raise CommandError(f"There is no user named {printable(user)}.")
        if not found.is_active:
            raise CommandError(f"{found} is deactivated, so a token wouldn't work.")
        if len(name := printable(name)) > 100:
            raise CommandError("--name can have 100 characters at most.")
        self.stdout.write(ApiToken.issue(found, name))
