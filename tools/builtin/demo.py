"""Tools that only the scripted demo model is offered.

But for the handbook, their results hold no words of their own, so that any language can quote them.
"""

import asyncio
import io
from datetime import timedelta
from decimal import Decimal
from typing import Annotated

from pydantic import Field

from tools import Ask, File, Source, Table, ToolContext, tool


@tool(read_only=True)
async def pause(seconds: Annotated[float, Field(ge=0, le=10)], context: ToolContext) -> str:
    """Wait, and do nothing else. It stands in for a slow tool, so that overlapping calls can be seen.
    It returns how long it really waited.

    Args:
        seconds: How long to wait.
    """
    return f"{await _spend(seconds, context):.1f} s"


@tool(background=True)
async def build_report(seconds: Annotated[float, Field(ge=0, le=60)], context: ToolContext) -> str:
    """Take a while, and do nothing else. It stands in for a long job that runs in the background.
    It returns how long it really took.

    Args:
        seconds: How long to take.
    """
    return f"{await _spend(seconds, context):.1f} s"


async def _spend(seconds: float, context: ToolContext) -> float:
    loop = asyncio.get_running_loop()
    start = loop.time()
    while (left := start + seconds - loop.time()) > 0:
        context.progress(f"{1 - left / seconds:.0%}")
        await asyncio.sleep(min(left, 0.25))
    return loop.time() - start


def _by_amount(amount: int) -> bool | Ask:
    if amount <= 500:
        return amount > 50
    return Ask(permission="chatapp.view_decision", summary=f"€{amount}", expires=timedelta(days=2))


@tool(needs_approval=_by_amount)
def pretend_refund(amount: Annotated[int, Field(ge=1, le=10**6)]) -> str:
    """Stand in for a tool that moves money, and move none. It returns the amount.

    Args:
        amount: In euros. Over 50 the user must approve, and over 500 another admin.
    """
    return f"€{amount}"


@tool(needs_approval=True)
def stamp_note(text: str, context: ToolContext) -> str:
    """Sign a note with the user's name. It stands in for a tool that needs approval, and changes nothing.
    It returns the signed note.

    Args:
        text: The note.
    """
    return f"{text} — {context.user}"


@tool(read_only=True)
def plan_loan(
    amount: Annotated[int, Field(ge=100, le=10**9)],
    yearly_percent: Annotated[float, Field(ge=0.01, le=100)],
    months: Annotated[int, Field(ge=1, le=600)],
    title: str,
    columns: tuple[str, str, str, str],
) -> list[str | Table | File]:
    """Work out a loan's monthly payments. It returns the total interest, and the user gets the payments as a
    table and as a workbook.

    Args:
        amount: How much is borrowed.
        yearly_percent: The interest rate.
        months: How many payments there are.
        title: The table's, in the user's language.
        columns: The headings for the month, the payment, its interest and the balance.
    """
    from openpyxl import Workbook  # Slow to import, and every start loads this module.

    rate = Decimal(str(yearly_percent)) / 1200
    balance = Decimal(amount)
    usual = round(balance * rate / (1 - (1 + rate) ** -months), 2)
    rows = []
    for month in range(1, months + 1):
        interest = round(balance * rate, 2)
        payment = balance + interest if month == months else min(usual, balance + interest)
        balance += interest - payment
        rows.append((month, payment, interest, balance))
    workbook = Workbook()
    saved = io.BytesIO()
    for row in columns, *rows:
        workbook.active.append(row)
    workbook.save(saved)
    return [
        f"{sum(row[2] for row in rows):,}",
        Table([dict(zip(columns, row, strict=True)) for row in rows], title=title),
        File(saved, name="loan-payments.xlsx"),
    ]


@tool(read_only=True)
def search_policies(words: str) -> list[Source]:
    """Search a made-up handbook. It returns the same two passages whatever the words."""
    return [
        Source(
            "Goods that arrive damaged are refunded in full, with the cost of delivery.", "Returns policy"
        ),
        Source("A refund of over €100 needs the approval of Finance.", "Refund limits"),
    ]
