"""A call that needs its user's account at an MCP server.

The request has the `server`, and as `challenge` the parameters of its WWW-Authenticate header.
"""

from django.urls import reverse

from chatapp.waits.kind import Asks, Kind, Settlement
from chatapp.waits.server_question import answered
from tools.mcp.definitions import CONNECTED, stand_in


class Connection(Kind):
    name = "connection"

    @property
    def server(self) -> str:
        return str(self.row.request["server"])

    @property
    def challenge(self) -> dict[str, str]:
        return dict(self.row.request["challenge"])

    @property
    def more_scopes(self) -> str:
        if self.challenge.get("error") == "insufficient_scope":
            return self.challenge.get("scope", "")
        return ""

    def asks(self) -> Asks:
        return Asks(
            kind="connection",
            text=f"Connect your account at {self.server}.",
            server=self.server,
            url=reverse("tooltrail:conversation", args=[self.call.conversation.root_id]),
            number=len(answered(self.call)),
        )

    def connected_to(self, server: str) -> Settlement | None:
        if server != self.server:
            return None
        if self.call.name == stand_in(server).definition["name"]:  # Connecting is all that this tool does.
            return Settlement(outcome=CONNECTED)
        return Settlement()
