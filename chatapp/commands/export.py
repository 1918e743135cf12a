from argparse import ArgumentParser
from typing import Any
from uuid import UUID

from django.core.management import CommandError

from chatapp.commands.base import DataCommand
from chatapp.exchange import exporting
from chatapp.models import Conversation
from chatapp.render.viewer import ADMIN


class Command(DataCommand):
    help = "Write a conversation to standard output."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("id", type=UUID, help="As in the conversation's address.")
        parser.add_argument("--format", choices=exporting.FORMATS, default="tooltrail")

    def handle(self, *args: Any, id: UUID, format: str, **options: Any) -> None:
        conversation = Conversation.objects.filter(pk=id).first()
        if conversation is None:
            raise CommandError(f"There is no conversation with the id {id}.")
        self.stdout.write(exporting.export(conversation, format, ADMIN))
