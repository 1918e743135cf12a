from playwright.sync_api import expect

from tests.browser.helpers import ask, button, violations
from tests.support.replies import Gate, call, reply


def test_a_conversation_becomes_a_check_and_a_new_prompt_is_tried_on_it(page, api, site):
    page.goto(f"{site.url}/admin/chatapp/assistant/add/")
    page.fill("[name=name]", "Sums")
    page.fill("[name=system]", "You do sums.\nUse the calculator.")
    page.click("[name=_continue]")
    form = page.url
    page.goto(site.url)
    page.get_by_label("Assistant").select_option(label="Sums")
    api.will(reply(call("calculator", expression="6*7")), reply("It is 42."))
    api.will(reply(call("calculator", expression="42/2")), reply("Half is 21."))
    ask(page, "What is six times seven?")
    ask(page, "And half of that?")
    page.goto(page.url.replace("/c/", "/admin/chatapp/conversation/") + "change/")
    button(page, "Save as a check").click()
    expect(page.get_by_text("This is a check.")).to_be_visible()

    page.goto(form)
    page.fill("[name=system]", "You do sums.\nAnswer in words.")
    button(page, "Try on checks…").click()
    expect(page.get_by_text("Likely cost: $0.")).to_be_visible()
    api.will(reply(call("calculator", expression="6*7")), reply("Forty-two."))
    api.will(reply(gate := Gate(), "Let me see.", call("calculator", expression="42*0.5")))
    button(page, "Start the trial").dblclick()
    expect(page.locator("output")).to_have_text("1 / 2")
    assert violations(page, ".checks") == []
    gate.open()
    expect(page.get_by_text("different: 1")).to_be_visible()
    assert (violations(page, ".checks"), len(api.raw)) == ([], 7)
    page.emulate_media(color_scheme="dark")
    assert violations(page, ".checks") == []

    button(page, "Save the assistant").click()
    page.goto(form)
    expect(page.locator("[name=system]")).to_have_value("You do sums.\nAnswer in words.")
    page.get_by_role("link", name="Earlier prompts").click()
    page.get_by_role("link", name="Go back to before this change").click()
    expect(page.locator("[name=system]")).to_have_value("You do sums.\nUse the calculator.")
    page.fill("[name=system]", "You do sums.\nUse the calculator, always.")
    page.click("[name=_continue]")
    expect(page.locator(".messagelist .success")).to_be_visible()
    expect(page.get_by_text("aren't saved yet")).to_have_count(0)
    expect(page.locator("[name=system]")).to_have_value("You do sums.\nUse the calculator, always.")
