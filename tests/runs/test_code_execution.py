"""Anthropic's code execution keeps its container across turns, gets attachments, and hands back files."""

import io

import pytest
from PIL import Image

from chatapp.claude import files_api
from chatapp.exchange import native
from chatapp.exchange.bundle import Unreadable
from chatapp.models import CatalogTool, ModelCall
from tests.support import rules
from tests.support.files import imported
from tests.support.replies import Refusal, reply, thinking

CSV = "\ufeffcity,n\r\nHuế,1\r\n".encode()


@pytest.fixture
def workspace(api, server):
    CatalogTool.objects.filter(name="code_execution").update(policy="allow")
    api.default = lambda body: reply(thinking("Hm"), "OK.")
    return api.workspace


@pytest.fixture
def attach(owner, tab):
    def attach(data=CSV, name="số: 1.csv"):
        answer = owner.post(
            f"/c/{tab.id}/files/", data, "application/octet-stream", query_params={"name": name}
        )
        return [answer.json()["ticket"]]

    return attach


def given(api):
    """The files in each of the user's messages."""
    said = [message["content"] for message in api.messages if message["role"] == "user"]
    return [
        [api.workspace.files[b["file_id"]][0] for b in blocks if b["type"] == "container_upload"]
        for blocks in said
    ]


def test_attachments_go_in_once_and_the_container_lasts(api, tab, workspace, attach, owner):
    api.will(reply(thinking("Hm"), "No code yet."), workspace.ran("s"))
    tab.ask(attachments=attach()).ask("Now run it").ask("Again", attachments=attach(b"more", "b.txt")).ask(
        "Last"
    )
    assert next(iter(workspace.files.values())) == ("số_ 1.csv", "text/csv", CSV)
    assert given(api) == [["số_ 1.csv"], ["số_ 1.csv"], ["b.txt"], ["b.txt"]]
    assert [each.get("container") for each in api.requests] == [None, None, "container_1", "container_1"]
    assert (workspace.expiries, api.messages[1]["content"][0]["type"]) == ([30 * 86400] * 2, "thinking")
    calls = ModelCall.objects.order_by("pk")
    assert [owner.get(f"/model-calls/{each.pk}/request.json").content for each in calls] == api.raw


def test_nothing_is_uploaded_or_named_while_the_tool_is_off(api, tab, workspace, attach):
    api.will(workspace.ran("s"))
    tab.ask().ask(attachments=attach(), tools_off=["code_execution"])
    assert (workspace.files, "container" in api.requests[-1]) == ({}, False)
    tab.ask()
    assert (given(api)[-1], api.requests[-1]["container"]) == (["số_ 1.csv"], "container_1")


def test_a_file_that_it_made_downloads_under_its_name(api, tab, workspace, owner, open_tab):
    api.will(workspace.ran("s", workspace.add("báo cáo.xlsx", "application/octet-stream", b"PK\0\1")))
    link = tab.ask().has_calls(s="success").shows("báo cáo.xlsx").page.select_one(".output a[href]")
    assert b"".join(owner.get(link["href"])) == b"PK\0\1"
    assert open_tab(tab.id).shown == tab.shown


def test_a_file_that_cant_be_fetched_is_named_and_spares_the_others(api, tab, workspace, monkeypatch):
    monkeypatch.setattr(files_api, "LARGEST_FILE", 5)
    made = (
        workspace.add("big.bin", "", b"123456"),
        "file_gone",
        workspace.add("small.txt", "text/plain", b"1"),
    )
    api.will(workspace.ran("s", *made))
    tab.ask().has_calls(s="error").shows("big.bin is over the limit").shows("File not found").shows(
        "small.txt"
    )


@pytest.mark.parametrize("lost", ["containers", "files"])
def test_what_the_api_has_lost_is_replaced_and_claude_is_told(api, tab, workspace, attach, lost):
    api.will(reply(thinking("Hm"), "Soon."), workspace.ran("s"))
    tab.ask(attachments=attach()).ask()
    if lost == "files":
        workspace.files.clear()
    else:
        api.will(Refusal(404, "not_found_error", "Container container_1 not found"))
    tab.ask("Next").shows("OK.").ask("Again")
    assert ("container" in api.requests[-1], given(api)[:3]) == (False, [[], [], ["số_ 1.csv"]])
    assert "container was lost" in str(api.messages[4])


def test_a_container_lost_without_a_word_leaves_a_way_on(api, tab, workspace, limit):
    limit(max_retries=0)
    api.will(workspace.ran("s"))
    tab.ask()
    workspace.containers.clear()
    tab.ask("Next").shows("an error of its own").ask("Again", tools_off=["code_execution"])
    assert tab.text.endswith("OK.")


def test_an_outage_doesnt_cost_the_container(api, tab, workspace, limit):
    limit(max_retries=1)
    api.will(workspace.ran("s"), *[Refusal(500)] * 2)
    tab.ask().ask("Next").shows("an error of its own").click("Retry").shows("OK.")
    assert [each.get("container") for each in api.requests[1:]] == ["container_1"] * 3


def test_claude_is_told_of_an_attachment_that_couldnt_be_uploaded(api, tab, workspace, attach):
    workspace.refusal = Refusal(403)
    tab.ask(attachments=attach())
    assert "could not be put in the code execution container" in api.messages[0]["content"][-1]["text"]
    workspace.refusal = None
    tab.ask("Next")
    assert given(api) == [[], ["số_ 1.csv"]]


def test_an_import_brings_no_container_and_no_file_id(api, tab, workspace, attach, owner, open_tab):
    api.will(workspace.ran("s"))
    file = owner.get(f"/c/{tab.ask(attachments=attach()).id}/export/tooltrail/").json()
    (theirs,) = workspace.files
    open_tab(imported(owner, file).conversation.pk).ask("Next")
    assert (theirs in api.raw[-1].decode(), "container" in api.requests[-1], given(api)[-1]) == (
        False,
        False,
        ["số_ 1.csv"],
    )
    for block in (
        {"type": "container_upload", "file_id": theirs},
        {"type": "document", "source": {"type": "file", "file_id": theirs}},
    ):
        file["messages"][0]["blocks"] = [block]
        with pytest.raises(Unreadable, match="Files API"):
            native.read(file)


def test_a_photo_goes_without_its_exif_and_one_content_under_each_name(api, tab, workspace, attach):
    photo, exif = io.BytesIO(), Image.Exif()
    exif[0x010F] = "zzcamera"
    Image.new("RGB", (9, 9)).save(photo, "JPEG", exif=exif)
    tab.ask(attachments=attach(photo.getvalue(), "p.jpg") + attach(name="a.csv") + attach(name="b.csv"))
    assert given(api) == [["p.jpg", "a.csv", "b.csv"]]
    assert not any(b"zzcamera" in data for _name, _type, data in workspace.files.values())


def test_a_second_fault_behind_a_lost_file_ends_the_run(api, tab, workspace, attach):
    tab.ask(attachments=attach())
    workspace.files.clear()
    api.default = lambda body: Refusal(400, message=f"messages.1.content.0: {rules.BAD_SIGNATURE}")
    tab.ask("Next").shows("Retry")
    assert (len(api.raw), len(workspace.files)) == (4, 1)


@pytest.mark.parametrize(
    ("trouble", "words"), [("unnamed", "was lost"), ("changed", "was lost"), ("unfetched", "did not get")]
)
def test_claude_is_told_what_went_missing_with_the_next_message(api, tab, workspace, trouble, words):
    second = workspace.ran("t", *["file_gone"] * (trouble == "unfetched"), container=trouble)
    if trouble == "unnamed":
        del second[-2]["delta"]["container"]
    api.will(workspace.ran("s") if trouble == "changed" else reply("Hi."), second)
    tab.ask().ask().ask("Next").ask("Last")
    assert [words in str(message) for message in api.messages[4::2]] == [True, False]
