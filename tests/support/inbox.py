"""An approver's side."""

from chatapp.models import Decision
from tests.support.tab import soup

# For a server's shell. It prints the session key of somebody in Finance.
APPROVER = """
from django.contrib.auth.models import Group, User
from django.test import Client
user = User.objects.create_user("finance", "finance@example.com")
user.groups.add(Group.objects.create(name="Finance"))
User.objects.filter(username="admin").update(email="admin@example.com")
client = Client()
client.force_login(user)
print(client.session.session_key)
"""


def cards(client, address="/approvals/"):
    page = soup(client.get(address).text)
    return {card["data-tool-use-id"]: " ".join(card.text.split()) for card in page.select("article")}


def decision(tool_use_id="a"):
    return Decision.objects.filter(tool_use_id=tool_use_id).latest("pk")


def decide(client, verdict="approve", tool_use_id="a", reason=""):
    return client.post(f"/approvals/{decision(tool_use_id).pk}/", {"verdict": verdict, "reason": reason})
