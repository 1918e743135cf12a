"""An approver's side."""

from chatapp.models import Decision
from tests.support.tab import soup


def cards(client, address="/approvals/"):
    page = soup(client.get(address).text)
    return {card["data-tool-use-id"]: " ".join(card.text.split()) for card in page.select("article")}


def decision(tool_use_id="a"):
    return Decision.objects.filter(tool_use_id=tool_use_id).latest("pk")


def decide(client, verdict="approve", tool_use_id="a", reason=""):
    return client.post(f"/approvals/{decision(tool_use_id).pk}/", {"verdict": verdict, "reason": reason})
