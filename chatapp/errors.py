"""The errors with which Tooltrail refuses what a person asks for."""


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
