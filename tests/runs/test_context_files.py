"""What a tool finds in `context.files`."""

from dataclasses import replace

import pytest

from chatapp.toolbox import catalog
from tests.support.files import attach, pdf, picture, upload
from tests.support.office import XLSX, workbook, xlsx
from tests.support.replies import call, reply


@pytest.fixture(params=["blocking", "async"])
def seen(server, request, monkeypatch):
    """The files that each call of `echo` found."""
    seen = []

    def look(arguments, context):
        seen.append([(file.name, file.media_type, file.read()) for file in context.files])

    async def look_on_a_loop(arguments, context):
        look(arguments, context)

    tools, is_blocking = catalog.installed_tools(), request.param == "blocking"
    function = look if is_blocking else look_on_a_loop
    monkeypatch.setitem(tools, "echo", replace(tools["echo"], function=function, is_blocking=is_blocking))
    server.crash()
    return seen


def test_a_tool_gets_the_files_as_they_were_uploaded(api, tab, owner, seen):
    uploaded = [
        ("IMG_1.HEIC", "image/heic", picture(kind="HEIF")),
        ("plain.png", "image/png", picture()),
        ("locked.pdf", "application/pdf", pdf(password="", owner_password="x")),
        ("menu.csv", "text/csv", "thé;4 €\r\n".encode("utf-16")),
        ("not-really.xlsx", "text/plain", b"a,b"),
        ("sales", XLSX, xlsx(workbook([1]))),
    ]
    tickets = [upload(owner, tab.id, data, name)["ticket"] for name, _type, data in uploaded]
    api.will(reply(call("draw")))
    tab.ask(attachments=tickets[:2])
    api.will(reply(call("echo", value=1)))
    tab.ask(attachments=tickets[2:])
    assert seen == [uploaded]


def test_a_tool_gets_only_its_own_branchs_files(api, tab, owner, seen):
    first, second, _unsent = attach(owner, tab, b"first", b"second", b"unsent")
    tab.ask(attachments=[first]).ask("Fork here").ask(attachments=[second])
    api.will(reply(call("echo", value=1)))
    tab.do("edit", message=tab.page.select("[data-edit=edit]")[1]["data-message"], text="Look").until("idle")
    assert seen == [[("file", "text/plain", b"first")]]


def test_a_lost_file_is_named_without_the_servers_paths(api, tab, owner, seen, settings):
    tab.ask(attachments=[upload(owner, tab.id, b"a,b", "lost.csv")["ticket"]])
    next((settings.MEDIA_ROOT / str(tab.id)).iterdir()).unlink()
    api.will(reply(call("echo", "a", value=1)))
    tab.ask()
    assert "Error: lost.csv is missing or damaged in the server's storage." in str(api.results["a"])


def test_files_are_not_looked_up_for_a_tool_that_doesnt_ask(api, tab, monkeypatch):
    monkeypatch.setattr("chatapp.files.attachments.stored_files", None)
    api.will(reply(call("echo", "a", value=1)))
    assert tab.ask().calls == {"a": "success"}
