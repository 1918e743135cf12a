import json

import pytest
from playwright.sync_api import expect

from tests.browser.helpers import button, row, say, until, violations
from tests.support.mcp_accounts import Service
from tests.support.replies import call, reply


@pytest.fixture
def page(visitor, process, api):
    services = {"crm": Service(), "tables": Service(guards="nothing", is_old=True)}
    config = process.home / "mcp.json"
    config.write_text(json.dumps({name: {"url": each.url} for name, each in services.items()}))
    process.environment |= {
        "TOOLTRAIL_MCP_CONFIG": str(config),
        "TOOLTRAIL_TOOLS": "tests.support.secret_tools",
    }
    process.start().create_admin()
    visitor.add_cookies([{"name": "sessionid", "value": process.session, "url": process.url}])
    (page := visitor.new_page()).goto(process.url)
    yield page
    process.kill()
    assert "zztail" not in process.log.read_text()
    for each in services.values():
        each.close()


def test_a_user_connects_enters_a_secret_and_answers_a_server(page, api, process):
    api.will(
        reply(
            call("crm__connect_account", "a"),
            call("crm_report", "b"),
            call("tables__book", "c"),
            call("tables__paint", "d"),
        )
    )
    say(page)
    button(page, "Approve all 3").click()
    expect(page.locator(".need")).to_have_count(4)
    until(page, "waiting")
    expect(page.locator("#will-decline")).to_be_visible()
    assert violations(page) == []

    page.get_by_role("link", name="Connect crm").click()
    expect(row(page, "a")).to_have_attribute("data-state", "success")
    page.get_by_label("CRM_TOKEN").fill("ab")
    button(page, "Store and run").click()
    expect(page.locator("#problem")).to_contain_text("CRM_TOKEN must have")
    page.get_by_label("CRM_TOKEN").fill("my-zztail")
    page.get_by_label("Guests").fill("4")
    page.get_by_label("Terrace").select_option("Yes")
    button(page, "Store and run").click()
    expect(row(page, "b")).to_have_attribute("data-state", "success")
    button(page, "Answer").click()
    button(page, "Red").click()
    until(page, "idle")
    assert json.loads(api.results["c"]["content"]) == {"guests": 4, "name": "Lan", "terrace": True}
    assert "zztail" not in page.content()

    page.goto(f"{process.url}/account/")
    assert violations(page) == []
    button(page, "Disconnect").click()
    page.get_by_role("link", name="Connect", exact=True).click()
    expect(button(page, "Disconnect")).to_be_visible()
    button(page, "Remove").click()
    expect(page.get_by_text("Not entered")).to_be_visible()
