"""What the composer shows is what is sent, and keys do what they seem to."""

import pytest
from playwright.sync_api import expect

from tests.browser.helpers import ask, box, button, log, row, say, until
from tests.support.replies import Gate, call, reply, text


def add_assistant(page, site, name):
    """Returns the admin's tab, still on that assistant's form."""
    admin = page.context.new_page()
    admin.goto(f"{site.url}/admin/chatapp/assistant/add/")
    admin.fill("[name=name]", name)
    admin.fill("[name=system]", f"Be {name}.")
    admin.click("[name=_continue]")
    page.reload()
    return admin


def pick(page, name):
    page.get_by_label("Assistant").select_option(label=name)
    expect(page.get_by_label("Model")).to_be_visible()


def test_choices_are_kept_through_reload_back_and_another_assistant(page, api, site):
    add_assistant(page, site, "Terse")
    page.get_by_role("button", name="Tools").click()
    page.get_by_label("echo").uncheck()
    page.get_by_label("Parallel calls").uncheck()
    page.keyboard.press("Escape")
    for name in "Terse", "Default", "Terse":
        pick(page, name)
    page.reload()
    page.get_by_role("link", name="Account").click()
    page.go_back()
    expect(page.get_by_label("Model")).to_be_visible()
    expect(page.get_by_label("echo")).not_to_be_checked()
    ask(page)
    body = api.requests[-1]
    assert (api.system, body["model"]) == ("Be Terse.", page.get_by_label("Model").input_value())
    assert body["tool_choice"]["disable_parallel_tool_use"]
    assert "echo" not in [tool["name"] for tool in body["tools"]]
    page.goto(site.url)
    expect(page.get_by_label("echo")).not_to_be_checked()
    expect(page.get_by_label("Parallel calls")).to_be_checked()


def test_a_chat_whose_assistant_was_withdrawn_asks_for_another(page, api, site):
    admin = add_assistant(page, site, "Brief")
    pick(page, "Brief")
    ask(page)
    admin.uncheck("[name=is_active]")
    admin.click("[name=_save]")
    box(page).fill("Go on")
    box(page).press("Enter")
    expect(page.locator("#withdrawn")).to_be_visible()
    page.reload()
    expect(page.locator("#withdrawn")).to_be_visible()
    expect(box(page)).to_have_value("Go on")
    assert len(api.requests) == 1
    pick(page, "Default")
    ask(page, "Go on")
    expect(log(page)).to_contain_text("From here on, the assistant is “Default”")


def test_a_message_sent_offline_decides_no_call_that_came_meanwhile(page, api, site):
    gate = Gate()
    api.will(reply(text("So", gate), call("pay", "unseen"), call("ask_user", "asked", question="Which?")))
    say(page)
    expect(log(page)).to_contain_text("So")
    page.context.set_offline(True)
    expect(page.locator("#offline")).to_be_visible()
    box(page).fill("Meanwhile")
    box(page).press("Enter")
    gate.open()
    site.tab(page.url.split("/")[-2]).until("waiting").close()
    page.context.set_offline(False)
    expect(log(page)).to_contain_text("Claude reads this at its next step")
    expect(row(page, "unseen")).to_have_attribute("data-state", "awaiting_approval")
    expect(page.get_by_text("Sending a message denies")).to_be_visible()
    expect(page.get_by_text("Sending a message answers")).to_be_visible()
    say(page, "No")
    expect(row(page, "unseen")).to_have_attribute("data-state", "denied")
    expect(row(page, "asked")).to_have_attribute("data-state", "success")
    expect(page.get_by_text("Sending a message denies")).to_be_hidden()


def test_the_error_of_being_offline_goes_with_its_cause(page, api):
    api.will([Gate()])
    say(page)
    page.context.set_offline(True)
    expect(page.locator("#offline")).to_be_visible()
    button(page, "Stop").click()
    expect(page.locator("#problem")).to_be_visible()
    page.context.set_offline(False)
    expect(page.locator("#problem")).to_be_hidden()
    button(page, "Stop").click()
    until(page, "idle")


@pytest.mark.parametrize("stopper", ["a tab", "a program"])
def test_a_waiting_message_returns_to_one_composer(page, api, site, stopper):
    api.will([Gate()])
    say(page)
    say(page, "Second")
    other = page.context.new_page()
    other.goto(page.url)
    expect(log(other)).to_contain_text("Second")
    if stopper == "a tab":
        button(other, "Stop").click()
        expect(box(other)).to_have_value("Second")
    else:
        site.tab(page.url.split("/")[-2]).stop().close()
    for each in page, other:
        until(each, "idle")
        expect(each.locator("[data-returned]")).to_have_count(0)
    assert sorted(box(each).input_value() for each in (page, other)) == ["", "Second"]


def test_escape_closes_inspect_before_it_stops_the_run(page, api):
    ask(page)
    api.will(reply(text("So", gate := Gate(), " far")))
    say(page)
    page.get_by_role("link", name="View as JSON").first.click()
    box(page).press("Escape")
    expect(page.locator("#inspector")).to_be_hidden()
    gate.open()
    expect(log(page)).to_contain_text("So far")


def test_enter_makes_a_new_line_on_a_touch_keyboard(browser, site, api):
    with browser.new_context(has_touch=True, is_mobile=True) as phone:
        phone.add_cookies([{"name": "sessionid", "value": site.session, "url": site.url}])
        page = phone.new_page()
        page.goto(site.url)
        box(page).fill("One")
        box(page).press("Enter")
        box(page).press_sequentially("Two")
        expect(box(page)).to_have_value("One\nTwo")
        button(page, "Send").tap()
        expect(log(page)).to_contain_text("OK.")
