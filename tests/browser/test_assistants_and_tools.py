import json
import sys
from pathlib import Path

from playwright.sync_api import expect

from tests.browser.helpers import ask, box, button, row, violations
from tests.support.replies import call, reply
from tests.support.tab import eventually


def test_an_admin_defines_an_assistant_and_a_user_picks_it_and_its_tools(page, api, site):
    page.goto(f"{site.url}/admin/chatapp/assistant/add/")
    page.fill("[name=name]", "Poet")
    page.fill("[name=system]", "Rhyme.")
    page.fill("[name=starters]", "A verse, please")
    page.click("[name=_save]")
    page.goto(site.url)
    page.get_by_label("Assistant").select_option(label="Poet")
    expect(button(page, "A verse, please")).to_be_visible()
    page.get_by_role("button", name="Tools").click()
    page.get_by_label("echo").uncheck()
    page.get_by_label("Parallel calls").uncheck()
    page.keyboard.press("Escape")
    api.will(reply(call("echo", "off", value=1)))
    ask(page)
    expect(row(page, "off")).to_contain_text("switched off")
    page.reload()
    ask(page)
    body = api.requests[-1]
    assert (api.system, body["tool_choice"]["disable_parallel_tool_use"]) == ("Rhyme.", True)
    assert "echo" not in [tool["name"] for tool in body["tools"]]


def test_try_it(page, site):
    page.goto(f"{site.url}/admin/chatapp/catalogtool/?q=calculator")
    page.get_by_role("link", name="Try it").click()
    page.get_by_label("expression").fill("0.1 + 0.2")
    button(page, "Run").click()
    expect(page.locator("#result")).to_have_text("0.3")


def test_hundreds_of_tools_are_filtered_and_switched_by_server(visitor, process, api):
    script = str(Path(__file__).parents[1] / "support" / "mcp_many.py")
    counts = {"crm": "200", "wiki": "100"}
    servers = {name: {"command": sys.executable, "args": [script, count]} for name, count in counts.items()}
    (process.home / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    process.environment["TOOLTRAIL_MCP_CONFIG"] = str(process.home / "mcp.json")
    process.start().create_admin()
    visitor.add_cookies([{"name": "sessionid", "value": process.session, "url": process.url}])
    eventually(lambda: visitor.request.get(process.url).text().count("__tool_") == 600, 60)
    page = visitor.new_page()
    page.goto(process.url)
    box(page).fill("Not yet")
    page.get_by_role("button", name="Tools").click()
    page.get_by_label("All of crm").uncheck()
    page.get_by_label("Filter tools").fill("CRM _19")
    page.keyboard.press("Enter")
    expect(page.locator("[name=tool]:visible")).to_have_count(11)
    button(page, "All").click()
    expect(page.locator("[data-server=crm] .count")).to_have_text("11/200")
    assert violations(page) == []
    page.get_by_label("Filter tools").fill("wiki")
    button(page, "None").click()
    page.get_by_label("Filter tools").fill("nothing such")
    expect(page.get_by_text("No tool has that in its name.")).to_be_visible()
    page.reload()
    assert api.raw == []
    ask(page)
    assert {name for name in api.tools if "__" in name} == {f"crm__tool_{n}" for n in (19, *range(190, 200))}
