"""A node that freezes can't keep a lock that the others need."""

from datetime import timedelta
from unittest import mock

import pytest
from django.contrib.admin import site
from django.db import connection
from django.utils import timezone

from chatapp.conversations import mail
from chatapp.db import indexing
from chatapp.db.changes import changing
from chatapp.db.transactions import writing
from chatapp.files import cleanup
from chatapp.models import CatalogTool, Conversation, McpServer, Message, Notice
from chatapp.toolbox import catalog
from chatapp.toolbox.credentials import OAuthStore

pytestmark = pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one node.")


def lock_conversation():
    with changing(Conversation.objects.get().pk):
        pass


def lock_in_the_admin():
    site.get_model_admin(CatalogTool)._locked()


def lock_a_servers_tokens():
    store = OAuthStore(McpServer.objects.create(name="crm").name, "http://127.0.0.1/mcp")
    with mock.patch.object(store, "_get", return_value="changed"):
        store._compare_and_set(None, "expected", None, None)


def lock_a_mails_notices():
    chat = Conversation.objects.get()
    mail._claim_with(Notice(user=chat.owner, conversation_id=chat.pk, kind=Notice.Kind.ENDED))


def lock_an_empty_conversation():
    Message.objects.all().delete()
    Conversation.objects.update(created_at=timezone.now() - timedelta(days=2))
    cleanup.sweep()


@pytest.mark.parametrize(
    "lock",
    [
        lock_conversation,
        lock_in_the_admin,
        lock_a_servers_tokens,
        lock_a_mails_notices,
        lock_an_empty_conversation,
        catalog.lock_until_commit,
        indexing.catch_up,
    ],
)
def test_postgresql_ends_its_transaction(owner, lock):
    with writing(), connection.cursor() as cursor:
        conversation = Conversation.objects.create(owner=owner.user)
        conversation.messages.create(kind=Message.Kind.USER, needs_indexing=True)
        lock()
        assert cursor.execute("SHOW idle_in_transaction_session_timeout").fetchone() == ("8s",)
