from dataclasses import dataclass


@dataclass(frozen=True)
class Viewer:
    """Who a transcript is rendered for."""

    can_act: bool = False  # Approve, Retry and so on: only the owner, in the chat.
    in_admin: bool = False


OWNER = Viewer(can_act=True)
ADMIN = Viewer(in_admin=True)
