"""What Claude can do at the help desk. Each tool is offered only to staff who may do the same by hand."""

from datetime import timedelta
from decimal import Decimal

from django.db import transaction

from desk.models import Order, Ticket
from tools import Ask, Table, ToolContext, tool


def _open_ticket(context: ToolContext) -> Ticket:
    if not isinstance(context.about, Ticket):
        raise ValueError("No ticket is open. The user must ask from a ticket's page.")
    return context.about


@tool(read_only=True, permission="desk.view_ticket")
def read_ticket(context: ToolContext) -> dict[str, object]:
    """Read the ticket that the user has open: what the customer wrote, and the number of their order."""
    ticket = _open_ticket(context)
    return {
        "subject": ticket.subject,
        "text": ticket.text,
        "order": ticket.order.pk,
        "is_open": ticket.is_open,
    }


@tool(read_only=True, permission="desk.view_ticket")
def list_open_tickets() -> Table:
    """List all open tickets. The user sees the table, so don't repeat it."""
    return Table(Ticket.objects.filter(is_open=True).values("id", "subject", "order"), title="Open tickets")


@tool(read_only=True, permission="desk.view_order")
def look_up_order(order: int) -> dict[str, object]:
    """Look up an order by its number: its items, its total in euros, and how much has been refunded."""
    return dict(Order.objects.values("items", "total", "refunded").get(pk=order))


def who_approves(order: int, amount: Decimal) -> bool | Ask:
    found = Order.objects.get(pk=order)
    summary = f"Refund €{amount:,.2f} on order {order}, which came to €{found.total:,.2f}"
    if amount <= 20:
        return False
    if amount <= 100:
        return Ask(summary=summary)
    return Ask(group="Finance", summary=summary, expires=timedelta(days=2))


@tool(needs_approval=who_approves, permission="desk.refund_order")
def refund(order: int, amount: Decimal) -> str:
    """Refund a part of an order, or all of it. The amount is in euros."""
    with transaction.atomic():
        found = Order.objects.select_for_update().get(pk=order)
        left = found.total - found.refunded
        if not 0 < amount <= left or amount != round(amount, 2):
            raise ValueError(f"The amount must be from 0.01 to {left}, in whole cents.")
        found.refunded += amount
        found.save()
    return f"Refunded. {left - amount} is left."


@tool(permission="desk.change_ticket")
def close_ticket(resolution: str, context: ToolContext) -> str:
    """Close the ticket that the user has open, with a sentence on how it was resolved."""
    ticket = _open_ticket(context)
    ticket.is_open = False
    ticket.resolution = f"{resolution} ({context.user})"
    ticket.save(update_fields=["is_open", "resolution"])
    return "Closed."
