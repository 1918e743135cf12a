"""Runs SQL that Claude wrote. It can only read, and its time, memory and result are bounded.

Each query gets a process, which runs this file. SQLite can't interrupt a function such as instr() once it has
begun, so only ending a process bounds every query.
"""

import json
import os
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

SECONDS = 10.0
MOST_MEMORY = 200_000_000
LARGEST_RESULT = 10_000_000  # Characters, as JSON.
READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}

Row = dict[str, Any]


def select(path: Path, sql: str) -> list[Row]:
    """Raises ValueError with a message from which Claude can correct the query."""
    command = [sys.executable, "-I", "-S", __file__, path.resolve().as_uri(), str(SECONDS)]
    done = subprocess.run(command, input=json.dumps(sql), capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise ValueError(done.stderr.strip() or "The query's process was killed.")
    return [json.loads(line) for line in done.stdout.splitlines()]


def _print_rows(uri: str, sql: str) -> None:
    database = sqlite3.connect(f"{uri}?mode=ro", uri=True)
    database.execute(f"PRAGMA hard_heap_limit = {MOST_MEMORY}")
    database.execute("PRAGMA temp_store = MEMORY")  # Or a huge sort could fill the disk.
    # mode=ro alone would still let ATTACH and VACUUM INTO open and write other files.
    database.set_authorizer(
        lambda action, *_: sqlite3.SQLITE_OK if action in READING else sqlite3.SQLITE_DENY
    )
    cursor = database.execute(sql)
    size = 0
    columns = [column[0] for column in cursor.description or ()]
    if not columns or len(set(columns)) < len(columns):
        sys.exit("Write one SELECT, in which each column has a name of its own.")
    for row in cursor:
        if any(isinstance(cell, bytes) for cell in row):
            sys.exit("A table can't hold a blob. Use hex().")
        line = json.dumps(dict(zip(columns, row, strict=True)))
        size += len(line)
        if size > LARGEST_RESULT:
            sys.exit("The result is too large. Aggregate it, or add a LIMIT.")
        print(line)


def _give_up() -> None:
    print("The query took too long, and was stopped.", file=sys.stderr, flush=True)
    os._exit(1)


if __name__ == "__main__":
    # The process ends itself, so that the limit holds even if the server has gone.
    timer = threading.Timer(float(sys.argv[2]), _give_up)
    timer.daemon = True
    timer.start()
    try:
        _print_rows(sys.argv[1], json.load(sys.stdin))
    except MemoryError:
        sys.exit("The query needs too much memory.")
    except (sqlite3.Error, UnicodeError) as error:
        sys.exit(f"{error}. The query must be one SELECT, in SQLite's dialect.")
