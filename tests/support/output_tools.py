"""Tools that hand over tables and files."""

from tests.support.files import picture
from tests.support.tools import block
from tools import File, Image, Table, ToolContext, tool

CARRIERS = [
    {"Carrier": "Parcelway", "Late": 97, "Mean days": 1.8},
    {"Carrier": "Northline", "Late": 412, "Mean days": 4.6},
    {"Carrier": "Sông Hồng Express", "Late": 31, "Mean days": None},
]
WORKBOOK = b"PK\x03\x04" + bytes(range(256)) * 190


@tool(read_only=True)
def late_orders(count: int = 3, rows: list | None = None):
    """Return a table."""
    more = ({"Carrier": f"Carrier {n}", "Late": n, "Mean days": n / 8} for n in range(4, count + 1))
    return Table(rows or [*CARRIERS, *more], "Late orders by carrier")


@tool
def export_orders(name: str = "late-orders.xlsx", text: str = "", size: int = 0):
    """Return a file."""
    return File(text or bytes(size) or WORKBOOK, name=name)


@tool
def report():
    """Return one of everything."""
    chart = File(picture((2400, 900)), name="chart.png")
    return ["zzdetail", Table(CARRIERS), File(WORKBOOK, name="report.xlsx"), chart, Image(picture((300, 90)))]


@tool(background=True)
def slow_export(context: ToolContext):
    """Return a file once released."""
    return File(block(context), name="slow.txt")
