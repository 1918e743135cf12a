from asgiref.sync import async_to_sync
from django.db import OperationalError

from chatapp.models import McpServer
from chatapp.toolbox import catalog
from chatapp.toolbox.servers import McpServers
from tools.mcp.connection import Health


def refuse(*_arguments):
    raise OperationalError("database is locked")


def test_a_recovery_that_could_not_be_stored_is_stored_later(transactional_db, monkeypatch):
    servers = McpServers()
    async_to_sync(servers.report)("crm", Health("down", "Refused"))
    with monkeypatch.context() as patch:
        patch.setattr(catalog, "record_server", refuse)
        async_to_sync(servers.report)("crm", Health("connected", tools=[]))
    assert McpServer.objects.get().state == "down"
    async_to_sync(servers.store)()
    assert McpServer.objects.values_list("state", "error").get() == ("connected", "")
