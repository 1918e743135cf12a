"""Values, folds, the sidebar and Inspect, as a reader uses them."""

import json
import re

from playwright.sync_api import expect

from tests.browser.helpers import ask, button, log, row, say, until
from tests.support.replies import Gate, call, reply, text


def opened(page, id_):
    row(page, id_).locator("summary.line").click()
    return row(page, id_).locator(".result")


def test_a_value_is_a_tree_that_changes_nothing_in_it(page, api):
    written = '{"2": "a\\nb <i>", "1": 12345678901234567890123, "1": 1.50, "": [], "deep": {"ok": true}}'
    api.will(reply(call("echo", "tree", value=written)))
    ask(page)
    result = opened(page, "tree")
    leaves = ['2 "a\nb <i>"', "1 12345678901234567890123", "1 1.50", '"" []', "ok true"]
    expect(result.locator(".leaf")).to_have_count(5)
    assert result.locator(".leaf").all_inner_texts() == leaves
    result.locator(".tree summary").click()
    expect(result.locator(".leaf").last).to_be_hidden()
    button(result, "Raw").click()
    expect(result.locator("pre")).to_have_text(written, use_inner_text=True)
    expect(result.locator(".tree")).to_be_hidden()
    narrow = result.bounding_box()["width"]
    button(result, "Full width").click()
    assert result.bounding_box()["width"] > 1.7 * narrow


def test_a_long_list_loads_whole_and_keeps_its_state_while_the_run_goes_on(page, api, site):
    rows = {"rows": [{"n": n} for n in range(250)], "more": False}
    api.will(reply(call("echo", "list", value=rows), call("read", "list_slow")))
    say(page)
    expect(row(page, "list")).to_have_attribute("data-state", "success")
    result = opened(page, "list")
    result.locator(".tree > details > summary").click()
    button(result, "… +150").click()
    site.marks.release("list_slow")
    until(page, "idle")
    button(result, "… +50").click()
    expect(result.locator(".tree details details")).to_have_count(250)
    button(result, "Copy").click()
    expect(button(result, "Copied")).to_be_visible()
    assert json.loads(page.evaluate("navigator.clipboard.readText()")) == rows
    expect(opened(page, "list_slow").locator(".views")).to_be_hidden()


def test_earlier_steps_open_by_a_click_or_a_link_and_never_close_under_a_reader(page, api):
    def steps(name, *before_the_second):
        api.will(reply(call("fail", f"{name}1", message="No")))
        api.will(reply(*before_the_second, call("echo", f"{name}2", value=1)))

    steps("fold")
    ask(page)
    expect(row(page, "fold1")).to_be_hidden()
    log(page).get_by_role("button", name="1 earlier step").click()
    expect(row(page, "fold1")).to_be_visible()
    page.reload()
    expect(row(page, "fold1")).to_be_hidden()
    page.goto(f"{page.url}#{row(page, 'fold1').get_attribute('id')}")
    expect(row(page, "fold1").locator(".result")).to_be_visible()
    steps("read", gate := Gate())  # The second step would fold the first away before it is opened.
    say(page)
    result = opened(page, "read1")
    expect(result).to_be_visible()
    gate.open()
    until(page, "idle")
    expect(log(page).locator(".steps [aria-expanded=true]")).to_have_count(2)
    expect(result).to_be_visible()


def test_an_answer_is_copied_as_markdown_and_leads_to_present(page, api):
    api.will(reply("I'll look.", call("echo", value=1)), reply("It is **one**.\n\n- $x^2$"))
    ask(page, "How many?")
    ask(page, "Thanks")
    first = log(page).locator(".turn").first
    button(first, "Copy").dblclick()
    expect(button(first, "Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "It is **one**.\n\n- $x^2$"
    expect(first.locator("summary")).to_have_text(
        re.compile(r"^[\d.]+ m?s · 2 model calls · \$"), use_inner_text=True
    )
    first.get_by_role("link", name="Present this turn").click()
    expect(page.get_by_role("heading", name="How many?")).to_be_visible()


def test_a_closed_group_still_shows_a_call_that_waits(page, api):
    api.will(reply(call("echo", "shut", value=1), call("pay", "shut_pay")))
    say(page)
    until(page, "waiting")
    log(page).get_by_role("button", name="2 calls").click()
    expect(row(page, "shut")).to_be_hidden()
    button(page, "Approve").click()
    until(page, "idle")
    expect(row(page, "shut_pay")).to_be_hidden()
    log(page).get_by_role("button", name="2 calls").click()
    expect(log(page).locator(".group").get_by_role("link", name="What Claude was sent")).to_be_visible()


def test_the_sidebar_stays_hidden_until_it_is_asked_for(page):
    button(page, "Hide the sidebar").click()
    expect(button(page, "Conversations")).to_be_focused()
    page.reload()
    expect(page.locator("#sidebar")).to_be_hidden()
    button(page, "Conversations").click()
    page.reload()
    expect(page.locator("#sidebar")).to_be_visible()
    expect(button(page, "Conversations")).to_be_hidden()


def test_show_older_says_so_if_the_list_cant_be_fetched(page):
    older = '<button type="button" data-page="999">Show older</button>'
    page.locator("#conversations").evaluate("(list, html) => { list.innerHTML = html }", older)
    page.route("**/conversations/?page=999", lambda route: route.abort(), times=1)
    button(page, "Show older").click()
    expect(page.get_by_role("alert")).to_contain_text("That needs a connection")
    button(page, "Show older").click()
    expect(button(page, "Show older")).to_have_count(0)
    expect(page.locator("#problem")).to_be_hidden()


def test_the_sidebar_and_the_title_mark_chats_that_run_or_need_you(visitor, process, api):
    process.start().create_admin()
    visitor.add_cookies([{"name": "sessionid", "value": process.session, "url": process.url}])
    page = visitor.new_page()
    page.goto(process.url)
    api.will(reply(text("So", gate := Gate()), call("pay")))
    say(page, "Refund it")
    expect(page).to_have_title("● Refund it · Tooltrail")
    page.get_by_role("link", name="New chat").click()
    expect(page.get_by_role("link", name="Refund it running")).to_be_visible()
    gate.open()
    expect(page).to_have_title("(1) Tooltrail")
    page.get_by_role("link", name="Refund it needs you").click()
    expect(page).to_have_title("(1) Refund it · Tooltrail")
    button(page, "Approve").click()
    expect(page).to_have_title("Refund it · Tooltrail")
    expect(page.locator("#conversations [role=img]")).to_have_count(0)


def test_inspect_names_a_run_by_its_question_and_steps_through_the_requests(page, api):
    api.will(reply(call("echo", "step_abcd", value=1)))
    ask(page, "First question")
    ask(page, "Second question")
    page.get_by_role("link", name="Inspect").click()
    panel = page.locator("#inspector")
    expect(panel.locator("h3")).to_have_text(["Second question", "First question"])
    panel.get_by_role("link", name="What Claude was sent").first.click()
    expect(panel.locator("nav")).to_have_text("Previous Request 3 of 3")
    previews = ["First question", "echo …abcd", "tool_result …abcd", "OK.", "Second question"]
    expect(panel.locator("details:has(b:text('messages')) .preview")).to_have_text(previews)
    panel.get_by_role("link", name="Previous").click()
    expect(panel.locator("nav")).to_have_text("Previous Request 2 of 3 Next")
    panel.get_by_role("link", name="Next").click()
    expect(panel.locator("nav")).to_contain_text("3 of 3")
