"""Typed text is kept whole, or refused with the limit: also after Back, a reload, and in a second tab."""

import json

from playwright.sync_api import expect

from tests.browser.helpers import (
    ask,
    away_and_back,
    box,
    button,
    log,
    row,
    say,
    second_tab,
    until,
    ways_to_return,
)
from tests.support.replies import call, reply
from tests.support.tab import eventually

PEM = "-----BEGIN KEY-----\nfirst/line+\nsecond line==\n-----END KEY-----"


def paste(field, text):
    """Unlike fill(), this is cut and changed as a person's paste is."""
    field.page.evaluate("text => navigator.clipboard.writeText(text)", text)
    field.press("ControlOrMeta+a")
    field.press("ControlOrMeta+v")


def test_a_secret_keeps_its_line_breaks_and_stays_out_of_the_browsers_storage(visitor, process, api):
    process.environment["TOOLTRAIL_TOOLS"] = "tests.support.secret_tools"
    process.start().create_admin()
    visitor.add_cookies([{"name": "sessionid", "value": process.session, "url": process.url}])
    (page := visitor.new_page()).goto(process.url)
    api.will(reply(call("crm_report", "card")), reply("Done"), reply(call("crm_report", "account")))
    say(page)
    button(page, "Approve").click()
    paste(page.get_by_label("CRM_TOKEN"), PEM)
    assert "BEGIN" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")
    for go in away_and_back, lambda page: page.reload():
        go(page)
        expect(page.get_by_label("CRM_TOKEN")).to_have_value("")
    paste(page.get_by_label("CRM_TOKEN"), "2026")
    page.keyboard.press("Enter")
    expect(page.locator("#problem")).to_contain_text("from 8 to")
    paste(page.get_by_label("CRM_TOKEN"), PEM)
    page.keyboard.press("Enter")
    until(page, "idle")
    (other := visitor.new_page()).goto(f"{process.url}/account/")
    paste(other.get_by_label("CRM_TOKEN"), f"{PEM}\nmore\n")
    other.keyboard.press("Enter")
    expect(other.get_by_text("Saved.")).to_be_visible()
    say(page)
    button(page, "Approve").click()
    until(page, "idle")
    assert f'"length": {len(PEM)},' in json.dumps(api.results["card"]["content"]).replace('\\"', '"')
    assert f'"length": {len(PEM) + 5},' in json.dumps(api.results["account"]["content"]).replace('\\"', '"')


def test_a_reason_and_an_answer_keep_their_lines(page, api):
    api.will(reply(call("pay", "pay"), call("ask_user", "ask", question="Where?")))
    say(page)
    until(page, "waiting")
    paste(row(page, "pay").get_by_label("Reason"), "No:\n1. Too much")
    paste(row(page, "ask").get_by_role("textbox"), "1 High St\nLeeds")
    for _ in ways_to_return(page):
        expect(row(page, "ask").get_by_role("textbox")).to_have_value("1 High St\nLeeds")
    button(page, "Answer").click()
    expect(row(page, "ask")).to_have_attribute("data-state", "success")
    button(page, "Deny").click()
    until(page, "idle")
    assert api.results["pay"]["content"].endswith("No:\n1. Too much")
    assert api.results["ask"]["content"] == "1 High St\nLeeds"


def test_instructions_that_are_too_long_are_refused_with_the_limit_and_kept(page, site):
    page.goto(f"{site.url}/account/")
    paste(page.locator("[name=instructions]"), "x" * 4503)
    button(page, "Save").click()
    for go in page.reload, page.go_back:
        expect(page.locator(".form-error")).to_contain_text("4000")
        expect(page.locator("[name=instructions]")).to_have_value("x" * 4503)
        go()
    expect(page.get_by_text("Saved.")).to_be_hidden()
    expect(second_tab(page).locator("[name=instructions]")).to_have_value("")


def test_a_title_that_is_too_long_is_refused_and_kept(page):
    ask(page)
    page.locator("[data-dialog=rename]").dispatch_event("click")
    paste(title := page.get_by_label("Title", exact=True), "x" * 201)
    title.press("Enter")
    expect(title).to_have_value("x" * 201)
    assert title.evaluate("box => box.validity.patternMismatch && box.title.includes('200')")


def test_escape_puts_an_edit_aside_and_cancel_drops_it(page):
    ask(page)
    editor = page.locator("#editor textarea")
    button(page, "Edit").click()
    editor.fill("A long rewording")
    for _ in ways_to_return(page):
        page.keyboard.press("Escape")
        button(page, "Edit").click()
        expect(editor).to_have_value("A long rewording")
    other = second_tab(page)
    button(other, "Edit").click()
    expect(other.locator("#editor textarea")).to_have_value("Hello")
    button(page.locator("#editor"), "Cancel").click()
    button(page, "Edit").click()
    expect(editor).to_have_value("Hello")


def test_a_draft_outlives_its_chat_and_the_page_says_what_happened(page, site):
    ask(page)
    away, deleting = second_tab(page), second_tab(page)
    box(page).fill("Half a thought")
    button(away, "Edit").click()
    away.locator("#editor textarea").fill("Another")
    away.goto(f"{site.url}/account/")
    deleting.locator("#delete form").evaluate("form => form.requestSubmit()")
    expect(page.locator("#problem")).to_contain_text("That chat was deleted")
    for _ in ways_to_return(page):
        expect(box(page)).to_have_value("Half a thought")
    away.go_back()
    expect(away.locator("#problem")).to_contain_text("That chat was deleted")
    expect(box(away)).to_have_value("Another")
    expect(deleting.locator("#problem")).to_be_hidden()
    box(page).press("Enter")
    expect(log(page).locator(".said")).to_have_text("Half a thought")
    until(page, "idle")


def close(tab, beside):
    """The tab hands its draft over as it goes, and other tabs learn of that a moment later."""
    draft = box(tab).input_value()
    tab.close()
    eventually(lambda: draft in beside.evaluate("JSON.stringify(localStorage)"))


def test_a_draft_outlives_its_tab_once(page):
    ask(page)
    other = second_tab(page)
    box(other).fill("Half a thought")
    box(page).fill("Another")
    close(other, page)
    for _ in range(2):
        page.reload()
        expect(box(page)).to_have_value("Half a thought\n\nAnother")
    ask(page, "The whole thought")
    page.reload()
    expect(box(page)).to_be_editable()
    expect(box(page)).to_have_value("")


def test_the_sign_in_page_drops_the_drafts_of_closed_tabs(page):
    other = second_tab(page)
    box(other).fill("Private")
    close(other, page)
    page.context.clear_cookies()
    page.reload()
    expect(button(page, "Sign in")).to_be_visible()
    eventually(lambda: page.evaluate("localStorage.length") == 0)
