"""The data assistant's tools. Their docstrings are all that Claude is told about them."""

import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import Field

from tools import File, Table, ToolContext, tool

from .charts import bar_chart
from .queries import Row, select
from .sample_data import open_database
from .spreadsheets import column_of, workbook_of

PATH = Path(__file__).parents[1] / ".data" / "orders.sqlite3"

# Opened once, for the SQL that is written here. Calls run on several threads, so they share it behind a lock.
database = open_database(PATH)
lock = threading.Lock()


def fetch(sql: str, *parameters: object) -> list[Row]:
    with lock:
        cursor = database.execute(sql, parameters)
        return [dict(zip((each[0] for each in cursor.description), row, strict=True)) for row in cursor]


@tool(read_only=True)
def describe_database() -> str:
    """Describe the database of our customers, orders and credits. Use it before you write SQL.
    It returns each table's CREATE statement.
    """
    return "\n".join(row["sql"] for row in fetch("SELECT sql FROM sqlite_master WHERE type = 'table'"))


@tool(read_only=True)
def run_sql(sql: str, title: str) -> Table | str:
    """Answer a question from the database. The user sees the rows as a table, so don't repeat them.

    Args:
        sql: One SELECT, in SQLite's dialect.
        title: A few words to go above the table.
    """
    rows = select(PATH, sql)
    return Table(rows, title=title) if rows else "No rows match."


@tool(read_only=True)
def export_workbook(sql: str, name: str) -> File | str:
    """Give the user a query's rows as an Excel workbook. Use it when they ask for a spreadsheet.

    Args:
        sql: One SELECT, in SQLite's dialect.
        name: The file's name, such as late-orders.xlsx.
    """
    rows = select(PATH, sql)
    if not rows:
        return "No rows match, so no workbook was made."
    return File(workbook_of([("Rows", rows)]), name=f"{name.removesuffix('.xlsx')}.xlsx")


@tool(read_only=True)
def draw_chart(sql: str, title: str) -> File:
    """Show the user a bar chart of a query. You get the picture too.

    Args:
        sql: A SELECT of 1 to 30 rows, each with a label and then a number that isn't negative.
        title: The chart's heading, in English: the font has few other letters.
    """
    rows = [list(row.values()) for row in select(PATH, sql)]
    if not 1 <= len(rows) <= 30:
        raise ValueError(f"A chart takes 1 to 30 rows, and the query gave {len(rows)}.")
    if not all(len(row) == 2 and isinstance(row[1], int | float) and row[1] >= 0 for row in rows):
        raise ValueError("Each row must be a label and then a number that isn't negative.")
    # A File, because an Image wouldn't show where the trace is hidden.
    return File(bar_chart(title, [(str(label), value) for label, value in rows]), name=f"{title}.png")


@tool(read_only=True)
def look_up_orders(file_name: str, column: str, context: ToolContext) -> list[str | Table]:
    """Look up every order that is listed in a CSV or XLSX file of the user's, however long it is.
    The user sees the orders as a table.

    Args:
        file_name: The attachment's name.
        column: The heading of its column of order ids.
    """
    files = {file.name: file for file in context.files}  # Of two with one name, the newer stays.
    if file_name not in files:
        raise ValueError(f"{file_name} isn't attached. The attachments are {list(files)}.")
    sql = """SELECT name AS customer, carrier, dollars, days_late
        FROM orders JOIN customers ON customers.id = customer_id WHERE orders.id = ?"""
    rows = [{"order": id_, **(fetch(sql, id_) or [{}])[0]} for id_ in column_of(files[file_name], column)]
    found = sum("customer" in row for row in rows)
    return [f"Found {found} of {len(rows)} orders.", Table(rows, title=f"Orders in {file_name}")]


@tool(needs_approval=True)
def credit_customer(
    customer: str, dollars: Annotated[float, Field(ge=0.01, le=5000)], reason: str, context: ToolContext
) -> str:
    """Give a customer a credit. If the user hasn't said who gets it, or how much, ask with ask_user and offer
    choices. It returns what was recorded.

    Args:
        customer: The customer's exact name.
        dollars: The amount.
        reason: Why, in words that the customer may read.
    """
    found = fetch("SELECT id FROM customers WHERE name = ?", customer)
    if not found:
        raise ValueError(f"No customer is named {customer!r}.")
    credit = found[0]["id"], round(dollars, 2), reason, context.user.username, context.tool_use_id
    with lock, database:  # The second commits, or rolls back.
        # The toolUseId is unique, so one call can never credit twice.
        database.execute("INSERT INTO credits VALUES (NULL, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", credit)
    return f"Credited ${dollars:,.2f} to {customer}."


@tool(read_only=True, background=True)
def build_statements(context: ToolContext) -> File:
    """Give the user the year's statements: a workbook with a sheet of orders for each customer."""
    customers = fetch("SELECT id, name FROM customers ORDER BY name")

    def sheets() -> Iterator[tuple[str, list[Row]]]:
        for done, customer in enumerate(customers):
            context.progress(f"{done} of {len(customers)} customers")
            sql = "SELECT id, ordered_on, carrier, dollars, days_late FROM orders WHERE customer_id = ?"
            yield customer["name"], fetch(sql, customer["id"])
        context.progress("Saving the workbook")

    return File(workbook_of(sheets()), name="statements-2026.xlsx")
