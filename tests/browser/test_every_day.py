import json

from playwright.sync_api import expect

from tests.browser.helpers import ask, box, button, log, row, said, say, until, violations_light_or_dark
from tests.support.files import picture
from tests.support.replies import Gate, Refusal, call, reply, text, thinking


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def test_rename_pin_and_delete(page):
    ask(page, "To be renamed")
    button(page, "More").click()
    button(page, "Rename").click()
    page.keyboard.press("Control+a")
    page.keyboard.type("A plan\n")
    expect(page.locator("[aria-current]")).to_have_text("A plan")
    button(page, "More").click()
    button(page, "Pin").click()
    expect(page.locator("#conversations > *").first).to_have_text("Pinned")
    button(page, "More").click()
    button(page, "Delete").click()
    button(page, "Delete for good").click()
    expect(page.locator("#welcome")).to_be_visible()
    expect(link(page, "A plan")).to_have_count(0)


def test_earlier_messages_load_on_scroll_and_search_jumps_to_any_branch(page, site, tmp_path):
    history = [{"role": ("user", "assistant")[n % 2], "content": f"Đường số {n}"} for n in range(200)]
    (tmp_path / "long.json").write_text(json.dumps(history))
    page.goto(f"{site.url}/import/")
    page.set_input_files("[name=file]", tmp_path / "long.json")
    button(page, "Import").click()
    expect(said(page).last).to_be_in_viewport()
    page.locator("#scroller").evaluate("scroller => { scroller.scrollTop = 0 }")
    expect(log(page).get_by_text("Đường số 179")).to_be_attached()
    expect(log(page).get_by_text("Đường số 180")).to_be_in_viewport()
    button(page, "Regenerate").last.click()
    expect(said(page).last).to_have_text("OK.")
    until(page, "idle")
    for number in 33, 199:
        page.goto(site.url)
        page.keyboard.press("Control+k")
        page.keyboard.type(f"duong so {number}")
        expect(page.locator(".hits a")).to_have_count(1)
        page.locator(".hits a").click()
        expect(log(page).get_by_text(f"Đường số {number}")).to_be_in_viewport()


def test_files_are_attached_by_button_paste_and_drop(page, api):
    with page.expect_file_chooser() as chooser:
        button(page, "Attach").click()
    files = {"photo.png": picture((60, 40)), "archive.zip": b"PK\0\xff"}
    chooser.value.set_files(
        [{"name": name, "mimeType": "x/y", "buffer": data} for name, data in files.items()]
    )
    expect(page.get_by_role("alert")).to_contain_text("archive.zip: Claude takes images")
    had_progress = box(page).evaluate(
        """(box) => {
            const holding = (name) => {
                const data = new DataTransfer();
                data.items.add(new File([name], name));
                return data;
            };
            box.dispatchEvent(new ClipboardEvent("paste", { clipboardData: holding("pasted.txt") }));
            box.dispatchEvent(new DragEvent("drop", { dataTransfer: holding("dropped.txt"), bubbles: true }));
            return document.querySelectorAll("#attachments progress").length >= 2;
        }"""
    )
    assert had_progress
    expect(page.locator("#attachments [data-ticket]")).to_have_count(3)
    page.reload()
    ask(page, "Look")
    assert [block.get("title", block["type"]) for block in api.messages[0]["content"]] == [
        *("text", "image", "pasted.txt", "dropped.txt", "text")
    ]
    expect(log(page).locator("img")).to_have_js_property("naturalWidth", 60)
    expect(page.locator("#attachments li")).to_have_count(0)


def test_a_public_link_shows_the_trace_until_it_is_revoked(page, api, browser):
    api.will(reply(call("echo", "shared", value="seen")))
    ask(page)
    link(page, "Share").click()
    page.get_by_label("Public").check()
    button(page, "Create a link").click()
    with browser.new_context() as context:
        stranger = context.new_page()
        stranger.goto(page.locator(".copyable pre").inner_text())
        row(stranger, "shared").locator("summary").click()
        expect(row(stranger, "shared").locator(".result pre")).to_have_text("seen")
        button(page, "Revoke").click()
        expect(page.locator(".copyable")).to_have_count(0)
        assert stranger.reload().status == 404


def test_in_vietnamese_the_live_trace_and_the_demo_are_too(page):
    link(page, "Account").click()
    button(page, "Tiếng Việt").click()
    link(page, "Đến trang trò chuyện").click()
    button(page, "Hai phép tính cùng lúc").click()
    expect(log(page)).to_contain_text("0.1 + 0.2 bằng 0.3")
    expect(log(page)).to_contain_text("thành công")
    page.set_viewport_size({"width": 360, "height": 700})
    timing = log(page).locator(".group-head > span", has_text="chạy công cụ")
    assert timing.evaluate("words => words.scrollWidth <= words.clientWidth")


def test_by_keyboard_with_states_announced_and_no_tokens(page, api, site):
    api.will(reply(call("pay", "keys")), reply(text("Tokens", Gate())))
    page.keyboard.type("Hello\n")
    announcer = page.locator("#announcer")
    expect(announcer).to_have_text("A tool call needs your approval.")
    page.keyboard.press("Shift+Tab")
    expect(button(page, "Approve")).to_be_focused()
    page.keyboard.press("Enter")
    expect(log(page)).to_contain_text("Tokens")
    expect(announcer).to_contain_text("pay: success.")
    expect(box(page)).to_be_focused()
    page.keyboard.press("Escape")
    expect(announcer).to_have_text("Stopped.")
    expect(log(page)).to_have_attribute("aria-live", "off")
    page.keyboard.press("Control+Shift+O")
    expect(page).to_have_url(f"{site.url}/")


def test_reduced_motion_is_respected(page, api):
    api.will([Gate()])
    say(page)
    assert page.evaluate("document.getAnimations().length") > 0
    page.emulate_media(reduced_motion="reduce")
    assert page.evaluate("document.getAnimations().length") == 0
    button(page, "Stop").click()


def test_axe_finds_no_violation_on_any_page_light_or_dark(page, api, site):
    found = []

    def check():
        found.extend(violations_light_or_dark(page))

    check()
    answer = (
        "# A heading\n\n- [x] A task\n\n|a|b|\n|-|-|\n|1|2|\n\n```python\ndef f(): return 'a', 1  # c\n```"
    )
    calls = [
        call("echo", value="x" * 3000),
        call("fail", message="No"),
        call("draw"),
        *(call("echo", value=1) for _ in "abc"),
    ]
    api.will(reply(thinking("Hm"), answer, *calls), Refusal(401), reply(call("pay")))
    ask(page)
    say(page, "Long\n" * 99)
    until(page, "waiting")
    log(page).evaluate("log => log.querySelectorAll('details').forEach((each) => { each.open = true })")
    link(page, "Inspect").click()
    expect(page.locator(".waterfall").first).to_be_visible()
    check()
    button(page, "Stop").click()
    until(page, "idle")
    page.keyboard.press("Control+k")
    page.keyboard.type("heading")
    expect(page.locator(".hits mark").first).to_be_visible()
    check()
    here = page.url
    details = [
        page.locator(f"a[href*='{part}']").first.get_attribute("href") for part in ("/model-calls/", "/json/")
    ]
    page.goto(f"{here}share/")
    button(page, "Create a link").click()
    check()
    paths = [*details, "/account/", "/import/", "/search/?q=hello", "/accounts/password/change/", "/nowhere/"]
    for url in (
        page.locator(".copyable pre").inner_text(),
        f"{here}inspect/",
        *(site.url + each for each in paths),
    ):
        page.goto(url)
        check()
    page.context.clear_cookies()
    page.goto(site.url)
    check()
    assert found == []
