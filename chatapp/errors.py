"""The errors with which Tooltrail refuses what a person asks for."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager


class Refused(Exception):
    """Nothing was changed. The message tells the user why."""

    def __init__(self, message: str, field: str = "") -> None:
        """`field` names the input at fault, for a program."""
        super().__init__(message)
        self.field = field


class OverLimit(Refused):
    """The same would be taken later."""


class Deleted(Refused):
    """Its conversation was deleted, and no other can have that id."""


class Differs(SystemExit):
    """How `replay` ends with status 1."""


@contextmanager
def statuses_of_replay() -> Iterator[None]:
    """Python and Django end with 1 on an error, which a script would take for a difference."""
    try:
        yield
    except SystemExit as ending:
        if isinstance(ending, Differs) or not ending.code:
            raise
        if isinstance(ending.code, str):
            sys.stderr.write(f"{ending.code}\n")
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception:
        traceback.print_exc()
        sys.exit(2)
