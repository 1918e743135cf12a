from playwright.sync_api import expect

from tests.browser.helpers import ask, box, button, log, row, said, say, until
from tests.support.replies import Gate, Refusal, call, reply, text
from tests.support.servers import PASSWORD


def test_a_reload_joins_mid_word_and_keeps_the_draft(page, api):
    api.will(reply(text("one tw", gate := Gate(), "o three")))
    say(page)
    expect(log(page)).to_contain_text("one tw")
    box(page).fill("A draft")
    page.reload()
    expect(log(page)).to_contain_text("one tw")
    gate.open()
    expect(said(page)).to_have_text(["Hello", "one two three"])
    expect(box(page)).to_have_value("A draft")


def test_a_message_sent_in_an_outage_is_delivered_once(visitor, process, api):
    process.start().create_admin()
    visitor.add_cookies([{"name": "sessionid", "value": process.session, "url": process.url}])
    page = visitor.new_page()
    page.goto(process.url)
    ask(page)
    process.kill()
    expect(page.get_by_text("Offline")).to_be_visible()
    box(page).fill("Meanwhile")
    box(page).press("Enter")
    expect(page.locator("#unsent")).to_contain_text("Meanwhile")
    process.start()
    expect(said(page)).to_have_text(["Hello", "OK.", "Meanwhile", "OK."])
    expect(page.get_by_text("Offline")).to_be_hidden()
    expect(page.locator("#unsent")).to_be_empty()


def test_a_first_message_whose_ack_was_lost_is_not_sent_twice(page, api, site):
    def lose_answers(route):
        route.connect_to_server().on_message(lambda message: answers.append(message))

    answers = []
    page.route_web_socket("**/ws/**", lose_answers)
    page.reload()
    box(page).fill("Only once")
    box(page).press("Enter")
    while not any("OK." in answer for answer in answers):
        page.wait_for_timeout(20)
    page.close()
    again = page.context.new_page()
    again.goto(site.url)
    expect(said(again)).to_have_text(["Only once", "OK."])
    expect(again.locator("#unsent")).to_be_empty()
    assert len(api.requests) == 1


def test_stop_returns_a_waiting_message_to_the_composer(page, api):
    api.will(reply(text("Busy", Gate())))
    say(page)
    say(page, "Later")
    expect(log(page)).to_contain_text("Claude reads this at its next step")
    button(page, "Stop").click()
    expect(box(page)).to_have_value("Later")
    page.reload()
    expect(box(page)).to_have_value("Later")
    expect(log(page)).not_to_contain_text("Later")


def test_an_approval_in_one_tab_shows_in_the_other(page, api):
    api.will(reply(call("pay", "two_tabs", to="Someone")))
    say(page)
    until(page, "waiting")
    other = page.context.new_page()
    other.goto(page.url)
    expect(row(other, "two_tabs").locator(".approval")).to_contain_text("Someone")
    button(other, "Approve").click()
    expect(row(page, "two_tabs")).to_have_attribute("data-state", "success")


def test_a_retry_counts_down(page, api):
    api.will(Refusal(429, "rate_limit_error", headers={"retry-after": "3"}))
    say(page)
    expect(log(page)).to_contain_text("Retrying in 2 s")
    expect(said(page)).to_have_text(["Hello", "OK."])


def test_a_message_past_the_limit_stays_in_the_composer(page):
    box(page).fill("x" * 200_001)
    box(page).press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("TOOLTRAIL_MAX_MESSAGE_CHARS")
    assert len(box(page).input_value()) == 200_001


def test_signing_out_in_one_tab_signs_the_other_out(visitor, site):
    page = visitor.new_page()
    page.goto(site.url)
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(PASSWORD)
    button(page, "Sign in").click()
    expect(box(page)).to_be_visible()
    other = visitor.new_page()
    other.goto(site.url)
    button(page, "Sign out").click()
    expect(button(other, "Sign in")).to_be_visible()
