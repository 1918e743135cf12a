from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from chatapp.commands.base import DataCommand, printable, user_named
from chatapp.models import ApiToken
from chatapp.users import may_chat


class Command(DataCommand):
    help = "Make an API token for a user, and print it. It can't be shown again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user", help="A user name.")
        parser.add_argument("--name", default="", help="What it is for, as shown under Account.")

    def handle(self, *args: Any, user: str, name: str, **options: Any) -> None:
        found = user_named(user)
        if not found.is_active:
            raise CommandError(f"{found} is deactivated, so a token wouldn't work.")
        if not may_chat(found):
            raise CommandError(f'{found} lacks the permission "chatapp.use_chat", so a token wouldn\'t work.')
        name = printable(name)
        if len(name) > 100:
            raise CommandError("--name can have 100 characters at most.")
        self.stdout.write(ApiToken.issue(found, name))
