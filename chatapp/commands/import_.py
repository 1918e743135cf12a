from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from chatapp.commands.base import DataCommand, printable, user_named
from chatapp.exchange.bundle import Unreadable
from chatapp.exchange.importing import import_file


class Command(DataCommand):
    help = (
        "Import a Tooltrail or claude.ai export, a Claude Code transcript, a Strands session, "
        "or a log of Messages or Converse requests. Prints each new conversation's id."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--user", required=True, help="The name of the user who will own it.")

    def handle(self, *args: Any, file: Path, user: str, **options: Any) -> None:
        owner = user_named(user)
        try:
            with file.open("rb") as opened:
                bundles = import_file(opened, owner)
        except (OSError, Unreadable) as error:
            raise CommandError(f"Nothing was imported from {file}. {printable(error)}") from error
        for bundle in bundles:
            self.stdout.write(str(bundle.conversation.pk))
            for repair in bundle.repairs:
                self.stderr.write(printable(repair), self.style.WARNING)
