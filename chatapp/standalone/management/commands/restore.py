from argparse import ArgumentParser
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from django.core.management import BaseCommand, CommandError

from chatapp.commands.base import migrate
from chatapp.standalone import backups


class Command(BaseCommand):
    help = "Restore a backup into a database that has no users, on SQLite or PostgreSQL."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        try:
            backups.restore(file)
        except (OSError, BadZipFile, backups.CantRestore) as error:
            raise CommandError(f"{file} was not restored: {error}") from error
        migrate()
        backups.stop_restored_runs()
        self.stdout.write(f"Restored {file}.")
        self.stdout.write(
            "Users, passwords, API tokens and share links are as they were at the backup. "
            "Revoke again whatever was revoked since."
        )
