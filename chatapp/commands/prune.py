from argparse import ArgumentParser
from datetime import datetime, timedelta
from typing import Any

from django.core.management import CommandError
from django.utils import timezone

from chatapp.commands.base import DataCommand
from chatapp.conversations import deletion
from chatapp.db.batches import batches, short_transaction
from chatapp.files import cleanup
from chatapp.models import Conversation, Decision, Run, ToolCall


class Command(DataCommand):
    help = "Delete the conversations that have had no message for some days, and keep only their figures."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--older-than", type=int, metavar="DAYS")
        parser.add_argument(
            "--decisions-older-than", type=int, metavar="DAYS", help="Delete such records of approvals too."
        )
        parser.add_argument("--dry-run", action="store_true", help="List them, and delete nothing.")

    def handle(self, *args: Any, dry_run: bool, **options: Any) -> None:
        conversations = _cutoff("--older-than", options["older_than"])
        decisions = _cutoff("--decisions-older-than", options["decisions_older_than"])
        if not (conversations or decisions):
            raise CommandError("Give --older-than, --decisions-older-than or both.")
        if conversations:
            self.prune_conversations(conversations, dry_run)
        if decisions:
            self.prune_decisions(decisions, dry_run)

    def prune_decisions(self, cutoff: datetime, dry_run: bool) -> None:
        old = Decision.objects.filter(decided_at__lt=cutoff).exclude(call__state__in=ToolCall.UNFINISHED)
        found = list(old.values_list("pk", flat=True))
        if not dry_run:
            for batch in batches(found):
                with short_transaction():
                    Decision.objects.filter(pk__in=batch).delete()
        self.stdout.write(f"{'Would delete' if dry_run else 'Deleted'} {len(found)} decisions.")

    def prune_conversations(self, cutoff: datetime, dry_run: bool) -> None:
        old = Conversation.objects.filter(parent=None, updated_at__lt=cutoff).exclude(imported_at__gte=cutoff)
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


def _cutoff(option: str, days: int | None) -> datetime | None:
    if days is None:
        return None
    if not 0 <= days <= 100_000:
        raise CommandError(f"{option} must be from 0 to 100000 days.")
    return timezone.now() - timedelta(days=days)
