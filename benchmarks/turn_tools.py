"""The three tools of a typical turn, which each app in peer_apps has too, and that of a long task."""

from tools import tool


@tool
def find_order(number: int) -> str:
    """Say where an order is."""
    return f"Order {number} has shipped"


@tool
def check_stock(item: str) -> str:
    """Count an item in stock."""
    return f"7 boxes of {item}"


@tool
def opening_hours(shop: str) -> str:
    """Say when a shop is open."""
    return f"{shop} is open from 9 to 17"


@tool
def read_file(number: int) -> str:
    """Read a supplier's file."""
    return f"Supplier {number} delivers on time. " * 170
