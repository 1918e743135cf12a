import re

import pytest
from playwright.sync_api import expect

from tests.browser.helpers import ask, box, button, log, markup, row, said, say, until
from tests.support.replies import Gate, Refusal, call, pieces, reply, text, thinking
from tests.support.servers import PASSWORD


def test_from_the_first_start_to_a_demo_and_the_admin(visitor, process):
    process.environment["ANTHROPIC_API_KEY"], process.is_cold = "", True
    page = visitor.new_page()
    page.goto(process.start().link)
    page.get_by_label("Username").fill("admin")
    for name in "password1", "password2":
        page.fill(f"[name={name}]", PASSWORD)
    button(page, "Create account").click()
    expect(page.locator("#welcome")).to_contain_text(re.compile("scripted.*ANTHROPIC_API_KEY", re.S))
    page.locator("[data-demo]").first.click()
    expect(page.locator(".call").first).to_have_attribute("data-state", "running")
    bar = page.locator(".call rect").first
    expect(bar).not_to_have_attribute("width", bar.get_attribute("width"))
    expect(page.locator("[data-state=success]")).to_have_count(4)
    until(page, "idle")
    expect(page).to_have_url(re.compile(r"/c/[0-9a-f-]{36}/$"))
    expect(page.locator("#conversations [aria-current]")).to_contain_text("Run three slow tools")
    id_ = page.locator(".call").first.get_attribute("data-tool-use-id")
    page.goto(f"{process.url}/admin/chatapp/toolcall/?q={id_}")
    page.locator(".field-place a").click()
    expect(row(page, id_).locator(".result")).to_contain_text(re.compile(r"2\.\d s"))
    expect(row(page, id_).locator(".result")).to_be_visible()


def test_with_a_key_claude_leads_and_the_demo_is_one_click_away(page, api):
    expect(page.locator("[data-prompt]").first).to_contain_text("Compare the weather")
    button(page, "Two sums at once").click()
    expect(log(page)).to_contain_text(str(2**100))
    assert api.requests == []


@pytest.mark.quick
def test_an_open_row_pairs_its_sides_and_stays_open(page, api, site):
    first = reply(thinking("Hm"), "Two.", call("read", "open_a"), call("read", "open_b"))
    api.will(first, reply(text(*pieces("| a |\n|---|\n| 1 |\n\n```python\nx = 1\n```\n", 3))))
    say(page)
    row(page, "open_a").locator("summary").click()
    site.marks.release("open_b")
    expect(row(page, "open_b")).to_have_attribute("data-state", "success")
    site.marks.release("open_a")
    until(page, "idle")
    request, result = row(page, "open_a").locator(".request"), row(page, "open_a").locator(".result")
    expect(result.locator("pre")).to_have_text("result of open_a", use_inner_text=True)
    shadow = result.evaluate("side => getComputedStyle(side).boxShadow")
    request.hover()
    expect(result).not_to_have_css("box-shadow", shadow)
    live = markup(page)
    page.reload()
    row(page, "open_a").locator("summary").click()
    expect(result).to_have_attribute("data-value", "raw")
    assert markup(page) == live


def test_long_values_and_code_are_copied_whole(page, api):
    api.will(reply(call("repeat", "long", text="ab", times=5000)), reply("```python\nif a < b: pass\n```"))
    ask(page)
    button(page.locator(".code"), "Copy").click()
    expect(button(page.locator(".code"), "Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "if a < b: pass\n"
    page.goto(f"{page.url}#{row(page, 'long').get_attribute('id')}")
    button(row(page, "long").locator(".result"), "Copy").click()
    expect(button(row(page, "long"), "Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "ab" * 5000
    button(row(page, "long"), "Show all").click()
    expect(row(page, "long").locator(".result pre")).to_have_text("ab" * 5000)


def test_the_clock_uses_the_browsers_zone(page, api):
    api.will(reply(call("get_current_datetime", "zone", date_format="%z")))
    ask(page)
    assert api.results["zone"]["content"] == "+0700"


def test_hostile_text_runs_nothing_and_fetches_nothing(page, api):
    hostile = (
        "<script>document.title=1</script>\n\n![a](http://evil.example/a.png) [b](javascript:1) List<String>"
    )
    api.will(reply(hostile, call("echo", value=hostile), call("fail", message=hostile), call("<img src=x>")))
    ask(page, hostile)
    for _ in "live", "reloaded":
        expect(log(page).locator("script, img, [href^=javascript]")).to_have_count(0)
        expect(log(page)).to_contain_text("a (image at evil.example) [b](javascript:1) List<String>")
        page.reload()


def test_enter_that_confirms_a_composed_word_doesnt_send(page, api):
    box(page).fill("Việt")
    box(page).dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    box(page).dispatch_event("keydown", {"key": "Enter", "keyCode": 229})
    box(page).press("Shift+Enter")
    expect(box(page)).to_have_value("Việt\n")


def test_scroll_position_and_selection_hold_during_a_reply(page, api):
    lines = "".join(f"Paragraph {number}.\n\n" for number in range(80))
    api.will(
        reply(
            text(lines, "```python\nimport this\n", first := Gate(), "```\n", lines, second := Gate(), lines)
        )
    )
    say(page)
    expect(log(page).locator("pre")).to_be_in_viewport()
    log(page).locator("pre code").select_text()
    page.locator("#scroller").evaluate("scroller => { scroller.scrollTop = 300 }")
    first.open()
    expect(log(page).locator("pre .kn")).to_have_text("import")
    second.open()
    until(page, "idle")
    assert page.evaluate("[getSelection().toString().trim(), scroller.scrollTop]") == ["import this", 300]


def test_stop_works_in_the_middle_of_a_2000_line_table(page, api):
    table = "|a|b|\n|-|-|\n" + "".join(f"|row {number}|x|\n" for number in range(2000))
    steps = [step for n, piece in enumerate(pieces(table)) for step in ([piece] if n % 50 else [piece, 0.02])]
    api.will(reply(text(*steps, Gate())))
    say(page)
    expect(log(page).locator("tbody tr")).to_have_count(2000)
    button(page, "Stop").click()
    until(page, "idle")
    expect(log(page).locator("table")).to_have_count(1)
    expect(button(page, "Stop")).to_be_hidden()


def test_a_failure_offers_retry(page, api):
    api.will(Refusal(401, "authentication_error"))
    ask(page)
    expect(log(page)).to_contain_text("The API key was not accepted")
    button(page, "Retry").click()
    expect(said(page)).to_have_text(["Hello", "OK."])


def test_on_a_phone_nothing_overflows_and_the_list_is_a_tap_away(page, api):
    page.set_viewport_size({"width": 360, "height": 700})
    api.will(reply(call("echo", "wide", value="w" * 500)), reply(f"```\n{'c' * 500}\n```\n\n{'t' * 500}"))
    ask(page, "u" * 500)
    row(page, "wide").locator("summary").click()
    assert page.evaluate("[document.documentElement, scroller].every((e) => e.scrollWidth <= e.clientWidth)")
    button(page, "Conversations").click()
    expect(page.locator("#conversations [aria-current]")).to_be_visible()


def test_on_a_phone_deeply_nested_quotes_and_lists_leave_room_for_their_text(page, api):
    page.set_viewport_size({"width": 390, "height": 700})
    marks = ">", "- ", "1. ", "> * "
    api.will(reply("\n\nNext\n\n".join(f"{mark * 3000} The end." for mark in marks)))
    ask(page)
    places = [each.bounding_box() for each in log(page).get_by_text("The end.").all()]
    assert len(places) == len(marks)
    assert [place for place in places if place["width"] < 150 or place["x"] + place["width"] > 390] == []
