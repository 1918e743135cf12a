"""What a person saw is what happens: also after Back, after a reload, and beside a second tab."""

import json
import re
import uuid

import pytest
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
    violations,
    ways_to_return,
)
from tests.support.replies import Refusal, call, reply


@pytest.fixture
def two_wait(page, api):
    api.will(reply(*(call("send_mail", id_, to=[], body="Hi", copies=200) for id_ in ("first", "second"))))
    say(page)
    until(page, "waiting")
    return page


def fold(page, id_):
    row(page, id_).get_by_text("Correct the input").click()


def correct(page, id_, copies):
    fold(page, id_)
    row(page, id_).get_by_label("copies").fill(copies)


def shown(page, id_):
    return row(page, id_).locator(".approval dd:visible").last


def copies_sent(api):
    """An edited call's result has a note after it."""
    contents = [each["content"] for each in api.results.values()]
    return [json.loads(each if isinstance(each, str) else each[0]["text"])["copies"] for each in contents]


def test_a_correction_stays_on_its_own_card_and_in_view(two_wait, api):
    page = two_wait
    correct(page, "second", "999")
    fold(page, "second")
    for _ in ways_to_return(page):
        expect(shown(page, "first")).to_have_text("200")
        expect(shown(page, "second")).to_have_text("999")
        expect(row(page, "second")).not_to_contain_text("200", use_inner_text=True)
    assert violations(page) == []
    expect(shown(second_tab(page), "second")).to_have_text("200")
    button(row(page, "first"), "Approve").click()
    expect(row(page, "first")).to_have_attribute("data-state", "success")
    expect(shown(page, "second")).to_have_text("999")
    button(row(page, "second"), "Approve").click()
    until(page, "idle")
    assert copies_sent(api) == [200, 999]


def test_a_value_that_the_browser_restores_into_a_folded_box_never_runs(two_wait, api):
    page = two_wait
    correct(page, "second", "999")
    other = second_tab(page)
    away_and_back(other)
    row(other, "first").get_by_label("copies").evaluate("box => box.value = '999'")
    button(other, "Approve all 2").click()
    until(page, "idle")
    assert copies_sent(api) == [200, 200]


def test_a_click_before_the_socket_has_opened_is_acted_on(two_wait):
    two_wait.add_init_script(
        "addEventListener('DOMContentLoaded', () => document.querySelector('[data-decide=approve]').click())"
    )
    two_wait.reload()
    expect(row(two_wait, "first")).to_have_attribute("data-state", "success")
    button(two_wait, "Stop").click()
    until(two_wait, "idle")


def test_a_corrected_field_still_spells_out_what_cant_be_seen(two_wait):
    fold(two_wait, "first")
    row(two_wait, "first").get_by_label("body").fill("Hi\u202e\U000e0041")
    fold(two_wait, "first")
    expect(row(two_wait, "first").locator("dd.corrected:visible")).to_have_text(r"Hi\u{202e}\u{e0041}")


def test_approve_all_runs_all_or_none_and_names_the_call_at_fault(two_wait, api):
    page = two_wait
    correct(page, "first", "7")
    fold(page, "first")
    correct(page, "second", "1.5")
    other = second_tab(page)
    for _ in ways_to_return(page):
        button(page, "Approve all 2").click()
        expect(page.locator("#problem")).to_contain_text("Nothing was approved. send_mail …cond: “copies”")
        expect(other.locator(".approval")).to_have_count(2)
    correct(page, "second", "8")
    button(page, "Approve all 2").click()
    until(other, "idle")
    assert copies_sent(api) == [7, 8]


def test_an_invalid_correction_is_explained_in_the_users_language(two_wait, site):
    page = two_wait
    correct(page, "first", "1.5")
    page.context.add_cookies([{"name": "django_language", "value": "vi", "url": site.url}])
    page.reload()
    row(page, "first").locator("[data-decide=approve]").click()
    expect(page.locator("#problem")).to_contain_text('“copies” phải có kiểu "integer".')


def test_regenerate_and_edit_say_what_already_ran_and_ask(page, api):
    api.will(reply(call("pay", "paid", to="Acme")))
    say(page)
    button(page, "Approve").click()
    until(page, "idle")
    asking = page.get_by_role("dialog", name="These calls already ran")
    for _ in ways_to_return(page):
        button(page, "Regenerate").click()
        expect(asking).to_contain_text('pay {"to":"Acme"}')
        assert violations(page) == []
        button(asking, "Cancel").click()
    other = second_tab(page)
    button(other, "Edit").click()
    other.locator("#editor textarea").fill("Reworded")
    button(other, "Save and go on").click()
    expect(other.locator("#repeat")).to_be_visible()
    other.keyboard.press("Escape")
    expect(other.locator("#editor textarea")).to_have_value("Reworded")
    assert len(api.requests) == 2
    button(other, "Save and go on").click()
    button(other, "Go on anyway").click()
    expect(log(page).locator(".said")).to_have_text("Reworded")
    until(page, "idle")


def test_a_chat_follows_its_assistants_model_unless_one_was_chosen(visitor, process, api):
    process.environment["TOOLTRAIL_MODELS"] = "claude-sonnet-5-6,claude-opus-5-6,claude-haiku-5-5"
    process.start().create_admin()
    visitor.add_cookies([{"name": "sessionid", "value": process.session, "url": process.url}])
    admin, following, chosen = (visitor.new_page() for _ in range(3))
    admin.goto(f"{process.url}/admin/chatapp/assistant/add/")
    admin.fill("[name=name]", "Desk")
    admin.check("[name=is_default]")
    admin.click("[name=_continue]")
    expect(admin.get_by_text("added successfully")).to_be_visible()
    for page in following, chosen:
        page.goto(process.url)
    chosen.get_by_label("Model").select_option("claude-opus-5-6")
    for page in following, chosen:
        ask(page)
    stale = second_tab(following)
    admin.fill("[name=model]", "claude-haiku-5-5")
    admin.click("[name=_save]")
    expect(admin.get_by_text("changed successfully")).to_be_visible()

    ask(stale)
    expect(stale.get_by_label("Model")).to_have_value("claude-haiku-5-5")
    for page, model in (following, "claude-haiku-5-5"), (chosen, "claude-opus-5-6"):
        away_and_back(page)
        ask(page)
        page.reload()
        expect(page.get_by_label("Model")).to_have_value(model)
    models = [body["model"].split("-")[1] for body in api.requests]
    assert models == ["sonnet", "opus", "haiku", "haiku", "opus"]


def test_escape_leaves_a_background_job_running(visitor, process, api):
    api.offer_async_tools()
    process.start().create_admin()
    visitor.add_cookies([{"name": "sessionid", "value": process.session, "url": process.url}])
    (page := visitor.new_page()).goto(process.url)
    api.will(reply(call("crawl", "job")))
    say(page)
    expect(log(page)).to_contain_text("You can go on chatting")
    for _ in ways_to_return(page):
        box(page).press("Escape")
    box(second_tab(page)).press("Escape")
    say(page, "Still there?")  # Any Stop would have been acted on before this.
    expect(page.locator("[data-tool-use-id]")).to_have_attribute("data-state", "running")
    button(page, "Stop").click()
    until(page, "idle")


def test_a_program_cant_bring_back_a_chat_that_was_deleted(page, api, site):
    token, id_ = site.run("token", "admin").stdout.strip(), uuid.uuid4()
    body = {"id": str(uuid.uuid4()), "text": "Pay the deleted invoice"}

    def request():
        address = f"{site.url}/api/conversations/{id_}/messages"
        return page.request.post(address, data=body, headers={"Authorization": f"Bearer {token}"})

    api.will(reply(call("pay", "once")))
    assert request().json()["state"] == "waiting"
    page.goto(f"{site.url}/c/{id_}/")
    other = second_tab(page)
    page.locator("#delete form").evaluate("form => form.requestSubmit()")
    expect(other).to_have_url(f"{site.url}/")
    expect(page).to_have_url(f"{site.url}/")
    for _ in ways_to_return(page):
        assert request().status == 410
        expect(page.locator("#conversations")).not_to_contain_text("deleted invoice")
    assert len(api.requests) == 1


def clipboard(page):
    page.bring_to_front()
    return page.evaluate("navigator.clipboard.readText()")


def stop_timers(page):
    """A Copy button says its word for only two seconds."""
    page.clock.install(time=0)
    page.clock.pause_at(3600)


def test_copy_says_so_if_the_server_cant_be_reached(page, api):
    api.will(reply("The answer"))
    ask(page)
    stop_timers(page)
    page.evaluate("navigator.clipboard.writeText('old')")
    page.context.route("**/answers/**", lambda route: route.abort())
    for _ in ways_to_return(page):
        button(page, "Copy").click()
        expect(button(page, "Not copied")).to_be_visible()
    assert clipboard(page) == "old"
    page.context.unroute("**/answers/**")
    other = second_tab(page)
    button(other, "Copy").click()
    expect(button(other, "Copied")).to_be_visible()
    assert clipboard(other) == "The answer"


def test_copy_works_with_no_clipboard_api_as_over_plain_http(page, api):
    api.will(reply("Line one\n\n```\ncode\n```"))
    ask(page)
    stop_timers(page)
    other = second_tab(page)
    page.add_init_script("delete Navigator.prototype.clipboard")
    page.reload()
    for _ in ways_to_return(page):
        for index, text in enumerate(["code\n", "Line one\n\n```\ncode\n```"]):
            page.bring_to_front()
            log(page).locator("[data-copy]").nth(index).click()
            expect(log(page).locator("[data-copy]").nth(index)).to_have_text("Copied")
            assert clipboard(other) == text


def test_a_run_that_fails_in_another_chat_is_marked_and_counted_in_a_hidden_tab(visitor, process, api):
    process.start().create_admin()
    visitor.add_cookies([{"name": "sessionid", "value": process.session, "url": process.url}])
    hidden, page = visitor.new_page(), visitor.new_page()
    hidden.clock.install()
    hidden.add_init_script("Object.defineProperty(document, 'hidden', { value: true })")
    hidden.goto(process.url)
    page.goto(process.url)
    api.will(Refusal(402))
    ask(page)
    expect(page).to_have_title(re.compile(r"^\(1\) "))
    hidden.clock.run_for(61_000)
    expect(hidden).to_have_title("(1) Tooltrail")
    expect(hidden.get_by_role("img", name="failed")).to_be_visible()
    button(page, "Retry").click()
    expect(page).to_have_title("Hello · Tooltrail")
