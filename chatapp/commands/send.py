from argparse import ArgumentParser
from typing import Any

from django.core.exceptions import PermissionDenied
from django.core.management import CommandError

from chatapp import shortcuts
from chatapp.commands.base import DataCommand, printable, user_named
from chatapp.conf import config


class Command(DataCommand):
    help = "Send a message as a user, and print its conversation's address. The running server answers it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user", help="A user name.")
        parser.add_argument("text")
        parser.add_argument("--assistant", metavar="NAME", help="Instead of the default one.")

    def handle(self, *args: Any, user: str, text: str, assistant: str | None, **options: Any) -> None:
        try:
            conversation = shortcuts.send(user_named(user), text, assistant)
        except (PermissionDenied, shortcuts.Refused) as error:
            raise CommandError(printable(error)) from error
        self.stdout.write(config().origin + conversation.get_absolute_url())
