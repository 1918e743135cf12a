"""A made-up wholesaler's orders of 2026. The seed makes them the same every time."""

import random
import sqlite3
from datetime import date, timedelta
from itertools import product
from pathlib import Path

TABLES = [
    """CREATE TABLE customers (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL UNIQUE
    )""",
    """CREATE TABLE orders (
        id INTEGER PRIMARY KEY,
        customer_id INTEGER NOT NULL REFERENCES customers,
        carrier TEXT NOT NULL,
        ordered_on TEXT NOT NULL, -- such as 2026-11-30; every order is from 2026
        dollars REAL NOT NULL,
        days_late INTEGER NOT NULL -- 0 if it came on time
    )""",
    """CREATE TABLE credits (
        id INTEGER PRIMARY KEY,
        customer_id INTEGER NOT NULL REFERENCES customers,
        dollars REAL NOT NULL,
        reason TEXT NOT NULL,
        approved_by TEXT NOT NULL,
        tool_use_id TEXT NOT NULL UNIQUE
    )""",
]
CUSTOMERS = [
    f"{place} {trade}"
    for place, trade in product(
        ["Amberfield", "Bluewharf", "Cinderpeak", "Dunmoss", "Elmhollow", "Foxmere"],
        ["Bakery", "Cycles", "Florists", "Hardware", "Print Works"],
    )
]
CARRIERS = ["Northline", "Parcelway", "Quillpost", "Redkite Freight", "Tidewater Vans"]
ORDERS = 30_000


def open_database(path: Path) -> sqlite3.Connection:
    """A connection that any thread may use. The database is generated if it is new."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    database = sqlite3.connect(path, check_same_thread=False)
    database.execute("PRAGMA journal_mode = WAL")  # So that a long query holds up no write.
    with database:  # One transaction, so that a start that is cut short leaves nothing half made.
        database.execute("BEGIN IMMEDIATE")
        if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            _fill(database)
    return database


def _fill(database: sqlite3.Connection) -> None:
    for statement in TABLES:
        database.execute(statement)
    database.executemany("INSERT INTO customers VALUES (?, ?)", enumerate(CUSTOMERS, 1))
    dice = random.Random(2026)
    for number in range(ORDERS):
        day = date(2026, 1, 1) + timedelta(days=number * 365 // ORDERS)
        customer = dice.randint(1, len(CUSTOMERS))
        carrier = dice.choice(CARRIERS)
        is_on_strike = carrier == "Northline" and day.month == 11  # Something for Claude to find.
        chance_of_delay = 0.7 if is_on_strike else 0.06
        days_late = dice.randint(1, 8) if dice.random() < chance_of_delay else 0
        order = 1001 + number, customer, carrier, day.isoformat(), round(dice.uniform(20, 900), 2), days_late
        database.execute("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?)", order)
