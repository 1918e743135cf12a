from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from chatapp.commands.base import DataCommand
from chatapp.standalone import backups


class Command(DataCommand):
    help = "Write the database and the files to a new zip file. The server may be running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        try:
            file.touch(mode=0o600, exist_ok=False)
        except OSError as error:
            raise CommandError(f"{file} can't be created: {error.strerror}.") from error
        try:
            left_out = backups.write(file)
        except BaseException:
            file.unlink()  # Half a backup must not pass for a whole one.
            raise
        self.stdout.write(f"Wrote {file}.")
        if left_out:
            self.stderr.write(f"It doesn't hold {', '.join(left_out)}.", self.style.WARNING)
