"""Users' tokens stay with their server's URL, whatever else changes in the config."""

import hashlib
from dataclasses import replace

from chatapp.db.transactions import writing
from chatapp.models import McpServer
from chatapp.toolbox import catalog
from tools.mcp.config import ServerConfig


def address_of(config: ServerConfig) -> str:
    """It has the name too: two entries of the config may have one URL, for two accounts there."""
    return hashlib.sha256(f"{config.name} {config.url}".encode()).hexdigest()[:32]


@writing()
def record(configs: list[ServerConfig]) -> None:
    """At a new URL it is another server, which gets no user's token and keeps nothing that they listed."""
    catalog.lock_until_commit()
    absent = McpServer.objects.exclude(name__in=[config.name for config in configs])
    for config in configs:
        server, _ = McpServer.objects.get_or_create(name=config.name)
        if config.problem:  # A broken entry doesn't show whether its URL has changed.
            continue
        is_new = not server.address
        has_moved = server.address != address_of(config)
        if has_moved:
            server.oauth_records.all().delete()
        if has_moved or (server.has_accounts and not config.oauth):
            server.listings.all().delete()
            server.tools.filter(is_personal=True).update(is_present=False, server=None)
            server.address = address_of(config)
            server.has_accounts = False
            server.challenge = {}
            server.save()
        server.tools.filter(is_personal=True).update(is_present=True)  # The server may be back in the config.
        same_url = [old for old in absent.all() if old.address == address_of(replace(config, name=old.name))]
        if is_new and len(same_url) == 1:
            _take_over(same_url[0], server)


def _take_over(old: McpServer, renamed: McpServer) -> None:
    for row in old.oauth_records.all():
        value = row.value
        if value is not None:
            row.key = renamed.address + row.key.removeprefix(old.address)
            row.server = renamed
            row.encrypt(value)
            row.save()
    old.delete()
