"""Sources, downloads of code, SVG, and the composer's effort and tools, in the page."""

import pytest
from playwright.sync_api import expect

from tests.browser.helpers import ask, button, log, until, violations_light_or_dark
from tests.support.replies import reply

SVG = """<svg viewBox="0 0 20 10" onload="alert(1)"><script>alert(2)</script>
<image xlink:href="/healthz?fetched"/><rect width="9" height="9"/></svg>"""


def test_a_mark_opens_its_passage_and_leads_to_its_call(page):
    button(page, "Sources").click()
    page.get_by_role("button", name="Source 2: Refund limits").click()
    until(page, "idle")
    card = page.locator(".cited:popover-open")
    expect(card).to_contain_text("A refund of over €100 needs the approval of Finance.")
    assert violations_light_or_dark(page) == []
    card.get_by_role("link", name="Found by search_policies").click()
    expect(page.locator(".call.linked .result")).to_be_visible()


@pytest.mark.parametrize(("language", "name"), [("python", "code.py"), ("csv", "code.csv"), ("", "code.txt")])
def test_a_code_block_downloads(page, api, language, name):
    api.will(reply(f"```{language}\nx = '<é>'\n```"))
    ask(page)
    with page.expect_download() as saved:
        button(log(page), "Download").click()
    assert (saved.value.suggested_filename, saved.value.path().read_text("utf-8")) == (name, "x = '<é>'\n")


def test_an_svg_is_a_picture_that_runs_and_fetches_nothing(page, api):
    seen = []
    page.on("dialog", lambda dialog: seen.append(dialog.dismiss()))
    page.on("request", lambda sent: "fetched" in sent.url and seen.append(sent.url))
    api.will(reply(f"```svg\n{SVG}\n```\n\n```xml\n<svg><broken</svg>\n```"))
    ask(page)
    drawn, broken = page.locator(".diagram").all()
    expect(broken.get_by_text("<svg><broken</svg>")).to_be_visible()
    expect(drawn.locator("img")).not_to_have_js_property("naturalWidth", 0)
    policy = page.request.get(
        page.url.partition("/c/")[0] + drawn.locator("img").get_attribute("src")
    ).headers
    assert (seen, policy["content-security-policy"].endswith("sandbox")) == ([], True)


def test_the_effort_is_chosen_and_the_tools_carry_over(page, site, api):
    def tick(is_on):
        page.locator("[popovertarget=tool-list]").click()
        with page.expect_response("**/account/tools/"):
            page.get_by_label("calculator").set_checked(is_on)
        page.keyboard.press("Escape")

    page.get_by_label("How hard Claude thinks").select_option(label="Low effort")
    tick(False)
    ask(page)
    assert api.requests[-1]["output_config"] == {"effort": "low"}
    page = page.context.new_page()
    page.goto(site.url)
    ask(page)
    assert ("calculator" in api.tools, "output_config" in api.requests[-1]) == (False, False)
    tick(True)
    page.goto(site.url)
    expect(page.get_by_label("calculator")).to_be_checked()
