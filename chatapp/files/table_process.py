"""A table's CSV or XLSX file. A large one is written by a child process, which runs this module.

On a thread it would hold Python's interpreter lock, and every run would wait for it. The child reads one line
of JSON and then the stored rows from standard input, and writes the file to standard output. No Django.
"""

import contextlib
import gzip
import json
import os
import subprocess
import sys
import threading
from dataclasses import asdict, dataclass
from pathlib import Path

from chatapp.files import spreadsheets, table_rows

WRITERS = {"csv": spreadsheets.as_csv, "xlsx": spreadsheets.as_xlsx}


@dataclass(frozen=True)
class Job:
    columns: tuple[str, ...]
    order: table_rows.Order | None
    suffix: str
    is_gzipped: bool = False


def write(job: Job, stored: bytes) -> bytes:
    offsets = table_rows.offsets_in_order(stored, *job.order) if job.order else None
    data = WRITERS[job.suffix](job.columns, table_rows.read(stored, len(job.columns), offsets))
    return gzip.compress(data, 6) if job.is_gzipped else data


def write_in_child(job: Job, stored: bytes) -> bytes:
    command, folder = [sys.executable, "-m", __name__, str(len(stored))], Path(__file__).parents[2]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=folder) as child:
        assert child.stdin
        assert child.stdout
        with contextlib.suppress(BrokenPipeError):  # Its status says more.
            child.stdin.write(json.dumps(asdict(job)).encode() + b"\n")
            child.stdin.write(stored)
            child.stdin.flush()
        data = child.stdout.read()
        if child.wait():
            raise subprocess.CalledProcessError(child.returncode, command)
    return data


def _end_with_the_server() -> None:
    """Standard input closes then, even after SIGKILL."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _main() -> None:
    if sys.platform != "win32":
        os.nice(10)
    job = Job(**json.loads(sys.stdin.buffer.readline()))
    stored = sys.stdin.buffer.read(int(sys.argv[1]))
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    sys.stdout.buffer.write(write(job, stored))


if __name__ == "__main__":
    _main()
