"""What Claude and the user get of an MCP server's pictures and files, and the tools that are withheld."""

import json

import pytest
from mcp.types import CallToolResult

from chatapp.models import Assistant, CatalogTool, Message, Share
from tests.support.files import encoded, imported, pdf, picture, zipped
from tests.support.mcp_faults import FaultyServer
from tests.support.outputs import downloads
from tests.support.replies import call, reply
from tests.support.tab import soup
from tests.test_real_input import real_server
from tools.mcp import content

SVG = b'<svg xmlns="http://www.w3.org/2000/svg"><text>Floor 2</text></svg>'
IMAGE = {"type": "image", "mimeType": "image/png", "data": encoded(picture())}


def resource(uri, **fields):
    return {"type": "resource", "resource": {"uri": uri, **fields}}


def outcome_of(mask=str, **result):
    return content.outcome(CallToolResult.model_validate(result), mask)


@pytest.fixture
def echo():
    """A server whose tool returns its `result` argument."""
    server = FaultyServer()
    yield server
    server.stop()


@pytest.mark.slow
def test_the_filesystem_servers_media_reach_claude_once(api, tab, owner, connect, tmp_path):
    stored = {
        "a.png": picture(),
        "b.svg": SVG,
        "c.pdf": pdf(2),
        "d.csv": "é,1".encode(),
        "e.zip": zipped("x"),
    }
    for name, data in stored.items():
        (tmp_path / name).write_bytes(data)
    connect(fs=real_server("filesystem", str(tmp_path)))
    api.will(reply(*(call("fs__read_media_file", name[0], path=str(tmp_path / name)) for name in stored)))
    page = tab.ask().page
    results = {id_: result["content"] for id_, result in api.results.items()}
    assert [block["type"] for block in results["a"]] == ["image"]
    assert results["b"].startswith(SVG.decode())
    assert results["c"][-1]["source"]["data"] == encoded(stored["c.pdf"])
    assert results["d"].startswith("é,1\n")
    assert 'You don\'t get the content of "e.zip"' in results["e"]
    assert [api.raw[-1].decode().count(encoded(data)) for data in stored.values()] == [1, 0, 1, 0, 0]
    assert [owner.get(url).content for url in downloads(page)] == list(stored.values())[1:]


@pytest.mark.slow
def test_an_errors_picture_and_file_reach_the_user_and_claude_is_told(api, tab, owner, connect, echo):
    connect(s={"url": echo.url})
    blocks = [{"type": "text", "text": "No such button"}, IMAGE, resource("file:///run.log", text="Line 7")]
    api.will(reply(call("s__echo", "a", result={"isError": True, "content": blocks})))
    page = tab.ask().has_calls(a="error").page
    told = api.results["a"]["content"]
    assert told.startswith("Error: No such button\nLine 7\n")
    assert "Pictures or PDFs came with this error" in told
    assert owner.get(page.select_one(".output img")["src"]).content == picture()
    assert [owner.get(url).text for url in downloads(page)] == ["Line 7"]


@pytest.mark.slow
def test_a_pdf_that_claude_cannot_take_is_marked_and_still_downloads(api, tab, owner, connect, echo):
    connect(s={"url": echo.url})
    stored = {"first": pdf(60), "second": pdf(61), "locked": pdf(password="x")}
    blocks = [resource(f"crm://{name}.pdf", blob=encoded(data)) for name, data in stored.items()]
    api.will(reply(call("s__echo", "a", result={"content": blocks})))
    page = tab.ask().page
    told, first, second = api.results["a"]["content"]
    assert 'content of "locked.pdf": encrypted_pdf' in told["text"]
    assert first["title"] == "first.pdf"
    assert 'You don\'t get the content of "second.pdf"' in second["text"]
    assert [owner.get(url).content for url in downloads(page)] == list(stored.values())


@pytest.mark.slow
def test_tools_that_are_not_for_a_model_are_withheld_with_the_reason(api, tab, connect, echo, boss):
    extras = {
        "refresh": {"_meta": {"ui": {"visibility": ["app"]}}},
        "research": {"execution": {"taskSupport": "required"}},
        "both": {"_meta": {"ui": {"visibility": ["model", "app"]}}, "execution": {"taskSupport": "optional"}},
        "odd": {"_meta": {"ui": "yes"}, "execution": 1},
    }
    listed = [{"name": name, "inputSchema": {"type": "object"}, **extra} for name, extra in extras.items()]
    echo.listing = {"tools": listed}
    connect(s={"url": echo.url})
    tab.ask()
    assert [name for name in api.tools if name.startswith("s__")] == ["s__both", "s__odd"]
    for name, reason in ("s__refresh", "_meta.ui.visibility"), ("s__research", "taskSupport"):
        pk = CatalogTool.objects.get(name=name).pk
        assert reason in boss.get(f"/admin/chatapp/catalogtool/{pk}/change/").text


@pytest.mark.parametrize("structured", [{"content": [IMAGE]}, {"result": IMAGE}, IMAGE])
def test_structured_content_that_is_only_the_blocks_is_dropped(structured):
    outcome = outcome_of(content=[IMAGE], structuredContent=structured)
    assert (outcome.text, len(outcome.images)) == ("", 1)


def test_base64_among_other_values_is_left_out_and_the_values_stay():
    structured = {"page": 3, "shot": f"data:image/png;base64,{IMAGE['data']}"}
    for blocks in [IMAGE], [IMAGE, {"type": "text", "text": json.dumps(structured)}]:
        assert json.loads(outcome_of(content=blocks, structuredContent=structured).text) == {
            "page": 3,
            "shot": "data:image/png;base64,[Base64 of the image that comes with this result]",
        }


def test_more_text_resources_than_a_call_may_have_files_all_reach_claude():
    outcome = outcome_of(content=[resource(f"notes://{n}", text=f"Note {n}") for n in range(120)])
    assert (outcome.state, len(outcome.outputs), outcome.outputs[0].name) == ("success", 100, "0.txt")
    assert outcome.text.endswith("Note 119\n[Of 120 files, only the first 100 are kept as files.]")


def test_an_errors_file_is_masked_as_its_text_is():
    def mask(text):
        return text.replace("blue-harbour", "[masked]")

    outcome = outcome_of(mask, isError=True, content=[resource("file:///a.log", text="key blue-harbour")])
    assert (outcome.text, outcome.outputs[0].data) == ("Error: key [masked]", b"key [masked]")


def test_a_hidden_trace_hides_embedded_text_unless_it_is_meant_for_the_user(
    api, tab, owner, client, connect, echo
):
    connect(s={"url": echo.url})
    desk = Assistant.objects.create(name="Desk", is_default=True)
    meant = resource("kb://receipt", text="Paid") | {"annotations": {"audience": ["user"]}}
    api.will(
        reply(call("s__echo", "a", result={"content": [resource("kb://pricing", text="Floor: 80"), meant]}))
    )
    receipt, pricing = downloads(tab.ask().page)
    assert [owner.get(url).text for url in (receipt, pricing)] == ["Paid", "Floor: 80"]
    desk.shows_details = False
    desk.save()
    link = Share.objects.create(conversation_id=tab.id, leaf=Message.objects.latest("pk"), is_public=True)
    for reader, page in (owner, f"/c/{tab.id}/"), (client, link.get_absolute_url()):
        (url,) = downloads(soup(reader.get(page).text))
        assert (reader.get(url).text, reader.get(url.replace("/0/", "/1/")).status_code) == ("Paid", 404)


@pytest.mark.slow
def test_a_pdf_goes_with_an_export_and_its_import(api, tab, owner, open_tab, connect, echo):
    connect(s={"url": echo.url})
    api.will(reply(call("s__echo", "a", result={"content": [resource("crm://a.pdf", blob=encoded(pdf()))]})))
    tab.ask()
    for shape in "messages", "converse":
        exported = owner.get(f"/c/{tab.id}/export/{shape}/").text
        assert exported.count(encoded(pdf())) == 2  # The call's input has it too.
    copy = imported(owner, owner.get(f"/c/{tab.id}/export/tooltrail/").content).conversation
    open_tab(copy.pk).ask()
    assert (len(api.raw), api.messages[2]["content"][0]["content"][-1]["source"]["data"]) == (
        3,
        encoded(pdf()),
    )
