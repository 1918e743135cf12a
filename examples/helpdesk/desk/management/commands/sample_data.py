import os
import secrets
from typing import Any

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, Permission
from django.core.management import BaseCommand
from django.db import transaction

from chatapp.models import Assistant
from desk.models import Order, Ticket, User

PROMPT = (
    "You help the staff of a pump shop's help desk. "
    "Read the ticket and its order, and search the handbook, before you act. Be brief."
)
STARTERS = "Sum up this ticket.\nRefund what arrived broken, and close the ticket."


class Command(BaseCommand):
    help = "Fill an empty database with made-up records, and print the accounts with a new password."

    @transaction.atomic
    def handle(self, *args: Any, **options: Any) -> None:
        if not User.objects.exists():
            _fill()
        password = secrets.token_urlsafe(9)
        User.objects.filter(email__endswith="@example.com").update(password=make_password(password))
        self.stdout.write("Sign in as support@example.com, trainee@example.com, admin@example.com,")
        self.stdout.write(
            f"finance@example.com or customer@example.com. Their password is now: {password}\n\n"
        )


def _fill() -> None:
    readers = _group("Help desk", "use_chat", "view_ticket", "view_order")
    agents = _group("Agents", "change_ticket", "refund_order")
    User.objects.create(email="admin@example.com", is_staff=True, is_superuser=True)
    User.objects.create(email="support@example.com", is_staff=True).groups.add(readers, agents)
    User.objects.create(email="trainee@example.com", is_staff=True).groups.add(readers)
    User.objects.create(email="finance@example.com").groups.add(_group("Finance", "view_ticket"))
    customer = User.objects.create(email="customer@example.com")
    pump = Order.objects.create(pk=1042, customer=customer, items="Pump, 900.00\nFitting, 350.00", total=1250)
    hose = Order.objects.create(pk=1043, customer=customer, items="Hose, 20 m, 48.00", total=48)
    Ticket.objects.create(pk=311, order=pump, subject="Pump arrived broken", text="Its housing is cracked.")
    Ticket.objects.create(pk=312, order=hose, subject="Where is my hose?", text="It was due on Monday.")
    has_key = bool(os.environ.get("ANTHROPIC_API_KEY"))
    Assistant.objects.create(
        name="Support", system=PROMPT, starters=STARTERS, is_default=True, offers_demos=not has_key
    )


def _group(name: str, *codenames: str) -> Group:
    group = Group.objects.create(name=name)
    group.permissions.set(Permission.objects.filter(codename__in=codenames))
    return group
