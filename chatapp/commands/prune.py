from argparse import ArgumentParser
from datetime import timedelta
from typing import Any

from django.core.management import CommandError
from django.utils import timezone

from chatapp.commands.base import DataCommand
from chatapp.conversations import deletion
from chatapp.db.batches import short_transaction
from chatapp.files import cleanup
from chatapp.models import Conversation, Run


class Command(DataCommand):
    help = "Delete the conversations that have had no message for some days, and keep only their figures."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--older-than", type=int, required=True, metavar="DAYS")
        parser.add_argument("--dry-run", action="store_true", help="List them, and delete nothing.")

    def handle(self, *args: Any, older_than: int, dry_run: bool, **options: Any) -> None:
        if not 0 <= older_than <= 100_000:
            raise CommandError("--older-than must be from 0 to 100000 days.")
        cutoff = timezone.now() - timedelta(days=older_than)
        old = Conversation.objects.filter(updated_at__lt=cutoff).exclude(imported_at__gte=cutoff)
        old = old.exclude(runs__state__in=Run.UNFINISHED)
        found = list(old.order_by("updated_at").values_list("pk", "updated_at"))
        for pk, updated_at in found:
            self.stdout.write(f"{pk} {updated_at:%Y-%m-%d}")
            if not dry_run:
                with short_transaction():
                    if old.filter(pk=pk).exists():  # It may have got a message meanwhile.
                        deletion.hide(pk)
        if not dry_run:
            cleanup.sweep()
            deletion.sweep()
        self.stdout.write(f"{'Would delete' if dry_run else 'Deleted'} {len(found)} conversations.")
