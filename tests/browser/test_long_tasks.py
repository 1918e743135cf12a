"""A long run in the page."""

from playwright.sync_api import expect

from tests.browser.helpers import box, button, log, row, say, until, violations_light_or_dark
from tests.support.long_tasks import play
from tests.support.replies import Gate, call, reply


def rounds(name, first, last):
    return [
        reply(call("echo", f"{name}{number}", value=f"zz{name}{number}x")) for number in range(first, last)
    ]


def ids(page):
    return (
        log(page).locator("[data-tool-use-id]").evaluate_all("(rows) => rows.map((r) => r.dataset.toolUseId)")
    )


def test_a_run_is_followed_steered_and_summarized(page, site, api):
    full = reply(call("echo", "follow_full", value=1), usage={"input_tokens": 900_000, "output_tokens": 1})
    play(api, *rounds("follow", 0, 2), full, reply(call("write", "follow_write")))
    say(page, "Audit them")
    expect(page.locator("#progress")).to_contain_text("Step 4 · 4 calls", use_inner_text=True)
    expect(button(page, "Stop")).to_be_visible()
    expect(row(page, "follow0")).to_be_hidden()
    page.get_by_text("Read it", exact=True).click()
    expect(page.get_by_text("So far, so good.")).to_be_visible()

    say(page, "Skip the German ones")
    expect(page.get_by_text("Claude reads this at its next step")).to_be_visible()
    assert violations_light_or_dark(page) == []
    button(page, "Take back").click()
    expect(box(page)).to_have_value("Skip the German ones")
    say(page, "Skip the Danish ones")
    expect(page.get_by_text("Claude reads this at its next step")).to_be_visible()
    site.marks.release("follow_write")
    until(page, "idle")
    assert api.messages[-1]["content"][0]["text"] == "Skip the Danish ones"
    expect(page.locator("#progress")).to_be_hidden()

    button(page, "More").click()
    button(page, "Summarize, to free the context").click()
    expect(page.get_by_text("Read it", exact=True)).to_have_count(2)


def test_older_steps_load_when_opened_and_stay_while_the_run_goes_on(page, api):
    gate = Gate()
    api.will(*rounds("open", 0, 45), reply(gate, call("echo", "open45", value=1)), *rounds("open", 46, 60))
    say(page)
    line = page.get_by_role("button", name="44 earlier steps")
    expect(line).to_be_visible(timeout=60_000)
    assert len(ids(page)) == 3
    line.click()
    expect(row(page, "open1")).to_be_visible()
    gate.open()
    until(page, "idle")
    expect(row(page, "open1")).to_be_visible()
    while page.locator("[data-gap]").is_visible():
        page.locator("[data-gap]").dispatch_event("click")
    assert ids(page) == [f"open{number}" for number in range(60)]


def test_a_search_leads_to_a_step_that_the_page_lacks(page, site, api):
    api.will(*rounds("found", 0, 45))
    say(page)
    expect(log(page)).to_have_attribute("data-run-state", "idle", timeout=60_000)
    page.goto(f"{site.url}/search/?q=zzfound30x")
    page.locator("a:has(mark)").first.click()
    expect(row(page, "found30")).to_be_in_viewport()
