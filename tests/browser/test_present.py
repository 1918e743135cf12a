"""Present, as someone at a projector uses it."""

import re

import pytest
from playwright.sync_api import expect

from chatapp.claude import demo_scripts
from tests.browser.helpers import button, log, violations
from tests.support.replies import Gate, call, reply, text

COMPARE = "Compare: one call at a time"


def sentence(page):
    return page.locator("#steps p:visible")


def blocks(page):
    return page.locator(".block:visible")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def until_idle(page):
    expect(page.locator(".version")).to_have_count(2)
    expect(page.locator("#versions")).to_have_attribute("data-run-state", "idle")


@pytest.fixture
def present(page, site, api):
    """Answer a question with these replies, and present it."""
    tabs = []

    def present(*replies, question="Three cities", state="idle", **choices):
        api.will(*replies)
        tabs.append(site.tab().send(question, **choices).until(state))
        page.goto(f"{site.url}/c/{tabs[-1].id}/present/")
        return tabs[-1]

    yield present
    for tab in tabs:
        tab.close()


@pytest.fixture
def cities(present):
    asks = [call("echo", f"toolu_city{n}", value=city) for n, city in enumerate(["Hà Nội", "Huế", "Đà Lạt"])]
    return present(reply("All three.", *asks), reply("Done."))


def test_the_keys_step_and_the_history_grows(page, cities, api):
    for step, count in enumerate([1, 5, 5, 8, 9], 1):
        expect(sentence(page)).to_contain_text(f"Step {step} of 5.")
        expect(blocks(page)).to_have_count(count)
        press(page, "ArrowRight")
    press(page, "ArrowLeft")
    expect(sentence(page)).to_contain_text("by tool_use_id", use_inner_text=True)
    button(page, "Converse").dblclick()
    page.reload()
    expect(sentence(page)).to_contain_text("by toolUseId", use_inner_text=True)
    expect(blocks(page).last).to_contain_text(
        re.compile(r"toolResult\s+…ity2\s+success"), use_inner_text=True
    )
    blocks(page).last.get_by_text("toolResult", exact=True).click()
    expect(page.locator("pre:visible")).to_contain_text('"toolUseId": "toolu_city2"')
    page.get_by_role("link", name="Close").click()
    expect(log(page)).to_contain_text("Done.")
    page.go_back()
    expect(sentence(page)).to_contain_text("Step 4 of 5.")
    assert len(api.requests) == 2


def test_it_plays_to_the_end_and_can_be_paused_and_sought(page, cities):
    page.get_by_label("Speed").select_option("0.25")
    button(page, "Play").dblclick()
    button(page, "Pause").click()
    page.get_by_label("Speed").select_option("8")
    button(page, "Play").click()
    expect(sentence(page)).to_contain_text("Step 5 of 5.")
    expect(button(page, "Play")).to_be_visible()
    page.get_by_role("slider").fill("0")
    expect(blocks(page)).to_have_count(1)
    press(page, "ArrowRight")
    expect(sentence(page)).to_contain_text("Step 2 of 5.")


def test_pointing_at_an_id_or_focusing_it_lights_its_request_bar_and_result(page, cities):
    press(page, "End")
    for point, city in (button(page, "…ity1").hover, "Huế"), (button(page, "…ity2").focus, "Đà Lạt"):
        point()
        expect(page.locator(".block.lit")).to_contain_text([city, city])
        expect(page.locator(".lit .span")).to_have_count(1)
    page.locator(".block .id").first.dblclick()
    page.locator("h1").hover()
    expect(page.locator(".lit .id")).to_have_text(["…ity0"] * 3)


def test_a_double_click_compares_once_and_neither_reload_nor_back_repeats_it(page, present):
    tab = present(question=demo_scripts.starters(str)[2].prompt, demo=True)
    button(page, COMPARE).dblclick()
    until_idle(page)
    expect(sentence(page)).to_contain_text(re.compile("“One at a time” takes .* and 3 model calls"))
    first, second = (page.locator(f"#lanes-{n} .track").first.bounding_box() for n in (1, 2))
    assert (first["x"], first["width"]) == (second["x"], second["width"])
    page.reload()
    page.get_by_role("link", name="Swap").click()
    expect(page.locator(".version h2").first).to_contain_text("One at a time")
    page.go_back()
    expect(page.locator("#beside option")).to_have_count(2)
    page.get_by_label("Compare with").select_option("0")
    expect(page.locator(".version")).to_have_count(1)
    page.get_by_role("link", name="Close").click()
    expect(log(page)).to_contain_text("both together")
    expect(page.locator("[name=parallel]")).to_be_checked()
    assert tab.page.select_one(".versions").text.count("2") == 1


def test_it_asks_before_it_repeats_a_side_effect(page, present, api):
    present(reply(call("whoami"), call("echo", value=1)))
    button(page, COMPARE).dblclick()
    expect(page.get_by_role("dialog")).to_contain_text("read-only: whoami.")
    button(page, "Cancel").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert len(api.requests) == 2
    button(page, COMPARE).click()
    button(page, "Answer again").dblclick()
    until_idle(page)
    assert len(api.requests) == 3


def test_a_refusal_is_shown(page, cities, api):
    api.will(reply(text("Busy", Gate())))
    cities.send().shows("Busy")
    button(page, COMPARE).click()
    expect(page.get_by_role("alert")).to_have_text("Wait for the run to end, or stop it.")
    cities.stop()


def test_it_follows_a_turn_that_is_still_running(page, present):
    tab = present(reply(call("pay")), reply("Paid."), state="waiting")
    press(page, "End")
    expect(sentence(page)).to_contain_text("waiting for a person")
    tab.click("Approve")
    expect(sentence(page)).to_contain_text("Claude answers")
    expect(blocks(page).last).to_contain_text("Paid.")


def test_a_share_link_offers_it_to_a_stranger(page, cities, site):
    page.goto(f"{site.url}/c/{cities.id}/share/")
    page.locator("[name=public]").check()
    page.locator("form:has([name=public]) button").click()
    page.wait_for_function("/\\/s\\/[\\w-]+\\//.test(document.body.innerHTML)")
    link = re.search(r"/s/[\w-]+/", page.content())[0]
    page.context.clear_cookies()
    page.goto(site.url + link)
    page.get_by_role("link", name="Present").click()
    button(page, "Next step").dblclick()
    expect(sentence(page)).to_contain_text("Step 3 of 5.")
    expect(button(page, COMPARE)).to_have_count(0)


def test_thirty_long_calls_fit_the_screen_and_100_kb(page, present):
    asks = [call("echo", value=" ".join(str(n**power) for power in range(80))) for n in range(2, 32)]
    present(reply(*asks), question="Why? " * 2_000)
    sizes = page.evaluate("performance.getEntries().map((each) => each.encodedBodySize ?? 0)")
    assert 10_000 < sum(sizes) < 100_000
    press(page, "End")
    for width, height in (1280, 720), (390, 844):
        page.set_viewport_size({"width": width, "height": height})
        expect(sentence(page)).to_be_in_viewport(ratio=1)
        expect(button(page, "Next step")).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_axe_finds_nothing(page, present):
    page.emulate_media(reduced_motion="reduce")
    present(reply("Both.", call("fail", message="No"), call("echo", value=1)))
    button(page, COMPARE).click()
    assert violations(page) == []
    button(page, "Answer again").click()
    until_idle(page)
    page.locator("summary").nth(2).click()
    for scheme, width in ("light", 1280), ("dark", 390):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 720})
        assert violations(page) == []
