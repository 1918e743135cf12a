import re

from playwright.sync_api import expect

from tests.browser.helpers import ask, button, log, row, violations_light_or_dark
from tests.support.replies import call, reply


def test_a_bad_answer_is_rated_and_the_admin_opens_it_at_its_turn(page, api, site):
    api.will(reply("A wrong figure."), reply("A better one."))
    ask(page, "To be rated")
    button(page, "Bad answer").dblclick(delay=100)
    button(page, "Add a comment").click()
    page.locator("#comment textarea").fill("It is <b>off</b>\nby ten")
    button(page.locator("#comment"), "Save").click()
    expect(button(page, "Edit your comment")).to_be_visible()
    page.reload()
    expect(button(page, "Bad answer")).to_have_attribute("aria-pressed", "true")
    button(page, "Regenerate").click()
    expect(log(page)).to_contain_text("A better one.")
    expect(button(page, "Bad answer")).to_have_attribute("aria-pressed", "false")
    page.goto(f"{site.url}/admin/")
    page.locator("#pages").get_by_role("link", name="Ratings").click()
    page.get_by_role("link", name="To be rated").click()
    expect(page.locator(".linked")).to_contain_text(re.compile("A wrong figure.*It is <b>off</b>", re.S))


def test_axe_finds_nothing_in_the_admin_light_or_dark(page, api, site):
    api.will(reply(call("fail", "axe_fail", message="No"), call("echo", value={"a": 1})))
    ask(page)
    button(page, "Good answer").click()
    expect(button(page, "Add a comment")).to_be_visible()
    execution = row(page, "axe_fail").get_attribute("data-execution")
    paths = [f"chatapp/conversation/{page.url.split('/')[-2]}/{each}/" for each in ("change", "delete")]
    paths += [f"chatapp/toolcall/{execution}/change/", "chatapp/catalogtool/1/change/"]
    paths += ["", "chatapp/assistant/add/", "chatapp/invitation/add/", "auth/user/1/change/"]
    page.goto(f"{site.url}/admin/chatapp/catalogtool/?q=send_mail")
    paths.append(page.get_by_role("link", name="Try it").get_attribute("href").removeprefix("/admin/"))
    lists = page.locator("#pages a").evaluate_all("links => links.map((link) => link.href)")
    assert len(lists) > 10
    found = []
    for url in [*lists, *(f"{site.url}/admin/{path}" for path in paths)]:
        assert page.goto(url).ok, url
        found += violations_light_or_dark(page)
    assert found == []
