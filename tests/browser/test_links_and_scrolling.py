"""A link leads to the place that it names, once, and the reader's place is kept."""

import json

from playwright.sync_api import expect

from tests.browser.helpers import ask, button, log, markup, row, said, say, until
from tests.support.replies import Gate, call, reply

# The first word marked by a search that is really on screen, and not scrolled out of its box.
MARKED_IN_VIEW = """() => [...(CSS.highlights.get("found") ?? [])].find((range) => {
    const { x, y, width, height } = range.getBoundingClientRect();
    return document.elementFromPoint(x + width / 2, y + height / 2) === range.startContainer.parentElement;
})?.toString()"""


def save(page, text):
    expect(page.locator("#editor textarea")).not_to_have_value("")
    page.locator("#editor textarea").fill(text)
    button(page, "Save and go on").click()


def edit_input(page, api, given):
    api.will(reply("Edited."))
    row(page, "a").locator("summary").click()
    button(row(page, "a"), "Edit input").click()
    save(page, json.dumps(given))
    expect(said(page).last).to_have_text("Edited.")
    until(page, "idle")


def open_hit(page, site, words):
    page.goto(f"{site.url}/search/?q={words}")
    page.locator(".hits a").first.click()


def import_file(page, site, content):
    page.goto(f"{site.url}/import/")
    file = {"name": "log.json", "mimeType": "application/json", "buffer": json.dumps(content).encode()}
    page.set_input_files("[name=file]", file)
    with page.expect_navigation():
        button(page, "Import").click()


def test_a_link_moves_the_branch_once_and_never_on_reload_or_back(page, api, site):
    api.will(reply(call("echo", "a", value=1)))
    ask(page, "Old")
    link = f"{page.url}#{row(page, 'a').get_attribute('id')}"
    page.goto(link)
    expect(row(page, "a").locator(".result")).to_be_visible()
    button(page, "Edit").click()
    save(page, "New")
    expect(said(page)).to_have_text(["New", "OK."])
    until(page, "idle")
    page.reload()
    ask(page, "After a reload")
    page.goto(f"{site.url}/account/")
    page.go_back()
    ask(page, "After Back")
    expect(said(page)).to_have_text(["New", "OK.", "After a reload", "OK.", "After Back", "OK."])
    page.goto(f"{site.url}/account/")
    page.goto(link)
    expect(row(page, "a").locator(".result")).to_be_visible()


def test_inspect_opens_the_execution_that_it_names(page, api):
    api.will(reply(call("echo", "a", value="one")))
    ask(page)
    edit_input(page, api, {"value": "two"})
    page.get_by_role("link", name="Inspect").click()
    names = page.locator("#inspector").get_by_role("link", name="echo")
    result = row(page, "a").locator(".result pre")
    names.first.click()
    expect(row(page, "a")).to_contain_class("linked")
    names.last.click()
    expect(result).to_have_text("one")
    page.go_back()
    ask(page, "Still here")
    expect(result).to_have_text("one")
    expect(page.locator("#inspector")).to_be_visible()


def test_a_hit_deep_in_an_earlier_execution_is_scrolled_to_and_marked(page, api, site):
    lines = ["the filler"] * 400
    api.will(reply(call("echo", "a", value=[*lines, "the\nWömbat", *lines])))
    ask(page)
    edit_input(page, api, {"value": "another"})
    open_hit(page, site, "filler womb")
    assert page.wait_for_function(MARKED_IN_VIEW.replace(".find(", ".filter((r) => /W/.test(r)).find("))
    expect(said(page).last).to_have_text("OK.")


def test_a_hit_deep_in_an_answer_is_marked_without_changing_the_markup(page, api, site):
    api.will(reply("Filler.\n\n" * 80 + "Đường quokka.\n\n" + "Filler.\n\n" * 80))
    ask(page)
    plain = markup(page)
    open_hit(page, site, "duong quok")
    assert page.wait_for_function(MARKED_IN_VIEW).json_value() == "Đường"
    page.locator(".linked").evaluate("(item) => item.classList.remove('linked')")
    assert markup(page) == plain


def test_the_arrows_stay_in_place_between_versions_of_an_early_message(page, site):
    messages = [{"role": ("user", "assistant")[n % 2], "content": f"Message {n}"} for n in range(38)]
    import_file(page, site, messages)
    ask(page, "Message 38")
    page.locator("#scroller").evaluate("(box) => { box.scrollTop = 0; }")
    button(page.locator(".user", has=page.get_by_text("Message 2", exact=True)), "Edit").click()
    save(page, "Changed")
    expect(page.get_by_text("Message 38", exact=True)).to_have_count(0)  # The old branch ends in "OK." too.
    expect(said(page).last).to_have_text("OK.")
    until(page, "idle")
    arrows = page.locator(".versions")
    top = arrows.bounding_box()["y"]
    button(page, "Previous version").click()
    expect(button(page, "Next version")).to_be_focused()
    assert abs(arrows.bounding_box()["y"] - top) < 2
    expect(page.get_by_text("Message 2", exact=True)).to_be_in_viewport()


def test_an_old_answer_rated_in_another_tab_is_not_added_at_the_end(page, site):
    messages = [{"role": ("user", "assistant")[n % 2], "content": f"Message {n}"} for n in range(80)]
    import_file(page, site, messages)
    other = page.context.new_page()
    other.goto(f"{page.url}#m{int(page.locator('.item').last.get_attribute('id')[1:]) - 78}")
    button(other.locator(".linked"), "Good answer").click()
    expect(button(other, "Add a comment")).to_be_visible()
    ask(page, "Last")
    assert said(page).all_inner_texts()[-3:] == ["Message 79", "Last", "OK."]


def test_the_open_conversation_is_in_view_in_the_sidebar(page, site):
    ask(page, "The old one")
    url, first = page.url, {"sender": "human", "text": "Newer"}
    import_file(page, site, [{"uuid": f"{n}", "name": "Newer", "chat_messages": [first]} for n in range(44)])
    page.goto(url)
    current = page.locator("#conversations [aria-current]")
    expect(current).to_be_in_viewport()
    assert page.locator("#conversations a").all_inner_texts().index("The old one") >= 44
    with page.expect_response("**/conversations/?*"):
        ask(page)
    expect(current).to_have_text("The old one")


def test_copy_in_view_as_json_gives_the_whole(page, api):
    api.will(reply(call("repeat", "a", text="x", times=30_000)))
    ask(page)
    row(page, "a").locator("summary").click()
    row(page, "a").get_by_role("link", name="View as JSON").click()
    button(page.locator("#inspector"), "Copy").first.click()
    expect(button(page, "Copied")).to_be_visible()
    copied = json.loads(page.evaluate("navigator.clipboard.readText()"))
    assert copied[1]["content"][0]["content"] == "x" * 30_000


def test_results_show_as_sent_once_claude_answers(page, api):
    api.will(reply(call("echo", value=1)), [gate := Gate(), *reply("Done.")])
    say(page)
    gate.wait_until_reached()
    log(page).locator("summary.line").click()
    expect(log(page).locator(".group-foot")).to_be_attached()
    expect(log(page).locator(".group-foot")).to_be_hidden()
    gate.open()
    expect(log(page).get_by_text("1 result sent to Claude")).to_be_visible()


def test_a_running_bar_follows_the_last_one_with_no_gap(page):
    bars = page.evaluate(
        """async () => {
            const { tick } = await import(document.querySelector("link[href*=timers]").href);
            const bar = (start, end) => `<svg data-start="${start}" data-end="${end}"><rect/></svg>`;
            const now = Date.now();
            document.querySelector("#inspector").innerHTML =
              `<div class="group">${bar(now - 26000, now - 25000)}
                <div data-state="running">${bar(now, now)}<span class="duration"></span></div></div>`;
            tick();
            return [...document.querySelectorAll("#inspector rect")].map((rect) => rect.getAttribute("x"));
        }"""
    )
    assert bars == ["0%", "50%"]


def test_a_new_chat_starts_at_its_top_on_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 500})
    page.reload()
    expect(page.locator("#welcome-heading")).to_be_in_viewport(ratio=1)
    scroller = page.locator("#scroller")
    assert scroller.evaluate("(box) => box.scrollHeight > box.clientHeight && !box.scrollTop")
