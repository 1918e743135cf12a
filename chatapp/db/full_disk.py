"""Telling a full disk from the other reasons for which a write fails."""

import math
import shutil
import time
from pathlib import Path

from django.core.files.storage import FileSystemStorage
from django.db import Error, connection

from chatapp.conf import config
from chatapp.models.storage import storage

LEAST_FREE_BYTES = 2**20
REMEMBER_SECONDS = 30
_CODES = ("SQLITE_FULL", "53100")  # The second is PostgreSQL's.

_failed_at = -math.inf


def cause_of(error: object) -> str:
    """The words for it, if the database failed for lack of room, which is also noted. Else blank."""
    return "database or disk is full" if note(error) else ""


def note(error: object) -> bool:
    """Whether the database failed for lack of room. If so, `is_full` remembers it."""
    global _failed_at
    if not (isinstance(error, Error) and _is_for_lack_of_room(error.__cause__)):
        return False
    _failed_at = time.monotonic()
    return True


def is_full() -> bool:
    """A limit on its size, or the disk of a database on another machine, shows only when a write fails."""
    if time.monotonic() - _failed_at < REMEMBER_SECONDS:
        return True
    files = storage()
    if isinstance(files, FileSystemStorage) and _lacks_room(Path(files.location)):
        return True
    return _lacks_room(config().home)


def _is_for_lack_of_room(drivers_error: BaseException | None) -> bool:
    code = getattr(drivers_error, "sqlite_errorname", None) or getattr(drivers_error, "sqlstate", None) or ""
    if code.startswith(("SQLITE_IOERR", "SQLITE_CANTOPEN")):  # As when its log can't be made.
        return _lacks_room(Path(connection.settings_dict["NAME"]).parent)
    return code in _CODES


def _lacks_room(folder: Path) -> bool:
    try:
        usage = shutil.disk_usage(folder)
    except OSError:  # The folder for files is made with the first one.
        return False
    return usage.total > 0 and usage.free < LEAST_FREE_BYTES  # Some network file systems give no sizes.
