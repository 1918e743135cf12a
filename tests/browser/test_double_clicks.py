"""A double click or a reload does nothing twice."""

import json
import re

from playwright.sync_api import expect

from tests.browser.helpers import ask, button, log, until
from tests.support.replies import Refusal
from tests.support.servers import PASSWORD


def double_click(page, target):
    """As a hand does it, with a gap in which the page may change under the pointer."""
    target.hover()
    for count in 1, 2:
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        page.wait_for_timeout(80)


def posts_of(page):
    posts = []
    page.on("request", lambda sent: sent.method == "POST" and posts.append(sent.url))
    return posts


def press_twice(target):
    """The second time while the next page loads. Playwright's mouse would wait for that page."""
    target.page.wait_for_load_state()  # The form is there before its script.
    target.evaluate("button => { button.click(); setTimeout(() => button.click(), 5) }")


def test_regenerate(page, api):
    ask(page)
    double_click(page, button(page, "Regenerate"))
    expect(log(page).locator(".versions")).to_contain_text("2 / 2")
    until(page, "idle")
    ask(page, "Next")
    assert len(api.requests) == 3


def test_the_summary_button(page, api):
    frames = []
    page.on("websocket", lambda socket: socket.on("framesent", frames.append))
    page.reload()
    api.will(Refusal(400, message="prompt is too long"))
    ask(page)
    page.get_by_role("button", name="from a summary").dblclick()
    expect(page.get_by_text("Claude goes on from a summary")).to_be_visible()
    until(page, "idle")
    assert [json.loads(each)["type"] for each in frames] == ["send", "summarize"]


def test_import_and_a_reload_of_its_report(page, site):
    logs = [{"messages": [{"role": "user", "content": words}]} for words in ("One", "Two")]
    file = {"name": "a.jsonl", "mimeType": "text/plain", "buffer": "\n".join(map(json.dumps, logs)).encode()}
    page.goto(f"{site.url}/import/")
    page.get_by_label("File").set_input_files(file)
    posts = posts_of(page)
    press_twice(button(page, "Import"))
    expect(page.locator("h1")).to_have_text("Imported 2 conversations")
    page.reload()
    expect(page.locator("h1")).to_have_text("Imported 2 conversations")
    assert len(posts) == 1


def test_try_it_and_a_reload_of_its_result(page, site):
    page.goto(f"{site.url}/admin/chatapp/catalogtool/?q=calculator")
    page.get_by_role("link", name="Try it").click()
    page.get_by_label("expression").fill("6 * 7")
    posts = posts_of(page)
    press_twice(button(page, "Run"))
    expect(page.locator("#result")).to_have_text("42")
    page.reload()
    expect(page.locator("#result")).to_have_text("42")
    expect(page.get_by_label("expression")).to_have_value("6 * 7")
    assert len(posts) == 1


def test_create_account(page, site):
    page.goto(f"{site.url}/admin/chatapp/invitation/add/")
    page.click("[name=_save]")
    link = page.locator(".secret-link").inner_text()
    page.context.clear_cookies()
    page.goto(link)
    page.fill("[name=username]", "twice")
    for name in "password1", "password2":
        page.fill(f"[name={name}]", PASSWORD)
    posts = posts_of(page)
    press_twice(button(page, "Create account"))
    expect(page).to_have_url(re.compile(f"{site.url}/$"))
    assert len(posts) == 1
