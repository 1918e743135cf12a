"""A call that may run only once somebody else has approved it. Its own user can only withdraw it.

The request has `group`, `permission`, `summary`, `expires_at`, and the id of its `decision`.
"""

from chatapp import users
from chatapp.toolbox import call_errors
from chatapp.users import User
from chatapp.waits.approval import spelled_out
from chatapp.waits.kind import Asks, Kind, Settlement


class Approver(Kind):
    name = "approver"
    is_for_others = True

    @property
    def headline(self) -> str:
        return spelled_out(self.row.request.get("summary", ""))

    @property
    def group(self) -> str:
        return str(self.row.request.get("group", ""))

    def asks(self) -> Asks:
        return Asks(kind="approver", text=f"{self.call.name} waits for {self.group or 'an approver'}.")

    def deny(self, reason: str) -> Settlement:
        return Settlement(outcome=call_errors.WITHDRAWN, verdict="withdrawn", reason=reason)

    def decided_by(self, approver: User, approves: bool, reason: str) -> Settlement:
        name = users.name_for_a_record(approver)
        return Settlement(
            {"approved": approves, "by": name, "reason": reason},
            None if approves else call_errors.denied_by_approver(reason),
            is_decision=True,
            verdict="approved" if approves else "denied",
            reason=reason,
            by=approver,
        )
