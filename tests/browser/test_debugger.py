import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.helpers import ask, button, log, markup, row, said, say, until
from tests.support.replies import call, reply


@pytest.fixture
def traced(page, api):
    api.will(reply(call("echo", "a", value=1), call("fail", "b", message="Boom")), reply("First."))
    ask(page, "Question")
    return page


def download(page, link):
    with page.expect_download() as started:
        link.click()
    return Path(started.value.path())


def test_inspect_follows_a_run_and_leads_to_its_rows_and_requests(page, api, site):
    api.will(reply(call("read", "watched")))
    say(page)
    page.get_by_role("link", name="Inspect").click()
    panel = page.locator("#inspector")
    expect(panel).to_contain_text("running · …ched")
    site.marks.release("watched")
    expect(panel.locator(".waterfall li")).to_have_count(3)
    panel.get_by_role("link", name="read").click()
    expect(row(page, "watched").locator(".result")).to_be_visible()
    panel.get_by_role("link", name="What Claude was sent").last.click()
    expect(panel.locator("[data-change=new] .tree")).to_contain_text(["tool_use", "result of watched"])
    assert download(page, panel.locator("a[data-request-body]")).read_bytes() == api.raw[-1]
    expect(page.locator("#usage")).to_have_text("$0.00014")


def test_a_call_can_be_viewed_in_the_converse_shape(traced):
    row(traced, "b").locator("summary").click()
    row(traced, "b").get_by_role("link", name="View as JSON").click()
    traced.get_by_text("Converse shape").click()
    expect(traced.locator("#inspector [name=shape][open] .tree")).to_contain_text('status "error"')


def test_edit_regenerate_and_move_between_versions(traced):
    button(traced, "Regenerate").click()
    button(traced, "Go on anyway").click()
    expect(said(traced)).to_have_text(["Question", "OK."])
    until(traced, "idle")
    button(traced, "Edit").click()
    expect(traced.locator("#editor textarea")).to_have_value("Question")
    traced.locator("#editor textarea").fill("Better")
    button(traced, "Save and go on").click()
    button(traced, "Go on anyway").click()
    expect(said(traced)).to_have_text(["Better", "OK."])
    until(traced, "idle")
    button(traced, "Previous version").click()
    expect(said(traced)).to_have_text(["Question", "OK."])
    button(traced, "Previous version").last.click()
    expect(said(traced)).to_have_text(["Question", "First."])
    live = markup(traced)
    traced.reload()
    assert markup(traced) == live


def test_edit_a_calls_input_then_replace_a_result(traced, api):
    row(traced, "a").locator("summary").click()
    button(row(traced, "a"), "Edit input").click()
    editor = traced.locator("#editor")
    editor.locator("textarea").fill("{oops")
    button(editor, "Save and go on").click()
    expect(editor).to_contain_text("must be a JSON object")
    editor.locator("textarea").fill('{"value": 7}')
    button(editor, "Save and go on").click()
    expect(row(traced, "a").locator(".result pre")).to_have_text("7")
    until(traced, "idle")
    row(traced, "b").locator("summary").click()
    button(row(traced, "b"), "Replace result").click()
    editor.locator("textarea").fill("Fine")
    button(editor, "Save and go on").click()
    expect(log(traced).locator(".changed")).to_contain_text(["Input edited", "Result written"])
    expect(row(traced, "b")).to_have_attribute("data-state", "success")


def test_edit_input_says_so_if_the_input_cant_be_fetched(traced):
    row(traced, "a").locator("summary").click()
    edit, editor = button(row(traced, "a"), "Edit input"), traced.locator("#editor")
    traced.route("**/calls/**", lambda route: route.abort(), times=1)
    edit.click()
    expect(traced.get_by_role("alert")).to_contain_text("That needs a connection")
    expect(editor).to_be_hidden()
    edit.click()
    expect(editor.locator("textarea")).to_have_value(re.compile('"value": ?1'))
    expect(traced.locator("#problem")).to_be_hidden()


def test_export_and_import(traced, tmp_path):
    button(traced, "More").click()
    file, original = download(traced, traced.get_by_role("link", name="Tooltrail: everything")), traced.url
    broken = tmp_path / "log.json"
    traced.get_by_role("link", name="Account").click()
    traced.get_by_role("link", name="Import").click()
    broken.write_text("[\n{,")
    traced.set_input_files("[name=file]", broken)
    button(traced, "Import").click()
    expect(traced.locator(".form-error")).to_contain_text("line 2, column 2")
    traced.set_input_files("[name=file]", file)
    button(traced, "Import").click()
    expect(row(traced, "b")).to_contain_text("Boom")
    assert traced.url != original
    traced.get_by_role("link", name="Account").click()
    traced.get_by_role("link", name="Import").click()
    broken.write_text(
        json.dumps([{"role": "assistant", "content": [{"toolUse": {"toolUseId": "x", "name": "n"}}]}])
    )
    traced.set_input_files("[name=file]", broken)
    button(traced, "Import").click()
    expect(traced.locator("main")).to_contain_text("The call x had no result")


def test_an_admin_finds_a_failure_exports_it_and_stops_a_run(traced, api, site):
    api.will(reply(call("pay", "unanswered")))
    say(traced)
    until(traced, "waiting")
    admin = traced.context.new_page()
    admin.goto(f"{site.url}/admin/")
    admin.get_by_role("link", name="Overview").first.click()
    button(admin.locator("tr", has_text="Question"), "Stop").click()
    expect(row(traced, "unanswered")).to_have_attribute("data-state", "cancelled")
    admin.get_by_role("link", name="fail", exact=True).click()
    assert "Error: Boom" in download(admin, admin.get_by_role("link", name="CSV")).read_text(encoding="utf-8")
    admin.locator("#result_list tbody th a").first.click()
    expect(admin.locator(".field-traceback_text")).to_contain_text("ValueError: Boom")
