"""Sub-agents in the page."""

from playwright.sync_api import expect

from tests.browser.helpers import button, row, say, until, violations_light_or_dark
from tests.support.replies import call, reply
from tests.support.sub_agents import delegating


def test_a_row_opens_to_its_calls_live_and_what_waits_shows_unopened(page, site, api):
    north = [reply(call("read", "n_read")), reply(call("write", "n_write")), reply("North is fine.")]
    api.will(delegating(api, north=north, south=[reply(call("pay", "s_pay", to="Tejo"))]))
    say(page, "Audit them")
    expect(row(page, "north")).to_contain_text("Now: read")
    expect(row(page, "n_read")).to_have_count(0)
    row(page, "north").locator("summary").first.click()
    row(page, "n_read").locator("summary").click()
    site.marks.release("n_read")
    expect(row(page, "n_write")).to_have_attribute("data-state", "running")
    expect(page.get_by_text("result of n_read").last).to_be_visible()
    assert violations_light_or_dark(page) == []

    page.get_by_role("button", name="2 sub-agents in parallel").click()
    expect(row(page, "north")).to_be_hidden()
    button(page, "Approve").click()
    expect(row(page, "south")).to_have_attribute("data-state", "success")
    page.get_by_role("button", name="2 sub-agents in parallel").click()

    page.get_by_role("link", name="Open this sub-agent").click()
    expect(row(page, "n_write")).to_have_attribute("data-state", "running")
    expect(page.locator("#message")).to_be_hidden()
    assert violations_light_or_dark(page) == []
    page.get_by_role("link", name="Back to its chat").click()
    button(page, "Cancel it").click()
    until(page, "idle")
    expect(row(page, "n_write")).to_have_attribute("data-state", "cancelled")
    site.marks.release("n_write")
