"""Calls that wait for the user, and calls that nobody waits for."""

from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.browser.helpers import box, button, log, markup, row, say, until
from tests.support.replies import Gate, call, reply


def mail(id_):
    return call("send_mail", id_, to=["an@example.com"], body="\nHi,\nbye")


def test_an_input_is_corrected_while_a_sibling_runs(page, api, site):
    api.will(reply(mail("fix"), call("read", "beside")))
    say(page)
    row(page, "fix").get_by_text("Correct the input").click()
    expect(row(page, "fix").get_by_label("body")).to_have_value("\nHi,\nbye")
    row(page, "fix").get_by_label("body").fill("Hello,\nthanks")
    row(page, "fix").get_by_role("textbox", name="to", exact=True).fill("nobody")
    site.marks.release("beside")
    until(page, "waiting")
    button(page, "Approve").click()
    expect(page.locator("#problem")).to_contain_text("“to” must be JSON")
    row(page, "fix").get_by_role("textbox", name="to", exact=True).fill('["b@example.com"]')
    button(page, "Approve").click()
    until(page, "idle")
    assert '"to": ["b@example.com"], "body": "Hello,\\nthanks"' in api.results["fix"]["content"][0]["text"]


def test_one_is_denied_with_a_reason_and_the_rest_are_approved_together(page, api):
    api.will(reply(mail("one"), mail("two"), mail("three")))
    say(page)
    row(page, "two").get_by_label("Reason").fill("Sent already")
    button(row(page, "two"), "Deny").click()
    button(page, "Approve all 2").click()
    until(page, "idle")
    assert [each["is_error"] for each in api.results.values()] == [False, True, False]
    assert api.results["two"]["content"].endswith("Sent already")


def test_a_double_click_approves_only_the_call_under_the_first_click(page, api):
    api.will(reply(call("pay", "first"), call("pay", "second")))
    say(page)
    until(page, "waiting")
    spot = button(row(page, "first"), "Approve").bounding_box()
    page.clock.pause_at(datetime.now(UTC) + timedelta(minutes=1))
    page.mouse.click(spot["x"] + 5, spot["y"] + 5)
    expect(row(page, "first")).to_have_attribute("data-state", "success")
    spot = button(row(page, "second"), "Approve").bounding_box()
    page.mouse.click(spot["x"] + 5, spot["y"] + 5)
    page.clock.resume()
    button(row(page, "second"), "Deny").click()
    expect(row(page, "second")).to_have_attribute("data-state", "denied")


def test_a_question_takes_a_choice_or_own_words_after_a_reload(page, api):
    api.will(
        *(reply(call("ask_user", id_, question="Which?", choices=["Red", "Blue"])) for id_ in ("q1", "q2"))
    )
    say(page)
    expect(page.locator("#announcer")).to_have_text("Which?")
    button(row(page, "q1"), "Blue").click()
    expect(row(page, "q2")).to_be_visible()
    page.reload()
    until(page, "waiting")
    row(page, "q2").get_by_role("textbox").fill("Green")
    page.keyboard.press("Escape")  # Which stops nothing from here.
    page.keyboard.press("Enter")
    until(page, "idle")
    assert [each["content"] for each in api.results.values()] == ["Blue", "Green"]
    expect(box(page)).to_be_focused()


def test_an_early_call_is_drawn_beside_claudes_writing(page, api):
    api.will(
        reply(call("echo", value=0), call("echo", "early", value=1), gate := Gate(), call("echo", value=2))
    )
    say(page)
    expect(row(page, "early")).to_have_attribute("data-state", "success")
    expect(log(page).locator(".writing .duration")).to_contain_text(" s")
    gate.open()
    until(page, "idle")
    watched = markup(page)
    page.reload()
    assert markup(page) == watched


def test_the_demos_background_call_is_cancelled_and_its_late_result_links_back(page):
    page.locator("[data-demo][data-prompt^='Build the report']").dispatch_event("click")
    expect(log(page)).to_contain_text("You can go on chatting")
    button(log(page), "Cancel").click()
    until(page, "idle")
    page.get_by_role("link", name="Go to its request").click()
    expect(page.locator("[data-tool-use-id].linked")).to_be_visible()
    page.get_by_role("link", name="Go to its late result").click()
    expect(page.locator("[data-late-result].linked")).to_contain_text("pressed Cancel")
