from argparse import REMAINDER, ArgumentParser
from importlib import import_module
from typing import Any

from django.core.management import BaseCommand, call_command

from chatapp.errors import statuses_of_replay

_MODULES = {name: name for name in ("export", "prune", "replay", "send", "token", "tools")} | {
    "import": "import_"
}


class Command(BaseCommand):
    help = "Tooltrail's commands. Give one --help to see what it does."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", choices=sorted(_MODULES))
        parser.add_argument("arguments", nargs=REMAINDER)

    def run_from_argv(self, argv: list[str]) -> None:
        """The subcommand parses its own arguments, so that its help and its errors are the usual ones."""
        name = argv[2] if len(argv) > 2 else ""
        own = [f"{argv[0]} {argv[1]}", *argv[2:]]
        if name == "replay":
            with statuses_of_replay():
                _subcommand(name).run_from_argv(own)
        elif name in _MODULES:
            _subcommand(name).run_from_argv(own)
        else:
            super().run_from_argv(argv)

    def handle(self, *args: Any, name: str, arguments: list[str], **options: Any) -> None:
        """For `call_command`."""
        call_command(
            _subcommand(name), *arguments, stdout=options.get("stdout"), stderr=options.get("stderr")
        )


def _subcommand(name: str) -> BaseCommand:
    command: BaseCommand = import_module(f"chatapp.commands.{_MODULES[name]}").Command()
    return command
