import io
from dataclasses import replace
from types import SimpleNamespace

import pytest
from django.core.management import CommandError, call_command

from chatapp.errors import Differs
from chatapp.exchange import native
from chatapp.models import Conversation
from chatapp.toolbox import catalog


@pytest.fixture
def replay(server):
    """The command, in this process. A test fails if it changes a conversation."""

    def stored():
        return [(each.revision, native.dump(each, True)) for each in Conversation.objects.order_by("pk")]

    def replay(*arguments):
        before, output, status = stored(), io.StringIO(), 0
        try:
            call_command("replay", *map(str, arguments), stdout=output, stderr=output)
        except Differs:
            status = 1
        except CommandError as error:
            status = 2
            output.write(str(error))
        assert stored() == before
        return SimpleNamespace(status=status, text=output.getvalue())

    return replay


@pytest.fixture
def export(tmp_path):
    def export(tab):
        path = tmp_path / f"{tab.id}.tooltrail.json"
        path.write_text(native.dump(Conversation.objects.get(pk=tab.id), False), "utf-8")
        return path

    return export


@pytest.fixture
def change_tool(server, monkeypatch):
    def change_tool(name, **fields):
        tools = catalog.installed_tools()
        monkeypatch.setitem(tools, name, replace(tools[name], **fields))
        server.crash()

    return change_tool
