"""The admin on a small laptop."""

import pytest
from playwright.sync_api import expect

from tests.browser.helpers import ask, button
from tests.support.replies import call, reply

OVERFLOWING = """() => [...document.querySelectorAll("html, #pages, .results, .results tbody tr > *")]
    .filter((each) => each.scrollWidth > each.clientWidth + 1)
    .map((each) => each.id || each.className || each.tagName)"""


@pytest.mark.parametrize("language", ["en", "vi"])
def test_the_menu_is_one_row_of_groups_and_no_list_is_cut(page, api, site, language):
    name = "company_warehouse__look_up_the_stock_of_a_product"
    api.will(reply(call(name, f"toolu_01A09q90qw90lq917835lq{language}"), call("echo", value=1)))
    ask(page, "Which of our forty suppliers have https://shop.example/a/long/address/with/no/break in stock?")
    button(page, "Bad answer").click()
    expect(button(page, "Add a comment")).to_be_visible()
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(f"{site.url}/admin/auth/user/")
    expect(page.locator("#result_list thead")).to_contain_text("Active")
    page.context.add_cookies([{"name": "django_language", "value": language, "url": site.url}])
    page.reload()
    expect(page.locator("#pages a:visible")).to_have_count(4)
    page.locator("#pages summary").first.click()
    expect(page.locator("#pages a:visible")).to_have_count(7)
    links = page.locator("#pages a").evaluate_all("all => all.map((each) => each.href)")
    cut = {}
    for url in links:
        page.goto(url)
        expect(page.locator("#pages [aria-current]")).to_be_visible()
        assert page.locator("#pages").bounding_box()["height"] < 40
        cut[url] = page.evaluate(OVERFLOWING)
    assert {url: parts for url, parts in cut.items() if parts} == {}
