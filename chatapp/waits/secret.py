"""A call whose tool needs secrets that its user hasn't entered. The request has their `names`."""

from django.urls import reverse

from chatapp.toolbox import credentials
from chatapp.waits.kind import Asks, Kind, Settlement


class Secret(Kind):
    name = "secret"

    @property
    def names(self) -> list[str]:
        return list(self.row.request["names"])

    def asks(self) -> Asks:
        in_the_chat = reverse("tooltrail:conversation", args=[self.call.conversation.root_id])
        return Asks(kind="secret", text=f"Enter {', '.join(self.names)}.", url=in_the_chat)

    def already_met(self) -> Settlement | None:
        entered = credentials.secrets_of(self.row.asked_of)
        if all(name in entered for name in self.names):
            return Settlement()
        return None
