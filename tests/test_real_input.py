"""The main job, in one conversation with a real server, on tools and files as other people make them."""

import json
import re
import shutil

import pytest

from tests.support import fetch
from tests.support.offline import ROOT
from tests.support.replies import Refusal, call, reply
from tests.support.servers import missing
from tests.support.tab import eventually

pytestmark = pytest.mark.slow

LESSON = """
from datetime import date
from anthropic.types import ToolParam

def get_current_datetime(date_format="%Y"):
    return date(2030, 1, 2).strftime(date_format)

get_current_datetime_schema = ToolParam({
    "name": "get_current_datetime",
    "description": "Returns the date.",
    "input_schema": {"type": "object", "properties": {"date_format": {"type": "string"}}, "required": []},
})
"""
SALES = '''
import functools
import pandas as pd
from tools import tool

def closed_years_only(function):
    @functools.wraps(function)
    def checked(**arguments):
        if arguments["năm"] > 2029:
            raise PermissionError("That year is not closed")
        return function(**arguments)
    return checked

@closed_years_only
@tool(read_only=True)
def sales(năm: int):
    """List a year's sales."""
    return pd.DataFrame({"day": pd.date_range(f"{năm}-01-01", periods=100), "sum": range(100)})
'''
MENU = "plat;prix\r\ncrème brûlée;7 €\r\n"


def real_server(name, *arguments):
    script = ROOT / f"node_modules/@modelcontextprotocol/server-{name}/dist/index.js"
    if not (script.exists() and shutil.which("node")):
        missing("The real MCP servers need Node and `npm install`.")
    return {"command": "node", "args": [str(script), *arguments]}


def set_up(process):
    (process.home / "shared").mkdir()
    (process.home / "shared/note.txt").write_text("Phở at noon", encoding="utf-8")
    servers = {"files": real_server("filesystem", "shared"), "everything": real_server("everything")}
    for name, text in ("lesson.py", LESSON), ("sales.py", SALES), ("mcp.json", json.dumps(servers)):
        (process.home / name).write_text(text, encoding="utf-8")
    process.environment["TOOLTRAIL_TOOLS"] = f"{process.home}/lesson.py,{process.home}/sales.py"
    process.environment["TOOLTRAIL_MCP_CONFIG"] = f"{process.home}/mcp.json"


def calls(process):
    return [
        call("get_current_datetime", "lesson", date_format="%d.%m.%Y"),
        call("sales", "closed", nam=2029),
        call("sales", "open", nam=2030),
        call("files__read_multiple_files", "file", paths=json.dumps([f"{process.home}/shared/note.txt"])),
        call("everything__get-resource-links", "links", count=1),
    ]


def test_the_main_job_runs_on_real_input(api, process):
    set_up(process)
    tab = process.start().create_admin().tab()
    assert re.search(r"get_current_datetime in \S+lesson.py replaces the built-in", process.log.read_text())
    eventually(lambda: process.log.read_text().count("is connected") == 2, 60)
    with fetch.Client(base_url=process.url, cookies={"sessionid": process.session}) as client:
        client.get("/")
        headers = {"X-CSRFToken": client.cookies["csrftoken"]}
        chip = client.post(f"/c/{tab.id}/files/?name=a.csv", content=MENU.encode("cp1252"), headers=headers)

    api.will(reply(*calls(process)), Refusal(429, headers={"retry-after": "0"}), reply("All done."))
    tab.send(attachments=[chip.json()["ticket"]]).until("waiting")
    for id_ in "file", "links":
        tab.click("Approve", f'[data-tool-use-id="{id_}"]')
    tab.until("idle").shows("All done.").shows("Windows-1252")

    results = {id_: result["content"] for id_, result in api.results.items()}
    assert api.messages[0]["content"][0]["source"]["data"] == MENU
    assert results["lesson"] == "02.01.2030"
    assert [row["sum"] for row in json.loads(results["closed"])] == list(range(100))
    assert results["open"] == "Error: That year is not closed"
    assert "Phở at noon" in results["file"]
    assert "Resource 1" in results["links"]
    assert 'The MCP server "everything" says' in api.system
    assert (len(api.raw), api.raw[1]) == (3, api.raw[2])
    assert process.tab(tab.id).shown == tab.shown
