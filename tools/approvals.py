"""What a tool's approval rule answers."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from tools.results import Outcome, failed
from tools.text import clean, shorten

RULE_SECONDS = 10
LONGEST_SUMMARY = 500


@dataclass(frozen=True)
class Ask:
    """A rule returns this to say who must approve a call. With no group and no permission, its user must.

    Args:
        group: The name of a Django group, one of whose members must approve.
        permission: One that the approver must have, such as "shop.refund_order".
        summary: What the call does, in plain words.
        expires: When the call is denied if nobody has decided: a timedelta, seconds, or an aware datetime.
    """

    group: str | None = None
    permission: str | None = None
    summary: str = ""
    expires: timedelta | datetime | float | None = None

    def __post_init__(self) -> None:
        # A blank name must not turn into "ask the user".
        if self.group is not None and not (isinstance(self.group, str) and self.group.strip()):
            raise TypeError(f"Ask's group must be a group's name, and not {self.group!r}.")
        if self.permission is not None and str(self.permission).count(".") != 1:
            raise TypeError(
                f'Ask\'s permission must be like "shop.refund_order", and not {self.permission!r}.'
            )

    def expires_at(self) -> datetime | None:
        match self.expires:
            case None:
                return None
            case timedelta():
                return datetime.now(UTC) + self.expires
            case datetime() if self.expires.tzinfo:
                return self.expires.astimezone(UTC)
            case int() | float() if not isinstance(self.expires, bool):
                return datetime.now(UTC) + timedelta(seconds=self.expires)
        raise TypeError(
            f"Ask's expires must be a timedelta, seconds or an aware datetime, not {self.expires!r}."
        )


def ruled(answer: object) -> Outcome:
    """The outcome of a rule that returned `answer`. Its `ruling` is plain JSON, since a call stores it."""
    if isinstance(answer, bool):
        return Outcome("success", "", ruling={"asks": answer})
    if not isinstance(answer, Ask):
        return failed(f"It returned {type(answer)}, and not True, False or an Ask.")
    expires_at = answer.expires_at()
    ruling: dict[str, Any] = {
        "asks": True,
        "group": clean(str.__str__(answer.group or "")),  # Plain, if it is an enum's.
        "permission": clean(str.__str__(answer.permission or "")),
        "summary": shorten(clean(str(answer.summary or "")), LONGEST_SUMMARY),
        "expires_at": expires_at.isoformat() if expires_at else None,
    }
    return Outcome("success", "", ruling=ruling)


def names_an_approver(ruling: dict[str, Any]) -> bool:
    return bool(ruling.get("group") or ruling.get("permission"))


def rule_failed(outcome: Outcome) -> Outcome:
    """How a call ends whose rule ended so, with no ruling."""
    cause = outcome.text.removeprefix("Error: ")
    text = f"Error: This call was not run, as its approval rule gave no answer. {cause}"
    return Outcome("error", text, outcome.traceback)
