"""The tools that Tooltrail is given in the crowds' benchmark, beside the bystander's."""

from tools import Table, tool


@tool
def orders() -> Table:
    """Return a table of 250,000 cells."""
    return Table(
        {"Order": n, "Customer": f"Customer {n % 977}", "Day": "2026-03-14", "Total": n / 8, "Note": "Paid"}
        for n in range(50_000)
    )
