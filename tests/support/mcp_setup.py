"""Giving Tooltrail MCP servers, and signing in at one."""

import json

from chatapp.models import CatalogTool, McpServer
from tests.support import fetch
from tests.support.tab import soup


def write_config(folder, servers):
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    return folder / "mcp.json"


def state_of(name):
    return McpServer.objects.filter(name=name).values_list("state", flat=True).first()


HOST = {"host": "127.0.0.1"}


def callback_for(client, link=None):
    link = link or f"/account/connections/{McpServer.objects.get().pk}/connect/"
    page = client.get(link, headers=HOST)
    assert page.status_code == 200, page.text
    return fetch.get(soup(page.text).select_one("a[rel=noreferrer]")["href"]).headers["location"]


def sign_in_at(service, client, person, link=None):
    service.provider.person = person
    response = client.get(callback_for(client, link), headers=HOST)
    CatalogTool.objects.filter(source="mcp").update(policy="allow")
    return response
