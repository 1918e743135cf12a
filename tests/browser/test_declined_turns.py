from playwright.sync_api import expect

from tests.browser.helpers import ask, button, said, violations
from tests.support.replies import DECLINED


def test_the_notice_of_a_refusal_edits_the_declined_message(page):
    ask(page, "Fine")
    ask(page, DECLINED)
    assert violations(page) == []
    button(page, "Edit your message").click()
    text = page.locator("#editor textarea")
    expect(text).to_have_value(DECLINED)
    text.fill("Reworded")
    page.locator("#editor .primary").click()
    expect(said(page)).to_have_text(["Fine", "OK.", "Reworded", "OK."])
